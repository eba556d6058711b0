"""Finds a model file from a name or a path."""

from pathlib import Path

from mirror_perception.errors import InputError

WEIGHTS = Path(__file__).parent.parent / "weights"
DEFAULT_MODEL = "mirror_stream"


def find_model(name_or_path: str) -> Path:
    shipped = {path.stem: path for path in WEIGHTS.glob("*.onnx")}
    path = shipped.get(name_or_path) or Path(name_or_path).expanduser()
    if not path.is_file():
        raise InputError(f"model '{name_or_path}' is neither a file nor one of: {', '.join(shipped)}")
    if path.suffix == ".pt":
        raise InputError(f"{path} is a training checkpoint; run `mirror-perception export` on it")
    return path
