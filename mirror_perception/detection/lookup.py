"""Finds a model file from a name or a path."""

import logging
from pathlib import Path

from mirror_perception.engines.cache import cache_path
from mirror_perception.errors import InputError

logger = logging.getLogger(__name__)

WEIGHTS = Path(__file__).parent.parent / "weights"
DEFAULT_MODEL = "mirror_stream"
PARTS_SUFFIX = ".safetensors"


def find_file(name_or_path: str) -> Path:
    """An ONNX file, or the trained parts of a model whose frozen backbone downloads."""
    shipped = {path.stem: path for path in sorted(WEIGHTS.iterdir())}
    path = shipped.get(name_or_path) or Path(name_or_path).expanduser()
    if not path.is_file():
        raise InputError(f"model '{name_or_path}' is neither a file nor one of: {', '.join(shipped)}")
    return path


def find_model(name_or_path: str) -> Path:
    """The ONNX file. From trained parts it is assembled once, which takes PyTorch and a download."""
    path = find_file(name_or_path)
    if path.suffix == ".pt":
        raise InputError(f"{path} is a training checkpoint; run `mirror-perception export` on it")
    if path.suffix != PARTS_SUFFIX:
        return path
    assembled = cache_path(path, "onnx", "assembled")
    if not assembled.exists():
        from mirror_perception.training.export import export
        from mirror_perception.training.parts import load_parts

        logger.info("assembling %s; this happens once", path.stem)
        export(load_parts(path), (), assembled)
    return assembled
