"""One colour frame's mask, after geometry has had its say."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from mirror_perception.detection.detector import Detection
from mirror_perception.geometry.camera import Camera
from mirror_perception.geometry.candidates import Candidate
from mirror_perception.geometry.frames import ColourFrame, Header
from mirror_perception.geometry.plane_fit import grow
from mirror_perception.geometry.wall import Wall


@dataclass(frozen=True, eq=False)
class Observation:
    colour: ColourFrame
    detection: Detection
    world_from_camera: NDArray  # the frame of the candidates' walls
    level: bool  # whether that frame's z is known to point up from the floor
    candidates: list[Candidate] | None = None  # None where no depth went with the frame

    @property
    def header(self) -> Header:
        return self.colour.header

    @property
    def camera(self) -> Camera:
        return self.colour.camera

    def without_colours(self) -> "Observation":
        """Correcting depth and scans needs only the picture's shape, and eight pictures are up to 50 MB."""
        blank = np.broadcast_to(np.uint8(0), self.colour.pixels.shape)
        return replace(self, colour=replace(self.colour, pixels=blank))

    @cached_property
    def kept(self) -> list[Candidate]:
        return [candidate for candidate in self.candidates or [] if not candidate.rejected]

    @property
    def walls(self) -> list[Wall]:
        """None without calibration, which alone says where they are."""
        return [found.outline.wall for found in self.kept if found.outline and self.colour.calibration]

    @cached_property
    def owners(self) -> NDArray:
        """On the coarse grid: 1 + the index in `kept` of each cell's candidate, a little beyond its edge."""
        owners = np.zeros(self.camera.coarse().shape, np.uint8)
        for reach in (3, 0):
            for number, candidate in enumerate(self.kept, 1):
                owners[grow(candidate.completed, reach)] = number
        return owners


def suspected_cells(detection: Detection, camera: Camera) -> NDArray:
    return cv2.resize(detection.probability, camera.shape[::-1]) > detection.threshold


def revise(detection: Detection, candidates: list[Candidate]) -> Detection:
    """Erase what geometry rejected and add what it completed; leave the rest to the bit."""
    changed = [found for found in candidates if found.rejected or (found.completed != found.region).any()]
    if not changed:
        return detection
    rows, columns = changed[0].region.shape
    size = max(columns, detection.probability.shape[1]), max(rows, detection.probability.shape[0])
    erased, added = np.zeros((2, rows, columns), np.float32)
    for found in changed:
        if found.rejected:
            erased[grow(found.region, 2)] = 1
        else:
            added[grow(found.completed & ~found.region, 2) & found.completed] = 1
    probability, erasing, adding = (
        cv2.resize(layer, size) for layer in (detection.probability, erased, added)
    )
    return replace(detection, probability=np.maximum(probability * (1 - erasing), adding))
