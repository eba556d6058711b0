"""Seeded, furnished rooms with mirrors and the things that look like them."""

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from mirror_perception.simulation import materials
from mirror_perception.simulation.boxes import Box, Material, yaw_pose

WALL_THICKNESS_M = 0.12
FEATURES = ("floor_mirror", "wall_mirror", "doorway", "door", "window", "picture", "shelves", "bare")


@dataclass(frozen=True)
class Kind:
    smallest_m: tuple[float, float, float]
    largest_m: tuple[float, float, float]
    mirror: str  # the feature that a robot could drive into
    shares: dict[str, float]  # of the features along the walls


KINDS = {
    "flat": Kind(
        (3, 1.8, 2.4),
        (6.5, 6.5, 3),
        "floor_mirror",
        dict(zip(FEATURES, (0.1, 0.07, 0.17, 0.1, 0.12, 0.18, 0.14, 0.12), strict=True)),
    ),
    "gym": Kind(
        (6, 5, 2.8),
        (10, 9, 3.6),
        "mirror_wall",
        {"mirror_wall": 0.15, "rack": 0.35, "window": 0.2, "doorway": 0.1, "picture": 0.1, "door": 0.1},
    ),
    "corridor": Kind(
        (6, 1.9, 2.4),
        (10, 2.6, 2.9),
        "floor_mirror",
        {"door": 0.45, "doorway": 0.2, "window": 0.15, "picture": 0.1, "floor_mirror": 0.1},
    ),
    "lift": Kind(
        (3, 2.4, 2.4),
        (5.5, 4.5, 2.9),
        "lift_door",
        {"lift_door": 0.1, "open_lift": 0.15, "door": 0.25, "doorway": 0.15, "picture": 0.2, "bare": 0.15},
    ),
}


@dataclass
class Room:
    """The floor spans 0..size_m in x and y. `main_feature_m` is on the wall at x = 0."""

    size_m: NDArray
    main_feature_m: NDArray
    boxes: list[Box] = field(default_factory=list)
    lamps_m: list[NDArray] = field(default_factory=list)


