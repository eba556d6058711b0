"""A suspected mirror in one depth view: its cells, how they lie to a plane, and its outline."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from mirror_perception.geometry.plane_fit import RING_CELLS, grow
from mirror_perception.geometry.sightings import DepthView
from mirror_perception.geometry.transforms import turn
from mirror_perception.geometry.wall import Wall, inverse_depth_terms

MAX_REGIONS = 24
MAX_EXTENT_M = 15.0
RECESS_M = 0.15
FLAT_SHARE = 0.12
FRAMED_SHARE = 0.72
BRIDGED_SHARE = 0.015  # of the view: hole filling smooths over a mirror this small


@dataclass(frozen=True)
class Outline:
    wall: Wall
    edges_seen: NDArray  # [[left, bottom], [right, top]]: false where the mirror may go on unseen

    @property
    def lower_edge_seen(self) -> bool:
        return bool(self.edges_seen[0, 1])


class Relief:
    """Which cells of a view lie behind, before and on a plane."""

    def __init__(self, view: DepthView, plane: Wall) -> None:
        self.view, self.plane = view, plane
        shape = view.depth_m.shape
        self.heights_m = (view.points_m @ plane.normal.astype(np.float32)).reshape(shape)
        self.heights_m -= np.float32(plane.centre_m @ plane.normal)
        tolerance_m = plane.margin_m + 2 * view.noise_m.reshape(shape)
        self.behind, self.before = self.heights_m < -tolerance_m, self.heights_m > tolerance_m
        # A window's recess and a camera's smeared edges lie behind the plane too, but only just.
        self.deep = self.heights_m < -tolerance_m - RECESS_M
        self.valid = np.isfinite(self.heights_m)

    def is_flat(self, region: NDArray) -> bool:
        """A picture or a screen: measured nearly everywhere, and hardly anywhere behind its plane."""
        cells, measured = np.count_nonzero(region), np.count_nonzero(region & self.valid)
        if cells < BRIDGED_SHARE * region.size and self.valid.all():
            return False
        unoccluded = np.count_nonzero(region & self.valid & ~self.before)
        behind = np.count_nonzero(region & self.deep)
        return bool(
            measured > 0.7 * cells and unoccluded > 0.7 * measured and behind < FLAT_SHARE * unoccluded
        )

    def frames(self, region: NDArray) -> bool:
        """Whether the plane runs all round a region, which leaves little doubt that it is the right one."""
        rim = grow(region, RING_CELLS) & ~region & self.valid
        return bool(
            np.count_nonzero(rim & ~self.before & ~self.behind) > FRAMED_SHARE * np.count_nonzero(rim)
        )

    def completed(self, region: NDArray) -> NDArray:
        """Adds its holes that lie behind the plane, and the rest of an opening that the plane encloses."""
        outlines = cv2.findContours(region.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        enclosed = cv2.drawContours(np.zeros(region.shape, np.uint8), outlines, -1, (1,), cv2.FILLED)
        region = region | (enclosed.view(bool) & self.deep)
        square = np.ones((3, 3), np.uint8)
        closed = cv2.morphologyEx(self.deep.view(np.uint8), cv2.MORPH_CLOSE, square)
        opened = cv2.morphologyEx(closed, cv2.MORPH_OPEN, square)
        labels: NDArray = cv2.connectedComponents(opened, connectivity=4)[1]
        cells = np.bincount(labels.ravel())
        covered = np.bincount(labels[region], minlength=len(cells)) / np.maximum(cells, 1)
        for label in np.flatnonzero(covered[1:] > 0.2)[:4] + 1:
            if self.frames(opening := labels == label):
                region = region | opening
        return region

    def outline(self, region: NDArray) -> Outline | None:
        view, plane = self.view, self.plane
        glass = region & ~self.before
        edge = glass & grow(np.pad(~glass, 1, constant_values=True), 1)[1:-1, 1:-1]
        rays = view.camera.rays[edge]
        inverse_depth = rays @ inverse_depth_terms(plane, view.world_from_sensor)
        near = inverse_depth > 1 / MAX_EXTENT_M
        if np.count_nonzero(near) < 8:
            return None
        depth_m = 1 / inverse_depth[near]
        on_glass = plane.to_local(
            view.origin_m + turn(view.world_from_sensor, rays[near] * depth_m[:, None])
        )[:, :2]
        cell_m = float(np.median(depth_m)) / view.camera.fx
        bounds = np.percentile(on_glass, [1, 99], axis=0) + np.array([[-0.5], [0.5]]) * cell_m

        # Low down, the floor touches the glass without hiding any of it.
        hiding = self.heights_m > 0.15 + 4 * cell_m
        cut_off = grow(np.pad(hiding, 1, constant_values=True), 2)[1:-1, 1:-1][edge][near]
        at_edge = np.abs(on_glass - bounds[:, None]) < 3 * cell_m + 0.03 * (bounds[1] - bounds[0])
        edges_seen = (at_edge & cut_off[:, None]).sum(axis=1) < 0.25 * at_edge.sum(axis=1)
        wall = plane.spanning(*bounds)
        lever_m = float(np.linalg.norm(wall.centre_m - plane.centre_m))
        offset_sigma_m = float(np.hypot(plane.offset_sigma_m, lever_m * plane.angle_sigma_rad))
        return Outline(replace(wall, offset_sigma_m=offset_sigma_m), edges_seen)


def split_regions(suspected: NDArray) -> list[NDArray]:
    """Connected parts, largest first."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(suspected.view(np.uint8))
    order = np.argsort(-stats[1:, cv2.CC_STAT_AREA], kind="stable")[:MAX_REGIONS] + 1
    return [labels == label for label in order]
