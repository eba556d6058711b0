"""Routes input messages through the pipeline to a sink."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from numpy.typing import NDArray

from mirror_perception.detection.detector import Detection
from mirror_perception.detection.overlay import overlay
from mirror_perception.geometry.frames import ColourFrame, DepthFrame, Header
from mirror_perception.geometry.observation import Observation
from mirror_perception.messages import writing
from mirror_perception.messages.colour import decode_colour
from mirror_perception.messages.depth import decode_depth, depth_encoding
from mirror_perception.messages.fields import read_header
from mirror_perception.messages.sensors import read_scan, read_transforms
from mirror_perception.pipeline import MAX_MAPPING_LAG_S, Pipeline
from mirror_perception.relay.calibrations import Calibrations
from mirror_perception.relay.corrected_outputs import CorrectedOutputs
from mirror_perception.relay.health import Health, Level
from mirror_perception.relay.pairing import FRESH_S, MAX_SKEW_S, Recent, nearest
from mirror_perception.relay.topics import Sink
from mirror_perception.relay.wall_outputs import NO_POINTS, WallOutputs

TIME_JUMP_S = 1.0
DARKEST_USABLE = 12


class Relay:
    """`process_image` may run on a thread of its own; everything else shares one."""

    def __init__(
        self, pipeline: Pipeline, detect: Callable[[ColourFrame], Detection], sink: Sink, health: Health
    ) -> None:
        self.pipeline, self.health = pipeline, health
        self._detect, self._sink = detect, sink
        self._calibrations = Calibrations(health)
        self._walls = WallOutputs(pipeline, sink)
        self.recent = Recent(pipeline.poses, health)
        self.corrected = CorrectedOutputs(pipeline, self.recent, sink, health)
        self.latest: dict[str, Header] = {}

    def receive(self, topic: str, message: Any) -> None:
        """Every input comes through here. An image is only noted: pass it on to `process_image`."""
        self.health.mark(topic)
        with self.health.guard(topic):
            if topic.startswith("/tf"):
                self._add_transforms(message, static=topic == "/tf_static")
            elif topic.endswith("camera_info"):
                self._calibrations.add(topic, message)
            else:
                self._note_stamp(topic, read_header(message))
                if topic == "depth":
                    self._add_depth(message)
                elif topic == "scan":
                    self._add_scan(message)
        self.corrected.release()

    def detect(self, message: Any) -> tuple[NDArray, Detection]:
        with self.health.timed("decode"):
            rgb = decode_colour(message)
        with self.health.timed("network"):
            return rgb, self._detect(ColourFrame(read_header(message), rgb))

    def process_image(self, message: Any, detected: Future | None = None) -> Observation | None:
        """`detected` is a call of `detect` that was begun earlier."""
        with self.health.guard("image"):
            # A slow model outlasts the buffers.
            depths, scans = list(self.recent.depths), list(self.recent.scans)
            rgb, detection = detected.result() if detected else self.detect(message)
            header = read_header(message)
            # Only now, since a frame's CameraInfo often arrives just after it.
            info, camera = self._calibrations.fitting("camera_info", rgb)
            colour = ColourFrame(header, rgb, camera)
            with self.health.timed("geometry"):
                scan = nearest(scans + list(self.recent.scans), header, MAX_SKEW_S)
                seen = self.pipeline.locate(colour, detection, self.recent.depth_for(colour, depths), scan)
            self.recent.count_late(header, MAX_MAPPING_LAG_S)
            self.recent.observations.append(seen.without_colours())
            with self.health.timed("publish"):
                self._publish_masks(seen, info)
            self.health.mark("mask")
            return seen
        return None

    def publish_walls(self) -> None:
        with self.health.guard("walls"):
            self.pipeline.mirrors.refresh()
            fresh = list(self.recent.observations)[-1:] if self.health.is_live("mask", FRESH_S) else []
            sensors = [self.latest[topic] for topic in ("image", "scan") if topic in self.latest]
            self._walls.publish(sensors, next(iter(fresh), None))

    def _note_stamp(self, topic: str, header: Header) -> None:
        if topic in self.latest:
            self._check_time(self.latest[topic].stamp_s, header.stamp_s)
        self.latest[topic] = header

    def _check_time(self, before_s: float, now_s: float) -> None:
        if now_s < before_s - TIME_JUMP_S:
            self._reset(f"time jumped back {before_s - now_s:.0f} s")

    def _reset(self, reason: str) -> None:
        self.health.report("resets", f"{reason}, so buffers and learned mirrors were reset")
        self.recent.clear()
        self.latest.clear()
        self.pipeline.poses.tree.forget_motion()
        self.pipeline.mirrors.forget()

    def _add_transforms(self, message: Any, static: bool) -> None:
        poses = self.pipeline.poses
        for parent, child, stamp_s, pose in read_transforms(message):
            # Only the robot's own link: a tracked person or a marker may well jump, or come late.
            frames = (poses.base_frame, *(header.frame for header in self.latest.values()))
            is_odometry = parent == poses.odom_frame and any(
                poses.tree.carries(child, frame) for frame in frames
            )
            if is_odometry and not static and (newest := poses.tree.newest(child)):
                self._check_time(newest[0], stamp_s)
                if poses.is_jump(child, stamp_s, pose):
                    self._reset("odometry jumped")
            poses.tree.add(parent, child, stamp_s, pose, static)

    def _add_depth(self, message: Any) -> None:
        header, pixels = read_header(message), decode_depth(message)
        depth = DepthFrame(header, pixels, self._calibrations.for_depth(header, pixels))
        self.recent.depths.append(depth)
        self.corrected.add_depth(depth, depth_encoding(message))

    def _add_scan(self, message: Any) -> None:
        scan = read_scan(message)
        self.recent.scans.append(scan)
        self.corrected.add_scan(scan, message)

    def _publish_masks(self, seen: Observation, info: Any) -> None:
        header, rgb, detection = seen.header, seen.colour.pixels, seen.detection
        messages = {
            "mirror_mask": lambda: writing.image(header, detection.mask, "mono8"),
            "mirror_mask/camera_info": lambda: writing.camera_info(header, detection.size, info),
            "mirror_mask/confidence": lambda: writing.image(header, detection.confidence, "mono8"),
            "mirror_mask/overlay": lambda: writing.image(header, overlay(rgb, detection.mask), "rgb8"),
        }
        if any(not (found.outline or found.surround_m) and found.region.mean() > 0.1 for found in seen.kept):
            self.health.report("unknown_plane", "a mirror has no depth around it, so its plane is unknown")
        if rgb[::16, ::16].mean() >= DARKEST_USABLE:
            messages["mirror/heartbeat"] = lambda: writing.cloud(header, NO_POINTS)
        else:
            self.health.report("dark_frames", "the image is too dark to find mirrors in", Level.ERROR)
        for topic, make in messages.items():
            if self._sink.wanted(topic):
                self._sink.publish(topic, make())
