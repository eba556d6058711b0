"""Dual correspondence in 3D: does what lies behind a plane mirror what stands before it?"""

import enum
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mirror_perception.geometry.self_image import shows_robot
from mirror_perception.geometry.sightings import DepthView, Sighting, spread
from mirror_perception.geometry.wall import Wall

PHANTOM_SAMPLES = 200
GLASS_SHARE = 0.9  # outlines are least sure at their edges
MIN_DEPTH_BEHIND_M = 0.15
ROBOT_RADIUS_M = 0.55
PERSON_RADIUS_M = 0.3
MIN_FACING = 0.87
MIN_EVIDENCE = 10


class Verdict(enum.Enum):
    UNKNOWN = "unknown"
    REFLECTS = "reflects"
    FLAT = "flat"
    OPEN = "open"
    SHOWS_ROBOT = "shows_robot"  # and nothing else in favour; so might a person beyond a doorway

    @property
    def in_favour(self) -> bool:
        return self in (Verdict.REFLECTS, Verdict.SHOWS_ROBOT)


@dataclass(frozen=True)
class Surroundings:
    now: list[Sighting]  # the depth view, then any scan; these look through the plane
    earlier: list[Sighting]  # newest first
    other_walls: list[Wall]

    def cameras_first(self) -> list[Sighting]:
        return sorted((*self.now, *self.earlier), key=lambda sighting: sighting.colours is None)


@dataclass(frozen=True)
class Pairs:
    """Points seen behind the glass, and the real surface found where each would have come from."""

    phantoms_m: NDArray
    normals: NDArray  # of the phantom surface
    noise_m: NDArray
    originals_m: NDArray  # NaN where unseen
    clearance_m: NDArray  # free space measured beyond the reflected point
    same_colour: NDArray


def verify(
    outlined: Wall, lower_edge_seen: bool, around: Surroundings, trusted: bool = False
) -> tuple[Verdict, Wall]:
    """Also returns the wall, moved to where the symmetry puts it if it reflects.

    A `trusted` wall needs stronger contradiction than a person who walks through the reflection.
    """
    view = around.now[0]
    if outlined.height_above(view.origin_m) < 0.05:
        return Verdict.UNKNOWN, outlined
    # A low lidar looks through glass that lies below the camera's view.
    wall = outlined if lower_edge_seen else outlined.reaching(around.now[-1].origin_m[2] - 0.2)
    pairs = _pair(wall, around)
    refined = _symmetry_plane(wall, pairs)
    if wall.offset_sigma_m > 0.04 or wall.angle_sigma_rad > 0.03:
        pairs = _pair(refined, around)
        refined = _symmetry_plane(refined, pairs)

    tolerance_m = _tolerance_m(refined, pairs.phantoms_m, pairs.noise_m)
    matched = (np.abs(_residuals_m(refined, pairs)) < tolerance_m) & _close(refined, pairs, tolerance_m)
    # Floors and side walls carry on through a doorway as in a mirror, and any corner mirrors itself
    # at 45 degrees, so only a surface that faces the plane tells them apart.
    telling = matched & pairs.same_colour & (np.abs(pairs.normals @ refined.normal) > MIN_FACING)
    # Within the tolerance of the plane, any surface passes for its own reflection.
    telling &= refined.height_above(pairs.originals_m) > MIN_DEPTH_BEHIND_M + tolerance_m
    # Cameras smear depth across edges, so only a point on a smooth surface can testify against.
    floating = ~matched & (pairs.clearance_m > 1.5 * tolerance_m) & np.isfinite(pairs.normals[:, 0])
    support = float(np.count_nonzero(telling))
    against = np.count_nonzero(floating) + _count_missing(refined, around)
    robot_seen = shows_robot(refined, view) if isinstance(view, DepthView) else None
    bearable = max(MIN_EVIDENCE, support)
    if trusted:
        # A lift can hold something where the robot's image was. Only a lidar tells that from a person behind.
        share = 0.07 if not robot_seen else 0.14 if len(around.now) > 1 else 1
        bearable = max(1.5 * bearable, share * len(matched))
    if robot_seen is False or against > bearable:
        return Verdict.OPEN, outlined
    if (support >= MIN_EVIDENCE or robot_seen) and against <= 2 + 0.2 * support:
        centre_m = refined.to_world(refined.to_local(outlined.centre_m)[:2])
        verdict = Verdict.REFLECTS if support >= MIN_EVIDENCE else Verdict.SHOWS_ROBOT
        return verdict, replace(refined, centre_m=centre_m, height_m=outlined.height_m)
    return Verdict.UNKNOWN, outlined


