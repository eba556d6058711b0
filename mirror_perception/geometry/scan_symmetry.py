"""Finds the beams of one scan that show a mirror image of the rest of it, wherever the camera looks.

A scan alone is too little to stand a wall on, but enough to keep a phantom room off the map. Points are
complex numbers in the scan's plane, turned so that the mirror being tried lies across the real axis.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, product

import cv2
import numpy as np
from numpy.typing import NDArray

from mirror_perception.geometry.frames import Scan
from mirror_perception.geometry.reflection import ROBOT_RADIUS_M

STEP_RAD = 0.012  # finer scans are thinned to this or a little less
CHORD_BEAMS = 4  # to each side
SQUARE_WITHIN = 0.35  # the tangent of a surface's angle to the glass
WALLS_A_SIDE, MIN_WALL_BEAMS = 4, 5
GLASS_WITHIN_M = (0.25, 4.0)
TOLERANCE_M = 0.06
JAMB_BEAMS, MIN_JAMB_BEAMS = 14, 3
MIN_MATCHES = 8
ALWAYS_KEPT_M = 1.0  # a person beside an empty corridor's far wall can pose as the robot's image
SIDES = np.array([[1], [-1j], [-1], [1j]], np.complex64)


def mirrored_beams(scan: Scan) -> NDArray:
    """Mirrors square to the room's walls are found. What the symmetry does not explain is left out."""
    stride = max(1, int(STEP_RAD / abs(scan.angle_step_rad)))
    if len(scan.ranges_m) < stride * 2 * MIN_MATCHES:
        return np.zeros(len(scan.ranges_m), bool)
    sweep = _Sweep(scan, stride)
    mirrored = np.zeros(len(sweep.ranges_m), bool)
    for trial in _trials(sweep):
        mirrored |= trial.mirrored()
    return mirrored.repeat(stride)[: len(scan.ranges_m)] & (scan.ranges_m > ALWAYS_KEPT_M)


class _Sweep:
    def __init__(self, scan: Scan, stride: int) -> None:
        measured_m, self.step_rad = scan.ranges_m[::stride], stride * scan.angle_step_rad
        self.silent = ~(measured_m < scan.max_range_m) | (measured_m == 0)
        valid = (measured_m > scan.min_range_m) & ~self.silent
        self.ranges_m = np.where(valid, measured_m, np.float32(np.nan))
        nearest_m = cv2.erode(np.where(valid, measured_m, np.float32(np.inf))[None], np.ones((1, 5)))[0]
        self.nearest_m = np.append(np.where(valid, nearest_m, np.nan), np.nan)  # the last is off the scan
        rays = _rays(self.step_rad, len(valid))
        points = self.ranges_m * rays
        before = points.take(np.arange(len(rays)) - CHORD_BEAMS, mode="wrap")
        chords = points.take(np.arange(len(rays)) + CHORD_BEAMS, mode="wrap") - before
        chords[~(np.abs(before + chords / 2 - points) < 0.03 + 0.1 * np.abs(chords))] = 0
        self.turns = SIDES * _squaring(chords)
        self.rays, self.points, chords = (self.turns * part for part in (rays, points, chords))
        self.facing = (np.abs(chords.real) < SQUARE_WITHIN * np.abs(chords.imag)) & (self.points.real > 0)
        self.walls_m = [
            _walls_m(row[faces]) for row, faces in zip(self.points.real, self.facing, strict=True)
        ]

    def beams_to(self, points: NDArray, side: int) -> NDArray:
        swept = np.angle(points / self.turns[side]) / (2 * np.pi) * np.sign(self.step_rad)
        beams = np.rint((swept - np.floor(swept)) * (2 * np.pi / abs(self.step_rad)))
        return np.fmin(beams, len(points)).astype(np.intp)


