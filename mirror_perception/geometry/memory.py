"""The local memory: a few recent sightings from different viewpoints."""

from dataclasses import dataclass

from numpy.typing import NDArray

from mirror_perception.geometry.sightings import Sighting
from mirror_perception.geometry.transforms import separation

VIEWPOINT_SPACING_M = 0.5
VIEWPOINT_SPACING_RAD = 0.45
REFRESH_S = 1.0
MAX_AGE_S = 120.0
MAX_DRIVEN_M = 6.0  # beyond this, odometry has drifted too far to compare surfaces


@dataclass(frozen=True)
class Memento:
    sighting: Sighting
    pose: NDArray  # where the viewpoint was first taken, so that a creeping robot leaves it behind
    stamp_s: float
    driven_m: float


class LocalMemory:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._mementos: list[Memento] = []  # newest first

    @property
    def sightings(self) -> list[Sighting]:
        return [memento.sighting for memento in self._mementos]

    def wants(self, pose: NDArray, stamp_s: float) -> bool:
        same = self._same_viewpoint(pose)
        return same is None or stamp_s - same.stamp_s > REFRESH_S

    def add(self, sighting: Sighting, stamp_s: float, driven_m: float) -> None:
        same = self._same_viewpoint(sighting.world_from_sensor)
        kept = [
            memento
            for memento in self._mementos
            if memento is not same
            and stamp_s - memento.stamp_s < MAX_AGE_S
            and driven_m - memento.driven_m < MAX_DRIVEN_M
        ]
        newest = Memento(sighting, same.pose if same else sighting.world_from_sensor, stamp_s, driven_m)
        self._mementos = [newest, *kept][: self._capacity]

    def _same_viewpoint(self, pose: NDArray) -> Memento | None:
        for memento in self._mementos:
            metres, radians = separation(memento.pose, pose)
            if metres < VIEWPOINT_SPACING_M and radians < VIEWPOINT_SPACING_RAD:
                return memento
        return None
