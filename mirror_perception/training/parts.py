"""The trained parts of a model alone, in fp16. Its frozen backbone downloads by name."""

import json
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from mirror_perception.engines.model_file import FORMAT_VERSION, METADATA_KEY, parse_info
from mirror_perception.errors import InputError
from mirror_perception.files import replacing
from mirror_perception.models.catalogue import build_model
from mirror_perception.models.streaming import StreamingModel


def save_parts(model: StreamingModel, path: Path) -> None:
    published = build_model(model.name, model.options)
    published.load_pretrained()
    state = model.state_dict()
    if any(not torch.equal(state[name].cpu(), kept) for name, kept in _backbone(published).items()):
        raise InputError("this run trained its backbone, so export it whole, to an .onnx file")
    parts = {
        name: _narrowed(tensor.cpu()) for name, tensor in state.items() if not name.startswith("backbone.")
    }
    info = {
        "version": FORMAT_VERSION,
        "architecture": model.name,
        "options": model.options,
        "outlining": model.outlining,
        "check_logits": [],
    }
    with replacing(path) as temporary:
        temporary.write_bytes(save(parts, {METADATA_KEY: json.dumps(info)}))


def load_parts(path: Path) -> StreamingModel:
    try:
        with safe_open(path, "pt") as file:
            info = parse_info((file.metadata() or {}).get(METADATA_KEY), path)
            parts = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise InputError(f"{path} is not a safetensors file, or is cut short") from error
    model = build_model(info.architecture, info.options)
    model.outlining = info.outlining
    model.load_pretrained()
    if missing := model.state_dict().keys() - _backbone(model).keys() - parts.keys():
        raise InputError(f"{path} lacks trained weights, such as {min(missing)}")
    model.load_state_dict(_backbone(model) | parts)
    return model.eval()


def _backbone(model: StreamingModel) -> dict[str, torch.Tensor]:
    return {name: tensor for name, tensor in model.state_dict().items() if name.startswith("backbone.")}


def _narrowed(tensor: torch.Tensor) -> torch.Tensor:
    """Vectors stay whole: they are few, and variances can overflow."""
    return (tensor.half() if tensor.ndim > 1 else tensor).contiguous()
