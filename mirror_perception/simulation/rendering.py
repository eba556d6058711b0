"""What a robot's camera sees in a room: colour from Mitsuba, with exact depth and masks."""

from dataclasses import dataclass
from typing import Any

import cv2
import drjit
import mitsuba as mi
import numpy as np
from numpy.typing import NDArray

from mirror_perception.geometry.camera import Camera
from mirror_perception.simulation.boxes import Box, Material
from mirror_perception.simulation.rooms import Room, robot_boxes
from mirror_perception.simulation.sensors import look

mi.set_variant("scalar_rgb")
drjit.set_thread_count(max(2, drjit.thread_count()))  # with one, Mitsuba 3.10 never finishes a picture


@dataclass(frozen=True)
class View:
    rgb: NDArray
    depth_m: NDArray  # as a sensor reports it: through the mirror
    mask: NDArray


def render(room: Room, camera: Camera, world_from_camera: NDArray, robot: Material, samples: int = 8) -> View:
    position, forward = world_from_camera[:3, 3], world_from_camera[:3, 2]
    boxes = room.boxes + robot_boxes(position, np.arctan2(forward[1], forward[0]), robot)
    scene: dict[str, Any] = {
        "type": "scene",
        "integrator": {"type": "path", "max_depth": 5, "rr_depth": 4},
        "sensor": _sensor(camera, world_from_camera),
    }
    for index, box in enumerate(boxes):
        scene |= _shapes(box, f"box{index}")
    scene |= {f"lamp{index}": _lamp(lamp_m) for index, lamp_m in enumerate(room.lamps_m)}
    radiance = np.array(mi.render(mi.load_dict(scene), spp=samples))
    return View(_develop(radiance), *look(boxes, camera, world_from_camera))


def _develop(radiance: NDArray) -> NDArray:
    """Auto-exposure, a soft shoulder and noise reduction, as in a camera."""
    exposed = 1 - np.exp(-radiance * 0.42 / max(float(np.median(radiance)), 1e-4))
    rgb = (255 * exposed ** (1 / 2.0)).astype(np.uint8)
    return cv2.bilateralFilter(cv2.medianBlur(rgb, 3), 7, 35, 3)


def _sensor(camera: Camera, world_from_camera: NDArray) -> dict[str, Any]:
    return {
        "type": "perspective",
        "fov": float(np.degrees(2 * np.arctan(camera.width / 2 / camera.fx))),
        # Mitsuba's camera has x left and y up.
        "to_world": mi.ScalarTransform4f(world_from_camera @ np.diag([-1, -1, 1, 1])),
        "sampler": {"type": "multijitter"},
        "film": {"type": "hdrfilm", "width": camera.width, "height": camera.height},
    }


def _lamp(position_m: NDArray) -> dict[str, Any]:
    return {"type": "point", "position": position_m.tolist(), "intensity": _rgb(np.full(3, 4.0))}


def _shapes(box: Box, name: str) -> dict[str, Any]:
    material = box.material
    colour = _rgb(np.minimum(material.colour, 0.95), material.repeats)
    if material.mirror:
        bsdf = {"type": "conductor", "specular_reflectance": colour}
    elif material.glossy:
        bsdf = {"type": "plastic", "diffuse_reflectance": colour}
    else:
        bsdf = {"type": "diffuse", "reflectance": colour}
    to_world = mi.ScalarTransform4f(box.world_from_unit)
    if box.rounded:  # a sphere cannot be stretched, but an instance of one can
        return {
            f"{name}_ball": {"type": "shapegroup", "ball": {"type": "sphere", "bsdf": bsdf}},
            name: {"type": "instance", "to_world": to_world, "group": {"type": "ref", "id": f"{name}_ball"}},
        }
    return {name: {"type": "cube", "to_world": to_world, "bsdf": bsdf, **_glow(material)}}


def _glow(material: Material) -> dict[str, Any]:
    if not material.glow:
        return {}
    return {"emitter": {"type": "area", "radiance": _rgb(material.colour * material.glow)}}


def _rgb(colour: NDArray, repeats: tuple[float, float] = (1, 1)) -> dict[str, Any]:
    if colour.ndim == 1:
        return {"type": "rgb", "value": colour.tolist()}
    return {
        "type": "bitmap",
        "bitmap": mi.Bitmap(colour.astype(np.float32)),
        "raw": True,
        "to_uv": mi.ScalarTransform3f().scale(list(repeats)),
    }
