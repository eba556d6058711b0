"""Finds the beams of one scan that show a mirror image of the rest of it, wherever the camera looks.

A scan alone is too little to stand a wall on, but enough to keep a phantom room off the map. Points are
complex numbers in the scan's plane, turned so that the mirror being tried lies across the real axis.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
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
EDGE_M = 0.1  # for drift, and the spacing of the beams that outlined a pane
SIDES = np.array([[1], [-1j], [-1], [1j]], np.complex64)


@dataclass(frozen=True)
class Pane:
    ends_m: NDArray  # 2, 3
    found_s: float  # when symmetry last placed it
    beams: NDArray  # the indices of those that it explains


def find_panes(scan: Scan, earlier: Sequence[Pane] = ()) -> list[Pane]:
    """Glass square to the room's walls. An `earlier` pane, in this scan's frame, stays until contradicted."""
    stride = max(1, int(STEP_RAD / abs(scan.angle_step_rad)))
    if len(scan.ranges_m) < stride * 2 * MIN_MATCHES:
        return []
    sweep = _Sweep(scan, stride)
    panes = [pane for trial in _trials(sweep) for pane in trial.panes()]
    explained = np.zeros(len(scan.ranges_m), bool)
    for pane in panes:
        explained[pane.beams] = True
    for old in earlier:
        if (again := _again(sweep, old)) and np.count_nonzero(~explained[again.beams]) > stride:
            explained[again.beams] = True
            panes.append(again)
    return panes


class _Sweep:
    def __init__(self, scan: Scan, stride: int) -> None:
        self.scan, self.stride = scan, stride
        measured_m, self.step_rad = scan.ranges_m[::stride], stride * scan.angle_step_rad
        self.silent = ~(measured_m < scan.max_range_m) | (measured_m == 0)
        valid = (measured_m > scan.min_range_m) & ~self.silent
        self.ranges_m = np.where(valid, measured_m, np.float32(np.nan))
        nearest_m = cv2.erode(np.where(valid, measured_m, np.float32(np.inf))[None], np.ones((1, 5)))[0]
        self.nearest_m = np.append(np.where(valid, nearest_m, np.nan), np.nan)  # the last is off the scan
        rays = (scan.directions[::stride, 0] + 1j * scan.directions[::stride, 1]).astype(np.complex64)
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

    def compare(self, side: int, glass_m: float, beyond: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """Beams that show a real wall's image, that show something unreal, and that pass a missing image."""
        behind_m = self.points[side].real - glass_m
        images = self.points[side] - 2 * behind_m
        range_m, beams = np.abs(images), self.beams_to(images, side)
        tolerance_m = TOLERANCE_M + 0.015 * range_m
        in_free_space = self.nearest_m[beams] - range_m > 2 * tolerance_m
        walls_m = np.append(np.where(self.facing[side - 2], self.points[side].real, np.nan), np.nan)
        matched = beyond & self.facing[side] & (np.abs(walls_m[beams] - images.real) < tolerance_m)
        missing = np.zeros_like(beyond)
        missing[beams[in_free_space & (behind_m < -2 * TOLERANCE_M)]] = True
        return matched, beyond & in_free_space & (range_m > ROBOT_RADIUS_M), missing

    def unthinned(self, thinned: NDArray) -> NDArray:
        beams = (self.stride * thinned[:, None] + np.arange(self.stride)).ravel()
        return beams[beams < len(self.scan.ranges_m)]

    def beams_to(self, points: NDArray, side: int) -> NDArray:
        swept = np.angle(points / self.rays[side, 0]) / (2 * np.pi) * np.sign(self.step_rad)
        beams = np.rint((swept - np.floor(swept)) * (2 * np.pi / abs(self.step_rad)))
        return np.fmin(beams, len(points)).astype(np.intp)


@dataclass
class _Trial:
    sweep: _Sweep
    side: int
    glass_m: float
    flush: NDArray  # the beams on a wall in the glass's plane
    echo: NDArray  # those that end where the robot's image should be

    def panes(self) -> Iterator[Pane]:
        sweep, side, flush = self.sweep, self.side, self.flush
        beyond = sweep.points[side].real - self.glass_m > 2 * TOLERANCE_M
        robot = self._robot(beyond)
        if robot is None and np.count_nonzero(flush) < MIN_JAMB_BEAMS:
            return
        matched, floating, missing = sweep.compare(side, self.glass_m, beyond)
        kept = floating if robot is None else floating | robot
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
            if _contradicted((floating | missing)[gap]):
                continue
            jambs = order[max(0, start - JAMB_BEAMS) : start], order[stop : stop + JAMB_BEAMS]
            in_a_wall = any(np.count_nonzero(flush[jamb]) >= MIN_JAMB_BEAMS for jamb in jambs)
            if robot is not None if ahead in gap[2:-2] else in_a_wall:
                outer = rays[gap[[0, -1]]]
                ends = outer * self.glass_m / outer.real / sweep.turns[side]
                ends_m = np.column_stack([ends.real, ends.imag, [0, 0]])
                yield Pane(ends_m, sweep.scan.header.stamp_s, sweep.unthinned(gap[~kept[gap]]))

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


def _contradicted(against: NDArray) -> bool:
    return bool(np.count_nonzero(against) > 1 + 0.02 * len(against))


def _again(sweep: _Sweep, pane: Pane) -> Pane | None:
    ends = sweep.turns * (pane.ends_m[:, 0] + 1j * pane.ends_m[:, 1])
    along = ends[:, 1] - ends[:, 0]
    square = (np.abs(along.real) < 0.2 * np.abs(along)) & (ends.real > 0.1).all(axis=1)
    if not square.any():
        return None
    side = int(square.argmax())
    glass_m, middle_m = float(ends[side].real.mean()), ends[side].imag.mean()
    rays, beyond = sweep.rays[side], sweep.points[side].real - glass_m > 2 * TOLERANCE_M
    through = np.abs(glass_m * rays.imag - middle_m * rays.real) < (abs(along[side]) / 2 + EDGE_M) * rays.real
    gap = through & (beyond | sweep.silent)
    _, floating, missing = sweep.compare(side, glass_m, beyond)
    if _contradicted((floating | missing)[gap]):
        return None
    echo = np.abs(sweep.points[side] - 2 * glass_m) < ROBOT_RADIUS_M  # or a person who stands there
    return replace(pane, beams=sweep.unthinned(np.flatnonzero(gap & ~floating & ~echo)))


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