@dataclass
class _Trial:
    sweep: _Sweep
    side: int
    glass_m: float
    flush: NDArray  # the beams on a wall in the glass's plane
    echo: NDArray  # those that end where the robot's image should be

    def mirrored(self) -> NDArray:
        sweep, side, glass_m, flush = self.sweep, self.side, self.glass_m, self.flush
        points, found = sweep.points[side], np.zeros(len(sweep.ranges_m), bool)
        behind_m = points.real - glass_m
        beyond = behind_m > 2 * TOLERANCE_M
        robot = self._robot(beyond)
        if robot is None and np.count_nonzero(flush) < MIN_JAMB_BEAMS:
            return found
        matched, floating, missing = self._compare(behind_m, beyond)
        rays = sweep.rays[side]
        ahead, order = rays.real.argmax(), np.roll(np.arange(len(rays)), -rays.real.argmin())
        through = beyond | (sweep.silent & (rays.real > 0.1))
        edges = np.flatnonzero(np.diff(through[order], prepend=False, append=False))
        for start, stop in edges.reshape(-1, 2).tolist():
            if stop - start < MIN_MATCHES:
                continue
            gap = order[start:stop]
            if np.count_nonzero(matched[gap]) < MIN_MATCHES:
                continue
            if np.count_nonzero((floating | missing)[gap]) > 1 + 0.02 * len(gap):
                continue
            jambs = order[max(0, start - JAMB_BEAMS) : start], order[stop : stop + JAMB_BEAMS]
            in_a_wall = any(np.count_nonzero(flush[jamb]) >= MIN_JAMB_BEAMS for jamb in jambs)
            found[gap] = robot is not None if ahead in gap[2:-2] else in_a_wall
        return found & ~floating if robot is None else found & ~floating & ~robot

    def _robot(self, beyond: NDArray) -> NDArray | None:
        """The beams on a small object that stands alone where the robot's image should."""
        there = beyond & self.echo
        if not there.any():
            return None
        offsets = self.sweep.points[self.side] - 2 * self.glass_m
        past = offsets.real > 0.25
        sideways_m = offsets.imag[past] * 2 * self.glass_m / (offsets.real[past] + 2 * self.glass_m)
        beside = sideways_m[np.abs(sideways_m) < 0.5]
        return there if (beside > 0).any() and (beside < 0).any() else None

    def _compare(self, behind_m: NDArray, beyond: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """Beams that show a real wall's image, that show something unreal, and that pass a missing image."""
        sweep, side = self.sweep, self.side
        images = sweep.points[side] - 2 * behind_m
        range_m, beams = np.abs(images), sweep.beams_to(images, side)
        tolerance_m = TOLERANCE_M + 0.015 * range_m
        in_free_space = sweep.nearest_m[beams] - range_m > 2 * tolerance_m
        walls_m = np.append(np.where(sweep.facing[side - 2], sweep.points[side].real, np.nan), np.nan)
        matched = beyond & sweep.facing[side] & (np.abs(walls_m[beams] - images.real) < tolerance_m)
        missing = np.zeros_like(beyond)
        missing[beams[in_free_space & (behind_m < -2 * TOLERANCE_M)]] = True
        return matched, beyond & in_free_space & (range_m > ROBOT_RADIUS_M), missing


def _trials(sweep: _Sweep) -> list[_Trial]:
    """Any empty room is symmetric, so a wall beside the glass or the robot's image must place it."""
    places = [
        (side, glass_m)
        for side in range(len(SIDES))
        for image_m, wall_m in product(sweep.walls_m[side], sweep.walls_m[side - 2])
        # Glass stands halfway between a wall behind the robot and its image.
        if GLASS_WITHIN_M[0] < (glass_m := (image_m - wall_m) / 2) < GLASS_WITHIN_M[1]
    ]
    sides = [side for side, _ in places]
    glasses_m = np.array([glass_m for _, glass_m in places], np.float32)[:, None]
    behind_m, aside_m = sweep.points.real[sides] - glasses_m, np.abs(sweep.points.imag[sides])
    flush = sweep.facing[sides] & (np.abs(behind_m) < TOLERANCE_M)
    echo = (aside_m < 0.08 + 0.04 * glasses_m) & (np.abs(behind_m - glasses_m + 0.15) < 0.3)
    placed = np.flatnonzero(echo.any(axis=1) | (flush.sum(axis=1) >= MIN_JAMB_BEAMS))
    return [_Trial(sweep, *places[index], flush[index], echo[index]) for index in placed]


@lru_cache(maxsize=4)
def _rays(step_rad: float, count: int) -> NDArray:
    return np.exp(1j * step_rad * np.arange(count)).astype(np.complex64)


def _squaring(chords: NDArray) -> np.complex64:
    """The turn that lays most surfaces along an axis. A fourth power makes all four sides alike."""
    lengths_m = np.abs(chords)
    votes = np.square(np.square(chords / np.maximum(lengths_m, 1e-6)) * np.minimum(lengths_m, 0.4))
    agreement = votes * votes.sum().conjugate()
    return np.complex64(np.exp(-0.25j * np.angle(votes[agreement.real > 0.8 * np.abs(agreement)].sum())))


def _walls_m(offsets_m: NDArray) -> list[float]:
    """The middles of the largest clusters."""
    offsets_m = np.sort(offsets_m)
    bounds = [0, *(np.flatnonzero(offsets_m[1:] - offsets_m[:-1] > 0.04) + 1).tolist(), len(offsets_m)]
    clusters = sorted((stop - start, (start + stop) // 2) for start, stop in pairwise(bounds))
    return [float(offsets_m[middle]) for count, middle in clusters[-WALLS_A_SIDE:] if count >= MIN_WALL_BEAMS]
