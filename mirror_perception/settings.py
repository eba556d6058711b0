"""The one schema behind ROS parameters, command flags and the parameter table."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from mirror_perception.detection.lookup import DEFAULT_MODEL
from mirror_perception.documents import validate
from mirror_perception.engines.selection import Backend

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
    odom_frame: str = Field(default="odom", min_length=1, description="The frame that mirrors are remembered in.")
    map_frame: str = Field(default="map", min_length=1, description="The frame of files and of the keepout grid.")
    base_frame: str = Field(default="base_link", min_length=1, description="Its origin is taken as floor level.")
    mirrors_file: str = Field(default="", description="A `mirrors.yaml` to start from and save to.")
    robot_height_m: float = Field(default=1.5, gt=0, le=10, description="Obstacle points reach this high.")
    keepout_padding_m: float = Field(default=0.25, ge=0, le=5, description="Around each keepout wall; use the robot's radius.")


def parse_settings(**values: Any) -> Settings:
    return validate(Settings, values, "settings")


def constraints(name: str) -> str:
    """A setting's type and range, in words."""
    schema = Settings.model_json_schema()["properties"][name]
    signs = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<="}
    limits = [f"{sign} {schema[key]}" for key, sign in signs.items() if key in schema]
    return ", ".join(schema.get("enum") or [schema["type"], *limits])