def _pair(wall: Wall, around: Surroundings) -> Pairs:
    parts = []
    for sighting in around.now:
        behind = (
            sighting.points_m @ wall.normal.astype(np.float32)
            < wall.centre_m @ wall.normal - MIN_DEPTH_BEHIND_M
        )
        rays = spread(np.flatnonzero(behind), 4 * PHANTOM_SAMPLES)
        rays = spread(
            rays[wall.hides(sighting.origin_m, sighting.points_m[rays], GLASS_SHARE)], PHANTOM_SAMPLES
        )
        colours = np.full((len(rays), 3), np.nan) if sighting.colours is None else sighting.colours[rays]
        parts.append((sighting.points_m[rays], sighting.normals(rays), sighting.noise_m[rays], colours))
    phantoms, normals, noise_m, colours = (
        np.concatenate(part).astype(float) for part in zip(*parts, strict=True)
    )

    reflected = wall.reflect(phantoms)
    on_robot = _near_robot(reflected, around)
    originals, seen_colours = np.full((2, *phantoms.shape), np.nan)
    clearance_m = np.full(len(phantoms), np.nan)
    unseen = np.flatnonzero(~on_robot & ~_in_second_mirror(reflected, wall, around))
    for sighting in around.cameras_first():
        if not len(unseen):
            break
        rays, surfaces_m, clearance = sighting.surfaces_near(reflected[unseen])
        seen = np.isfinite(clearance)
        found, rays, unseen = unseen[seen], rays[seen], unseen[~seen]
        originals[found], clearance_m[found] = surfaces_m[seen], clearance[seen]
        noise_m[found] = np.hypot(noise_m[found], sighting.noise_m[rays])
        if sighting.colours is not None:
            seen_colours[found] = sighting.colours[rays]
    for scan in around.now[1:]:
        # Space that a camera once saw free may hold a person now, whose legs the lidar finds.
        free = np.flatnonzero((clearance_m > 0) & np.isfinite(seen_colours[:, 0]))
        apart_m = np.linalg.norm(scan.surfaces_near(reflected[free])[1] - reflected[free], axis=1)
        clearance_m[free[apart_m < PERSON_RADIUS_M]] = 0
    # In ratios, with room for dim glass and a change of exposure. A lidar sees no colour: NaN passes.
    ratios = np.log((colours + 20) / (seen_colours + 20))
    differs = (np.ptp(ratios, axis=1) > 0.3) | (np.abs(ratios.mean(axis=1)) > 0.8)
    return Pairs(phantoms, normals, noise_m, originals, clearance_m, ~differs)


def _count_missing(wall: Wall, around: Surroundings) -> int:
    """Real surfaces that should show in the glass, where the sensor sees past them instead."""
    sources = (*around.now, *around.earlier)
    real = np.concatenate([source.points_m[source.landmarks] for source in sources])
    noise_m = np.concatenate([source.noise_m[source.landmarks] for source in sources])
    usable = (wall.height_above(real) > MIN_DEPTH_BEHIND_M) & ~_near_robot(real, around)
    real, noise_m = real[usable], noise_m[usable]
    virtual = wall.reflect(real)
    missing = 0
    for sighting in around.now:
        shown = wall.hides(sighting.origin_m, virtual, GLASS_SHARE)
        rays, range_m = sighting.rays_to(virtual[shown])
        tolerance_m = _tolerance_m(wall, virtual[shown], np.hypot(noise_m[shown], sighting.noise_m[rays]))
        beyond = sighting.nearest_m[rays] - range_m > 1.5 * tolerance_m
        if beyond.any():
            absent = real[shown][beyond]
            excused = _in_second_mirror(absent, wall, around) | _moved_away(absent, sources)
            missing += len(np.unique(rays[beyond][~excused]))
    return missing