@dataclass
class Bay:
    """One stretch of wall. Its x axis points into the room and y runs along it, 0 in the middle."""

    room: Room
    rng: Generator
    origin_m: NDArray
    yaw_rad: float
    width_m: float
    wall: Material
    trim: Material

    def put(self, low: ArrayLike, high: ArrayLike, material: Material, rounded: bool = False) -> None:
        centre = self.to_world(np.add(low, high) / 2)
        self.room.boxes.append(Box(centre, np.subtract(high, low), material, self.yaw_rad, rounded))

    def to_world(self, point_m: ArrayLike) -> NDArray:
        return (yaw_pose(self.origin_m, self.yaw_rad) @ np.append(point_m, 1))[:3]

    def solid(self, left: float, right: float, bottom: float = 0.0) -> None:
        self.put((-WALL_THICKNESS_M, left, bottom), (0, right, self.room.size_m[2]), self.wall)
        if bottom == 0:
            self.put((0, left, 0), (0.012, right, 0.09), self.trim)

    def panel(self, half: float, bottom: float, top: float, face: Material, framed: bool) -> None:
        half = min(half, self.width_m / 2 - 0.03)
        if framed:
            rim = self.rng.uniform(0.015, 0.09)
            frame = materials.furniture(self.rng)
            self.put((0, -half - rim, bottom - rim), (0.02, half + rim, top + rim), frame)
        self.put((0.02, -half, bottom), (0.024, half, top), face)

    def floor_mirror(self) -> None:
        rng = self.rng
        half = self.width_m / 2 if rng.random() < 0.4 else rng.uniform(0.2, 0.8)
        bottom, top = rng.uniform(0.02, 0.25), rng.uniform(1.6, 2.3)
        self.panel(half, bottom, top, materials.silver(rng), framed=rng.random() < 0.6)

    def wardrobe(self) -> None:
        """Its whole front is glass, and stands well before the wall."""
        rng = self.rng
        half, depth = min(rng.uniform(0.3, 0.8), self.width_m / 2 - 0.1), rng.uniform(0.12, 0.62)
        plinth, top = rng.uniform([0.02, 1.8], [0.15, 2.3])
        self.put((0, -half, 0), (depth, half, top), materials.furniture(rng))
        self.put((depth, -half, plinth), (depth + 0.004, half, top), materials.silver(rng))

    def alcove(self) -> None:
        """Glass at the back of a recess, as most lift doors are."""
        rng = self.rng
        half, depth = min(rng.uniform(0.4, 0.7), self.width_m / 2 - 0.1), rng.uniform(0.12, 0.4)
        self._surround(half)
        self.put((-depth, -half, 2.05), (-WALL_THICKNESS_M, half, 2.07), self.wall)
        for side in (-half - 0.02, half):
            self.put((-depth, side, 0), (-WALL_THICKNESS_M, side + 0.02, 2.05), self.wall)
        self.put((-depth - 0.004, -half, 0.005), (-depth, half, 2.05), materials.silver(rng))

    def mirror_wall(self) -> None:
        bottom, top = self.rng.uniform([0.02, 2], [0.3, 2.6])
        half = self.width_m / 2 - 0.004
        self.put((0.012, -half, bottom), (0.018, half, top), materials.silver(self.rng))

    def lift_door(self) -> None:
        """An open lift, then two mirrored leaves: the same seed gives the same cab open and shut."""
        half = self.open_lift()
        silver = Material(np.array([0.78, 0.8, 0.8]), mirror=True)
        for left, right in ((-half, -0.003), (0.003, half)):
            self.put((-0.03, left, 0.005), (-0.02, right, 2.05), silver)

    def open_lift(self) -> float:
        half = min(self.rng.uniform(0.45, 0.65), self.width_m / 2 - 0.1)
        steel = Material(materials.colour(self.rng, 0.15, 0.4), glossy=True)
        self._opening(half, self.rng.uniform(1.5, 2.2), steel, steel, "picture")
        self.put((0, half + 0.1, 1), (0.02, half + 0.17, 1.2), steel)
        return half

    def rack(self) -> None:
        rng, half = self.rng, self.rng.uniform(0.35, 0.6)
        iron, top = Material(materials.colour(rng, 0.8, 0.05) * 0.4, glossy=True), rng.uniform(1, 2.2)
        for side in (-half, half):
            self.put((0.3, side - 0.03, 0), (0.36, side + 0.03, top), iron)
        for level in np.arange(0.4, top, 0.55):
            self.put((0.31, -half, level), (0.35, half, level + 0.04), iron)
            for y, radius in rng.uniform([-half, 0.07], [half, 0.22], (3, 2)):
                low, high = (
                    (0.33 - radius, y - 0.04, level - radius),
                    (0.33 + radius, y + 0.04, level + radius),
                )
                self.put(low, high, Material(materials.colour(rng, 1, 0.05) * 0.3), rounded=True)

    def wall_mirror(self) -> None:
        self._hang(materials.silver(self.rng))

    def picture(self) -> None:
        rng = self.rng
        screen = Material(np.full(3, 0.01), glossy=True)
        self._hang(screen if rng.random() < 0.25 else materials.artwork(rng))

    def _hang(self, face: Material) -> None:
        rng = self.rng
        bottom = rng.uniform(0.85, 1.2)
        self.panel(rng.uniform(0.2, 0.8), bottom, bottom + rng.uniform(0.5, 1.1), face, rng.random() < 0.7)
        if rng.random() < 0.6:
            self.cabinet(0.02, 0.0)

    def window(self) -> None:
        bottom, half = float(self.rng.choice([0.15, 0.8, 1.0])), self.rng.uniform(0.35, 0.7)
        self.panel(half, bottom, 2.1, materials.daylight(self.rng), framed=True)
        self.put((0.02, -0.02, bottom), (0.04, 0.02, 2.1), self.trim)

    def door(self) -> None:
        self.panel(0.42, 0.01, 2.03, materials.furniture(self.rng), framed=True)
        self.put((0.03, 0.3, 0.98), (0.09, 0.36, 1.04), materials.fabric(self.rng), rounded=True)

    def shelves(self) -> None:
        rng, half = self.rng, self.rng.uniform(0.3, 0.55)
        timber, levels = materials.furniture(rng), np.arange(0.08, rng.uniform(1, 2.1), 0.42)
        for side in (-half, half):
            self.put((0, side - 0.015, 0), (0.32, side + 0.015, levels[-1]), timber)
        for level in levels:
            self.put((0, -half, level - 0.03), (0.32, half, level), timber)
            self.ornaments(0.16, -half + 0.1, half - 0.1, level)

    def bare(self) -> None:
        rng = self.rng
        if rng.random() < 0.5:
            cloth, half = materials.fabric(rng), min(0.9, self.width_m / 2)
            self.put((0.03, -half, 0.08), (0.8, half, 0.42), cloth)
            self.put((0.03, -half, 0.42), (0.25, half, 0.85), cloth)
            self.put((0.2, -half, 0.4), (0.4, -half + 0.45, 0.8), materials.fabric(rng), True)
        else:
            self.put((0.2, -0.14, 0), (0.48, 0.14, 0.35), materials.paint(rng))
            leaves = Material(np.array([0.04, 0.16, 0.03]) * rng.uniform(0.5, 1.5))
            for centre in rng.uniform([0.2, -0.2, 0.5], [0.5, 0.2, 1.3], (7, 3)):
                radius = rng.uniform(0.03, 0.2, 3)
                self.put(centre - radius, centre + radius, leaves, rounded=True)

    def cabinet(self, back: float, middle: float) -> None:
        rng = self.rng
        half, height = rng.uniform(0.25, 0.6), rng.uniform(0.45, 0.82)
        body = materials.furniture(rng)
        self.put((back, middle - half, 0), (back + 0.4, middle + half, height), body)
        for level in np.arange(0.08, height - 0.2, 0.23):
            low = (back + 0.4, middle - half + 0.03, level)
            self.put(low, (back + 0.42, middle + half - 0.03, level + 0.2), body)
        self.ornaments(back + 0.2, middle - half + 0.1, middle + half - 0.1, height)

    def ornaments(self, x: float, left: float, right: float, level: float) -> None:
        rng = self.rng
        for y in rng.uniform(left, right, rng.integers(0, 4)):
            half, height = rng.uniform(0.02, 0.09), rng.uniform(0.1, 0.33)
            glaze = Material(materials.colour(rng, 1.0))
            low, high = (x - 0.07, y - half, level), (x + 0.07, y + half, level + height)
            self.put(low, high, glaze, rounded=rng.random() < 0.4)

    def doorway(self) -> None:
        rng = self.rng
        half, depth = min(rng.uniform(0.38, 0.8), self.width_m / 2 - 0.1), rng.uniform(1.5, 4)
        trim = self.trim if rng.random() < 0.75 else None
        wall = self.wall if rng.random() < 0.5 else materials.paint(rng)
        self._opening(half, depth, trim, wall, rng.choice(FEATURES[3:]))

    def _surround(self, half: float) -> None:
        self.solid(-self.width_m / 2, -half)
        self.solid(half, self.width_m / 2)
        self.solid(-half, half, bottom=2.05)

    def _opening(
        self, half: float, depth: float, trim: Material | None, wall: Material, feature: str
    ) -> None:
        bay = self.width_m / 2
        self._surround(half)
        if trim:
            for side in (-half - 0.03, half + 0.03):
                self.put((-0.14, side - 0.04, 0), (0.02, side + 0.04, 2.04), trim)
            self.put((-0.14, -half - 0.07, 2.04), (0.02, half + 0.07, 2.12), trim)
        for side in (-bay, bay - 0.02):
            self.put((-depth, side, 0), (-WALL_THICKNESS_M, side + 0.02, self.room.size_m[2]), wall)
        far = Bay(self.room, self.rng, self.to_world((-depth, 0, 0)), self.yaw_rad, 2 * bay, wall, self.trim)
        far.build(feature)
        self.room.lamps_m.append(self.to_world((-depth / 2, 0, 2.0)))

    def build(self, feature: str) -> None:
        if feature not in ("doorway", "open_lift", "lift_door", "alcove"):
            self.solid(-self.width_m / 2, self.width_m / 2)
        getattr(self, feature)()


