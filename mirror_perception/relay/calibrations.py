"""Pairs images with their CameraInfo, and never with one that does not fit."""

from typing import Any

from numpy.typing import NDArray

from mirror_perception.errors import InputError
from mirror_perception.geometry.camera import Camera
from mirror_perception.geometry.frames import Header
from mirror_perception.messages.fields import read_header
from mirror_perception.messages.sensors import read_camera
from mirror_perception.relay.health import Health


class Calibrations:
    def __init__(self, health: Health) -> None:
        self._health = health
        self._latest: dict[str, tuple[Any, Camera | str]] = {}  # or why it is unusable

    def add(self, topic: str, info: Any) -> None:
        try:
            self._latest[topic] = info, read_camera(info)
        except InputError as error:
            self._latest[topic] = info, str(error)

    def fitting(self, topic: str, pixels: NDArray) -> tuple[Any, Camera] | tuple[None, None]:
        info, camera = self._latest.get(topic, (None, "none has arrived, so no walls can be placed"))
        height, width = pixels.shape[:2]
        if isinstance(camera, Camera):
            if camera.shape == (height, width):
                return info, camera
            camera = f"it describes {camera.width}x{camera.height}, but the image is {width}x{height}"
        self._health.report(f"unusable_{topic}", f"{topic}: {camera}")
        return None, None

    def for_depth(self, header: Header, pixels: NDArray) -> Camera | None:
        """Depth in the colour camera's frame needs no CameraInfo of its own."""
        info, colour = self._latest.get("camera_info", (None, None))
        if "depth_camera_info" not in self._latest and isinstance(colour, Camera):
            scaled = colour.resized(*pixels.shape[::-1])
            if read_header(info).frame == header.frame and scaled.has_proportions_of(colour):
                return scaled
        return self.fitting("depth_camera_info", pixels)[1]
