"""Remembers the glass that scans gave away, since one scan that misses it maps a phantom room."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mirror_perception.geometry.frames import Scan
from mirror_perception.geometry.scan_correction import cut_scan
from mirror_perception.geometry.scan_symmetry import Pane, find_panes
from mirror_perception.geometry.transforms import IDENTITY, invert, move
from mirror_perception.geometry.wall import Wall

KEPT_S = 5.0
MAX_KEPT = 6
ALWAYS_KEPT_M = 1.0  # a person beside an empty corridor's far wall can pose as the robot's image


class ScanSuspects:
    def __init__(self) -> None:
        self._panes: list[Pane] = []  # in the odometry frame

    def correct(
        self, scan: Scan, walls: list[Wall], unsure: list[Wall], pose: NDArray, in_odom: bool = True
    ) -> NDArray:
        """Beams end on `walls`. Those through what may be glass become NaN, which maps nothing."""
        ranges_m = cut_scan(scan, walls, pose)
        walled = ranges_m < scan.ranges_m
        doubtful = self.beams(scan, walled, pose if in_odom else None)
        if unsure and in_odom:
            doubtful |= (cut_scan(scan, unsure, pose) < scan.ranges_m) & ~walled
        ranges_m[doubtful] = np.nan
        return ranges_m

    def beams(self, scan: Scan, walled: NDArray, odom_from_scan: NDArray | None) -> NDArray:
        """Those through likely glass, less the `walled` ones, which end on a known mirror."""
        pose = IDENTITY if odom_from_scan is None else odom_from_scan
        earlier = [
            replace(pane, ends_m=move(invert(pose), pane.ends_m))
            for pane in self._panes
            if odom_from_scan is not None and 0 <= scan.header.stamp_s - pane.found_s < KEPT_S
        ]
        doubtful, kept = np.zeros_like(walled), []
        for pane in find_panes(scan, earlier):
            beams = pane.beams[~walled[pane.beams]]
            doubtful[beams] = True
            # Glass that has its wall is the map's affair, or an opened lift door would stay hidden.
            if odom_from_scan is not None and 2 * len(beams) > len(pane.beams):
                kept.append(replace(pane, ends_m=move(pose, pane.ends_m)))
        self._panes = kept[:MAX_KEPT]
        return doubtful & (scan.ranges_m > ALWAYS_KEPT_M)