def random_room(rng: Generator, main_feature: str, neighbour: str | None = None, kind: str = "flat") -> Room:
    """A room of one of KINDS, with `main_feature` on the wall at x = 0."""
    size, shares = rng.uniform(KINDS[kind].smallest_m, KINDS[kind].largest_m), KINDS[kind].shares
    room = Room(size, np.zeros(3))
    floor = (materials.wood(rng, 10), materials.tiles(rng, 10), materials.fabric(rng))[rng.integers(3)]
    for height, surface in ((-0.05, floor), (size[2] + 0.05, Material(np.full(3, 0.8)))):
        room.boxes.append(Box(np.array([3, 3, height]), np.array([16, 16, 0.1]), surface))
    room.lamps_m += list(size * rng.uniform([0.2, 0.2, 0.65], [0.8, 0.8, 0.8], (2, 3)))
    usual = materials.paint(rng) if rng.random() < 0.8 else materials.tiles(rng, 2)
    trim = Material(np.full(3, 0.8)) if rng.random() < 0.6 else materials.wood(rng)
    for side in range(4):
        yaw, length = side * np.pi / 2, size[1 - side % 2]
        wall = usual if rng.random() < 0.85 else materials.paint(rng)
        world_from_wall = yaw_pose(size * [0.5, 0.5, 0], yaw)
        bays = max(1, int(length / rng.uniform(1.3, 2.4)))
        for index in range(bays):
            along = ((index + 0.5) / bays - 0.5) * length
            origin = (world_from_wall @ [-size[side % 2] / 2, along, 0, 1])[:3]
            feature = str(rng.choice(list(shares), p=list(shares.values())))
            if (side, index) == (0, bays // 2):
                feature, room.main_feature_m = main_feature, origin
            elif neighbour and (side, index) == (0, bays // 2 - 1):
                feature = neighbour
            elif side == 0 and main_feature == "mirror_wall":
                feature = main_feature
            Bay(room, rng, origin, yaw, length / bays, wall, trim).build(feature)
    return room


def robot_boxes(camera_m: NDArray, yaw_rad: float, shell: Material) -> list[Box]:
    """A base, a mast and a camera housing, all just behind the lens so that only mirrors see them."""
    dark, height = Material(np.full(3, 0.02)), camera_m[2]
    world_from_base = yaw_pose(camera_m * [1, 1, 0], yaw_rad)
    parts = (
        ((-0.22, 0, 0.13, 1), (0.38, 0.36, 0.2), shell),
        ((-0.08, 0, height / 2, 1), (0.04, 0.04, height), dark),
        ((-0.05, 0, height, 1), (0.05, 0.14, 0.05), dark),
    )
    return [
        Box((world_from_base @ centre)[:3], np.array(size), material, yaw_rad)
        for centre, size, material in parts
    ]
