"""What one depth frame or scan says about space: surface here, free before it, unseen behind."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from mirror_perception.geometry.camera import Camera
from mirror_perception.geometry.frames import ColourFrame, DepthFrame, Scan, depth_noise_m
from mirror_perception.geometry.transforms import IDENTITY, invert, move

MAX_RANGE_M = 12.0
SCAN_THICKNESS_M = 0.05
NORMAL_REACH = 4  # cells or beams to each side


def spread(indices: NDArray, count: int) -> NDArray:
    """At most `count` of them, evenly and repeatably chosen."""
    if len(indices) <= count:
        return indices
    return indices[(np.arange(count) * 0.6180339887 % 1 * len(indices)).astype(np.intp)]


class Sighting:
    """Flat arrays, one entry a ray, with NaN where nothing returned."""

    world_from_sensor: NDArray
    points_m: NDArray
    noise_m: NDArray
    nearest_m: NDArray  # the least range among each ray's neighbours, which forgives small pose errors
    colours: NDArray | None = None

    @property
    def origin_m(self) -> NDArray:
        return self.world_from_sensor[:3, 3]

    @cached_property
    def sensor_from_world(self) -> NDArray:
        return invert(self.world_from_sensor)

    @cached_property
    def returns(self) -> NDArray:
        return np.flatnonzero(np.isfinite(self.noise_m))

    @cached_property
    def landmarks(self) -> NDArray:
        """A sample of the rays that returned."""
        return spread(self.returns, 200)

    def rays_to(self, points_m: NDArray) -> tuple[NDArray, NDArray]:
        """The ray that points at each point, and the point's range along it; NaN where none does."""
        raise NotImplementedError

    def surfaces_near(self, points_m: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """For each point: its ray, the surface on that ray, and the free space between them.

        The last is NaN for a point that is out of view, or hidden behind something nearer.
        """
        rays, range_m = self.rays_to(points_m)
        clearance_m = self.nearest_m[rays] - range_m
        return rays, self.points_m[rays], np.where(clearance_m > -0.5 - 0.1 * range_m, clearance_m, np.nan)

    def normals(self, rays: NDArray) -> NDArray:
        """NaN at edges and corners."""
        raise NotImplementedError


@dataclass(eq=False)
class DepthView(Sighting):
    """Depth on the colour camera's coarse grid."""

    camera: Camera
    depth_m: NDArray
    rgb: NDArray
    world_from_sensor: NDArray
    level: bool  # whether z is known to point up, not just assumed to

    def __post_init__(self) -> None:
        self.colours = self.rgb.reshape(-1, 3)
        self.noise_m = depth_noise_m(self.depth_m).ravel()
        self.points_m = move(self.world_from_sensor, self.camera.points(self.depth_m)).reshape(-1, 3)

    @cached_property
    def nearest_m(self) -> NDArray:  # type: ignore[override]
        missing = np.isnan(self.depth_m)
        nearest = cv2.erode(np.where(missing, np.float32(np.inf), self.depth_m), np.ones((5, 5), np.uint8))
        return np.where(missing, np.nan, nearest).ravel()

    @classmethod
    def register(
        cls, colour: ColourFrame, depth: DepthFrame, colour_from_depth: NDArray, pose: NDArray, level: bool
    ) -> "DepthView":
        camera = colour.camera.coarse()
        if is_aligned(colour.camera, depth.camera, colour_from_depth):
            depth_m = depth.sample_m(camera.shape)
        else:
            depth_m = _reproject(depth, colour_from_depth, camera)
        depth_m = np.where(depth_m < MAX_RANGE_M, depth_m, np.float32(np.nan))
        return cls(camera, depth_m, cv2.resize(colour.pixels, camera.shape[::-1]), pose, level)

    def rays_to(self, points_m: NDArray) -> tuple[NDArray, NDArray]:
        local = move(self.sensor_from_world, points_m)
        cells, inside = self.camera.cells(local)
        return cells, np.where(inside, local[:, 2], np.nan)

    def normals(self, rays: NDArray) -> NDArray:
        width = self.camera.width
        rows, columns = np.divmod(rays, width)
        steps = np.array([[-NORMAL_REACH], [NORMAL_REACH]])
        across = rows * width + np.clip(columns + steps, 0, width - 1)
        down = np.clip(rows + steps, 0, self.camera.height - 1) * width + columns
        # On a plane, inverse depth is linear in the pixel.
        depth_m, slack_m = self.depth_m.ravel(), 0.01 + 2.5 * self.noise_m[rays]
        flat = [
            np.abs(1 / (1 / depth_m[pair]).mean(axis=0) - depth_m[rays]) < slack_m for pair in (across, down)
        ]
        spans = [self.points_m[pair[1]] - self.points_m[pair[0]] for pair in (across, down)]
        return _unit(np.cross(*spans), flat[0] & flat[1])


class ScanView(Sighting):
    def __init__(self, scan: Scan, world_from_sensor: NDArray) -> None:
        self.scan, self.world_from_sensor = scan, world_from_sensor
        valid = (scan.ranges_m > scan.min_range_m) & (scan.ranges_m < min(scan.max_range_m, MAX_RANGE_M))
        ranges_m = np.where(valid, scan.ranges_m, np.nan)
        self.points_m = move(world_from_sensor, scan.directions * ranges_m[:, None])
        self.noise_m = 0.01 + 0.004 * ranges_m
        reach = min(max(1, round(0.02 / abs(scan.angle_step_rad))), 16)
        neighbours = [np.roll(ranges_m, step) for step in range(-reach, reach + 1)]
        self.nearest_m = np.where(valid, np.fmin.reduce(neighbours), np.nan)

    def rays_to(self, points_m: NDArray) -> tuple[NDArray, NDArray]:
        x, y, z = move(self.sensor_from_world, points_m).T
        step = self.scan.angle_step_rad
        swept = (np.arctan2(y, x) - self.scan.first_angle_rad) * np.sign(step) % (2 * np.pi)
        beams = np.rint(swept / abs(step))
        inside = (beams < len(self.nearest_m)) & (np.abs(z) < SCAN_THICKNESS_M)
        return np.where(inside, beams, 0).astype(np.intp), np.where(inside, np.hypot(x, y), np.nan)

    def surfaces_near(self, points_m: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """Walls are upright, so a scan vouches for a surface at any height; for free space, at its own."""
        heights_m = move(self.sensor_from_world, points_m)[:, 2]
        lift_m = heights_m[:, None] * self.world_from_sensor[:3, 2]
        rays, surfaces_m, clearance_m = super().surfaces_near(points_m - lift_m)
        on_wall = np.where(np.abs(clearance_m) < 0.5, 0, np.nan)
        return rays, surfaces_m + lift_m, np.where(np.abs(heights_m) < SCAN_THICKNESS_M, clearance_m, on_wall)

    def normals(self, rays: NDArray) -> NDArray:
        before, after = (self.points_m.take(rays + s, 0, mode="wrap") for s in (-NORMAL_REACH, NORMAL_REACH))
        chord = after - before
        straight = (
            np.linalg.norm((after + before) / 2 - self.points_m[rays], axis=1) < 0.05 + self.noise_m[rays]
        )
        return _unit(np.cross(chord, self.world_from_sensor[:3, 2]), straight)


def is_aligned(colour: Camera, depth: Camera, colour_from_depth: NDArray) -> bool:
    """Whether resizing one image gives the other's view, to within about a pixel."""
    scaled = depth.resized(colour.width, colour.height)
    return (
        np.abs(colour_from_depth - IDENTITY).max() < 1e-3
        and np.abs(scaled.matrix - colour.matrix).max() < 2
        and depth.distortion == colour.distortion
    )


def _reproject(depth: DepthFrame, colour_from_depth: NDArray, colour: Camera) -> NDArray:
    # Sampled more finely than the target grid, so that no cell falls between samples.
    scale = min(1.0, 1.15 * colour.fx / depth.camera.fx)
    source = depth.camera.resized(*(max(1, round(side * scale)) for side in depth.camera.shape[::-1]))
    points = move(colour_from_depth, source.points(depth.sample_m(source.shape)))
    cells, inside = colour.cells(points)
    depth_m = np.full(colour.width * colour.height, np.nan, np.float32)
    depth_m[cells[inside]] = points[..., 2][inside]
    return depth_m.reshape(colour.shape)


def _unit(vectors: NDArray, valid: NDArray) -> NDArray:
    return vectors / np.where(valid, np.linalg.norm(vectors, axis=1) + 1e-9, np.nan)[:, None]
