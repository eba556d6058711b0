"""`mirrors.yaml`: walls as people can read and edit them."""

import math
from pathlib import Path
from typing import Annotated

import numpy as np
import yaml
from pydantic import BaseModel, ConfigDict, Field, model_validator

from mirror_perception.documents import read_yaml, validate
from mirror_perception.errors import InputError
from mirror_perception.files import replacing
from mirror_perception.geometry.wall import Wall

FORMAT_VERSION = 1
MAX_SIDE_M = 100.0

Metres = Annotated[float, Field(ge=-1e7, le=1e7)]


class Entry(BaseModel):
    """Seen from the reflecting side, `start` is the left end and `end` the right."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    name: str = ""
    start: tuple[Metres, Metres]
    end: tuple[Metres, Metres]
    bottom: Metres = 0.0
    top: Metres = 2.0
    lean_deg: float = Field(default=0.0, ge=-60, le=60)
    learned: bool = False

    @model_validator(mode="after")
    def _has_an_area(self) -> "Entry":
        if not 0.01 <= math.dist(self.start, self.end) <= MAX_SIDE_M:
            raise ValueError(f"start and end must be 0.01 to {MAX_SIDE_M:.0f} metres apart")
        if not 0.01 <= self.top - self.bottom <= MAX_SIDE_M:
            raise ValueError(f"top must be 0.01 to {MAX_SIDE_M:.0f} metres above bottom")
        return self

    @classmethod
    def describe(cls, wall: Wall, name: str, learned: bool) -> "Entry":
        start, end = wall.to_world(np.array([[-0.5, 0], [0.5, 0]]) * wall.width_m)[:, :2].round(4).tolist()
        bottom, top = wall.corners_m[[0, 2], 2].round(4).tolist()
        lean_deg = round(math.degrees(math.asin(wall.normal[2])), 2)
        return cls(
            name=name, start=start, end=end, bottom=bottom, top=top, lean_deg=lean_deg, learned=learned
        )

    def wall(self) -> Wall:
        (x, y), lean = np.subtract(self.end, self.start), math.radians(self.lean_deg)
        width_m = math.hypot(x, y)
        normal = np.array([y / width_m * math.cos(lean), -x / width_m * math.cos(lean), math.sin(lean)])
        centre_m = np.append(np.add(self.start, self.end), self.bottom + self.top) / 2
        return Wall(centre_m, normal, width_m, (self.top - self.bottom) / math.cos(lean))


class MirrorsFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: int = Field(ge=1)
    frame: str
    mirrors: list[Entry] | None


def load_mirrors(path: Path, map_frame: str) -> list[Entry]:
    if not path.exists():
        raise InputError(f"{path} does not exist; to start with no mirrors, create it empty")
    document = read_yaml(path)
    if document is None:
        return []
    version = document.get("version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{path} has a newer format than version {FORMAT_VERSION}; upgrade mirror_perception"
        )
    stored = validate(MirrorsFile, document, path)
    if stored.frame.lstrip("/") != map_frame:
        raise InputError(
            f"{path} is in the frame {stored.frame!r}, not the map frame '{map_frame}'; "
            "odometry does not survive a restart"
        )
    return stored.mirrors or []


def save_mirrors(path: Path, frame: str, entries: list[Entry]) -> None:
    document = MirrorsFile(version=FORMAT_VERSION, frame=frame, mirrors=entries).model_dump(mode="json")
    text = yaml.safe_dump(document, sort_keys=False, default_flow_style=None, allow_unicode=True)
    with replacing(path.resolve()) as temporary:
        temporary.write_text(text, "utf-8")
