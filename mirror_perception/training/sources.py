"""The model that a run starts from, or learns from."""

from pathlib import Path

from mirror_perception.detection.lookup import PARTS_SUFFIX, find_file
from mirror_perception.engines.onnx_graph import read_onnx
from mirror_perception.models.catalogue import build_model, model_from_graph
from mirror_perception.models.streaming import StreamingModel
from mirror_perception.training.checkpoint import load_checkpoint
from mirror_perception.training.parts import load_parts
from mirror_perception.training.recipe import Recipe


def load_trained(name_or_path: str) -> StreamingModel:
    path: Path = find_file(name_or_path)
    if path.suffix == ".pt":
        return load_checkpoint(path)[0]
    return load_parts(path) if path.suffix == PARTS_SUFFIX else model_from_graph(*read_onnx(path))


def starting_model(recipe: Recipe) -> StreamingModel:
    if not recipe.fresh:
        return load_trained(recipe.model)
    model = build_model(recipe.model, recipe.options)
    model.load_pretrained()
    return model
