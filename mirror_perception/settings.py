"""The one schema behind ROS parameters, command flags and the parameter table."""

import difflib
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from mirror_perception.detection.lookup import DEFAULT_MODEL
from mirror_perception.engines.selection import Backend
from mirror_perception.errors import InputError

# The rest are read when the node is configured.
LIVE_SETTINGS = ("threshold", "max_rate_hz")


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False)

    model: str = Field(default=DEFAULT_MODEL, description="A shipped model's name, or an exported ONNX file.")
    backend: Backend = Field(default="auto", description="`auto` takes the fastest that works.")
    threshold: float = Field(default=0.5, ge=0, le=1, description="The probability above which a pixel is mirror.")
    max_rate_hz: float = Field(default=20.0, ge=0, description="The most masks a second; 0 lifts the limit.")
    threads: int = Field(default=2, ge=0, le=256, description="CPU threads for the network; 0 uses every core.")
    autostart: bool = Field(default=True, description="Activate without a lifecycle manager.")


def parse_settings(**values: Any) -> Settings:
    for name in values.keys() - Settings.model_fields.keys():
        nearest = difflib.get_close_matches(name, Settings.model_fields, n=1, cutoff=0)[0]
        raise InputError(f"unknown setting '{name}'; did you mean '{nearest}'?")
    try:
        return Settings(**values)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{first['loc'][0]} is {first['input']!r}: {first['msg']}") from error
