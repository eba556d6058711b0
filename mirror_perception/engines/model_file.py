"""What an exported ONNX file says about itself."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from mirror_perception.engines.protocol import Outlining
from mirror_perception.errors import InputError

METADATA_KEY = "mirror_perception"
FORMAT_VERSION = 1
INPUTS = ("frame", "memory")
OUTPUTS = ("logits", "features")


class Versioned(BaseModel):
    version: int


class Int8Layer(BaseModel):
    """A linear layer whose weight W is stored as `W.int8 * W.scale / W.step`.

    Input channel c is quantised to 0..255 as `(x - low[c]) / step[c]`.
    """

    input: str
    output: str
    low: list[float]


class ModelInfo(Versioned):
    architecture: str
    options: dict[str, Any]
    int8_layers: dict[str, Int8Layer] = {}  # by weight name
    outlining: Outlining = Outlining()
    check_logits: list[float]  # the reference's answer to `engines.check.check_frames`


def parse_info(text: str | None, path: Path) -> ModelInfo:
    if text is None:
        raise InputError(f"{path} was not written by `mirror-perception export`")
    try:
        version = Versioned.model_validate_json(text).version
        if version > FORMAT_VERSION:
            raise InputError(f"{path} has format version {version}; upgrade mirror_perception")
        return ModelInfo.model_validate_json(text)
    except ValidationError as error:
        raise InputError(f"{path} has damaged metadata: {error.errors()[0]['msg']}") from error
