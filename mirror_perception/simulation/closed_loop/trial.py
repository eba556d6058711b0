"""Every kind of episode in each room, and their sum."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, get_args

import cv2
import numpy as np
from numpy.typing import NDArray

from mirror_perception.files import write_image
from mirror_perception.replay.bag_writer import BagWriter
from mirror_perception.simulation.closed_loop.costmap import FREE, cells
from mirror_perception.simulation.closed_loop.course import Course
from mirror_perception.simulation.closed_loop.episode import Episode, Rig
from mirror_perception.simulation.closed_loop.navigator import Filter
from mirror_perception.simulation.recording import write_reading

FILTERS: tuple[Filter, ...] = get_args(Filter)
GREYS = np.array([[190] * 3, [255] * 3, [30] * 3], np.uint8)  # unknown, free, lethal
PHANTOM_RGB, MIRROR_RGB, TRACK_RGB = (255, 170, 170), (0, 170, 230), (230, 90, 0)
ZOOM, MARGIN_M = 3, 3.2


def try_room(rig: Rig, seed: int, folder: Path, bags: bool) -> dict[str, Any]:
    """Also draws the three final maps."""

    @contextmanager
    def episode(name: str, course: Course, mode: Filter) -> Iterator[Episode]:
        if bags:
            with BagWriter(folder / f"room_{seed:05}_{name}") as bag:
                yield Episode(rig, course, mode, partial(write_reading, bag))
        else:
            yield Episode(rig, course, mode)

    results: dict[str, Any] = {"seed": seed}
    mirror, doorway, maps = Course.through_mirror(seed), Course(seed, "doorway"), []
    for mode in FILTERS:
        with episode(mode, mirror, mode) as run:
            results[mode] = {"outcome": run.drive(mirror.goal_m), "phantom_m2": run.phantom_m2}
        maps.append(_draw(run, f"{mode}: {results[mode]['outcome'].replace('_', ' ')}"))
    write_image(folder / f"room_{seed:05}.png", np.hstack(maps))
    with episode("doorway", doorway, "full") as run:
        outcome = run.drive(doorway.goal_m)
    results["doorway"] = {"outcome": outcome, "seconds": run.elapsed_s, "false_walls": len(run.false_walls)}
    if mirror.feature == "lift_door":
        with episode("lift", mirror, "full") as run:
            results["lift_cleared_s"] = run.wait_for_lift()
    return results


def summarise(rooms: list[dict[str, Any]]) -> dict[str, Any]:
    phantom_m2 = {mode: sum(room[mode]["phantom_m2"] for room in rooms) for mode in FILTERS}
    false_walls, seconds = (sum(room["doorway"][key] for room in rooms) for key in ("false_walls", "seconds"))
    return {
        "rooms": len(rooms),
        **{name: dict(Counter(room[name]["outcome"] for room in rooms)) for name in (*FILTERS, "doorway")},
        "phantom_m2": {mode: round(area, 1) for mode, area in phantom_m2.items()},
        "phantom_reduction": 1 - phantom_m2["full"] / phantom_m2["none"] if phantom_m2["none"] else None,
        "false_walls_per_hour": 3600 * false_walls / seconds,
        "lift_cleared_s": [room["lift_cleared_s"] for room in rooms if "lift_cleared_s" in room],
    }


def _draw(run: Episode, title: str) -> NDArray:
    picture, course = GREYS[run.grid], run.course
    picture[(run.grid == FREE) & course.beyond_walls] = PHANTOM_RGB
    for box in course.mirrors:
        ends_m = np.array([[0, -1, 0, 1], [0, 1, 0, 1]]) @ box.world_from_unit.T
        cv2.polylines(picture, [cells(ends_m + box.world_from_unit[:, 0] * -20)], False, MIRROR_RGB)
    cv2.polylines(picture, [cells(np.array(run.track_m))], False, TRACK_RGB)
    cv2.drawMarker(picture, cells(course.goal_m).tolist(), TRACK_RGB, cv2.MARKER_TILTED_CROSS, 5)
    (left, bottom), (right, top) = cells(
        course.room.main_feature_m[:2] + MARGIN_M * np.array([[-1, -1], [1.3, 1]])
    )
    picture = picture[bottom:top, left:right][::-1].repeat(ZOOM, 0).repeat(ZOOM, 1)
    picture = np.pad(picture, ((30, 0), (4, 4), (0, 0)), constant_values=255)
    return cv2.putText(picture, title, (8, 21), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (0, 0, 0), 1, cv2.LINE_AA)