def _moved_away(points_m: NDArray, sightings: tuple[Sighting, ...]) -> NDArray:
    """What one sighting saw and another sees through was a person, or a door."""
    gone = np.zeros(len(points_m), bool)
    for sighting in sightings:
        rays, range_m = sighting.rays_to(points_m)
        gone |= sighting.nearest_m[rays] - range_m > 0.2 + 3 * sighting.noise_m[rays]
    return gone


def _symmetry_plane(wall: Wall, pairs: Pairs) -> Wall:
    """Gauss-Newton on the plane's offset and two angles, with the fit so far as the prior."""
    usable = _close(wall, pairs, _tolerance_m(wall, pairs.phantoms_m, pairs.noise_m))
    if np.count_nonzero(usable) < MIN_EVIDENCE:
        return wall
    pairs = Pairs(*(field[usable] for field in vars(pairs).values()))
    prior = np.diag(np.array([wall.offset_sigma_m, wall.angle_sigma_rad, wall.angle_sigma_rad]) ** -2.0)

    def shifted(change: NDArray) -> Wall:
        normal = wall.normal + change[1:] @ wall.axes[:2]
        return replace(
            wall, centre_m=wall.centre_m + change[0] * wall.normal, normal=normal / np.linalg.norm(normal)
        )

    start = _residuals_m(wall, pairs)
    jacobian = np.column_stack(
        [(_residuals_m(shifted(step), pairs) - start) / 1e-4 for step in 1e-4 * np.eye(3)]
    )
    sigma_m = 0.015 + pairs.noise_m
    change = np.zeros(3)
    for slack in (4, 2, 1):
        robust = 1 / (1 + ((start + jacobian @ change) / (slack * sigma_m)) ** 2) ** 2
        weighted = jacobian.T * (robust / sigma_m**2 * min(1.0, 30 / len(start)))
        covariance = np.linalg.inv(weighted @ jacobian + prior)
        change = -covariance @ weighted @ start
    offset_sigma_m, *angle_sigmas = np.sqrt(np.diag(covariance)).tolist()
    return replace(
        shifted(change), offset_sigma_m=max(offset_sigma_m, 0.01), angle_sigma_rad=max(*angle_sigmas, 0.007)
    )


def _residuals_m(wall: Wall, pairs: Pairs) -> NDArray:
    return ((wall.reflect(pairs.originals_m) - pairs.phantoms_m) * pairs.normals).sum(axis=1)


def _close(wall: Wall, pairs: Pairs, tolerance_m: NDArray) -> NDArray:
    apart_m = np.linalg.norm(wall.reflect(pairs.originals_m) - pairs.phantoms_m, axis=1)
    return (apart_m < 0.1 + 2 * tolerance_m) & np.isfinite(pairs.normals[:, 0])


def _tolerance_m(wall: Wall, points_m: NDArray, noise_m: NDArray) -> NDArray:
    """A reflection moves twice as far as its mirror does."""
    lever_m = np.linalg.norm(points_m - wall.centre_m, axis=1)
    return 0.04 + 2 * np.sqrt(
        noise_m**2 + (2 * wall.offset_sigma_m) ** 2 + (lever_m * wall.angle_sigma_rad) ** 2
    )


def _near_robot(points_m: NDArray, around: Surroundings) -> NDArray:
    return np.hypot(*(points_m - around.now[0].origin_m)[:, :2].T) < ROBOT_RADIUS_M


def _in_second_mirror(points_m: NDArray, wall: Wall, around: Surroundings) -> NDArray:
    hidden = np.zeros(len(points_m), bool)
    for other in around.other_walls:
        hidden |= other.hides(wall.reflect(around.now[0].origin_m), points_m) & (
            other.height_above(wall.centre_m) > 0.1
        )
    return hidden
