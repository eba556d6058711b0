"""The one schema behind ROS parameters, command flags and the parameter table."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from mirror_perception.detection.lookup import DEFAULT_MODEL
from mirror_perception.documents import read_yaml, validate
from mirror_perception.engines.selection import Backend
from mirror_perception.errors import InputError

# The rest are read when the node is configured.
LIVE_SETTINGS = ("threshold", "max_rate_hz")
ROS_PARAMETERS = ("use_sim_time", "qos_overrides", "start_type_description_service")


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False)

    model: str = Field(default=DEFAULT_MODEL, description="A shipped model's name, or an exported ONNX file.")
    backend: Backend = Field(default="auto", description="`auto` takes the fastest that works.")
    threshold: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="The probability above which a pixel is mirror; unset, the model's own.",
    )
    max_rate_hz: float = Field(default=20.0, ge=0, description="The most masks a second; 0 lifts the limit.")
    threads: int = Field(
        default=2, ge=0, le=256, description="CPU threads for the network; 0 uses every core."
    )
    autostart: bool = Field(default=True, description="Activate without a lifecycle manager.")
    odom_frame: str = Field(
        default="odom", min_length=1, description="The frame that mirrors are remembered in."
    )
    map_frame: str = Field(
        default="map", min_length=1, description="The frame of files and of the keepout grid."
    )
    base_frame: str = Field(
        default="base_link", min_length=1, description="Its origin is taken as floor level."
    )
    mirrors_file: str = Field(default="", description="A `mirrors.yaml` to start from and save to.")
    robot_height_m: float = Field(default=1.5, gt=0, le=10, description="Obstacle points reach this high.")
    keepout_padding_m: float = Field(
        default=0.25, ge=0, le=5, description="Around each keepout wall; use the robot's radius."
    )


def parse_settings(values: dict[str, Any] | None = None, **flags: Any) -> Settings:
    """Flags that were given override `values`. ROS's own parameters are passed over."""
    ours = {name: value for name, value in (values or {}).items() if not str(name).startswith(ROS_PARAMETERS)}
    return validate(
        Settings, ours | {name: flag for name, flag in flags.items() if flag is not None}, "settings"
    )


def read_parameter_file(path: Path) -> dict[str, Any]:
    """The parameters that a ROS parameter file gives this node, in any namespace."""
    found = list(_node_parameters(read_yaml(path), "", depth=4))
    if not found:
        raise InputError(f"{path} has no ros__parameters for mirror_detector")
    return {name: value for parameters in found for name, value in parameters.items()}


def _node_parameters(section: Any, name: str, depth: int) -> Iterator[dict[str, Any]]:
    for key, value in section.items() if isinstance(section, dict) and depth else ():
        if key != "ros__parameters":
            yield from _node_parameters(value, str(key), depth - 1)
        elif name.rpartition("/")[2] in ("mirror_detector", "*", "**") and isinstance(value, dict):
            yield value


def constraints(name: str) -> str:
    """A setting's type and range, in words."""
    schema = Settings.model_json_schema()["properties"][name]
    schema = schema.get("anyOf", [schema])[0]  # an optional setting's other type is null
    signs = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<="}
    limits = [f"{sign} {schema[key]}" for key, sign in signs.items() if key in schema]
    return ", ".join(schema.get("enum") or [schema["type"], *limits])


def parameter_table() -> str:
    """As Markdown, for docs/reference.md."""
    rows = [
        f"| `{name}` | `{json.dumps(field.default)}` | {constraints(name)} | {field.description} |"
        for name, field in Settings.model_fields.items()
    ]
    return "\n".join(["| Parameter | Default | Values | Meaning |", "|---|---|---|---|", *rows])
