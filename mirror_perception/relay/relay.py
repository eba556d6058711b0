"""Routes input messages through the pipeline to a sink."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from mirror_perception.detection.detector import Detection
from mirror_perception.detection.overlay import overlay
from mirror_perception.errors import InputError
from mirror_perception.geometry.frames import ColourFrame, DepthFrame, Header, Scan
from mirror_perception.geometry.observation import Observation
from mirror_perception.messages import writing
from mirror_perception.messages.colour import decode_colour
from mirror_perception.messages.depth import decode_depth, depth_encoding
from mirror_perception.messages.fields import read_header
from mirror_perception.messages.sensors import read_scan, read_transforms
from mirror_perception.pipeline import MAX_MAPPING_LAG_S, Pipeline
from mirror_perception.relay.calibrations import Calibrations
from mirror_perception.relay.health import Health, Level
from mirror_perception.relay.topics import Sink
from mirror_perception.relay.waiting import Job, WaitingLine
from mirror_perception.relay.wall_outputs import NO_POINTS, WallOutputs

logger = logging.getLogger(__name__)
Stamped = TypeVar("Stamped", Observation, DepthFrame, Scan)

MASK_WAIT_S = 0.15
TRANSFORM_WAIT_S = 0.04
SAME_MOMENT_S = 0.005
MAX_SKEW_S = 0.2  # between a mask and the depth or scan that it corrects
MAX_UNTRACKED_SKEW_S = 0.05  # for geometry, when odometry cannot make up for the motion in between
TIME_JUMP_S = 1.0
FRESH_S = 0.5
KEPT_FRAMES = 8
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
        self._observations: deque[Observation] = deque(maxlen=KEPT_FRAMES)
        self.depths: deque[DepthFrame] = deque(maxlen=KEPT_FRAMES)
        self.scans: deque[Scan] = deque(maxlen=KEPT_FRAMES)
        self._lines = {
            topic: WaitingLine() for topic in ("mirror/scan", "mirror/depth_filled", "mirror/depth_filtered")
        }
        self.latest: dict[str, Header] = {}

    @property
    def next_deadline_s(self) -> float | None:
        return min((line.jobs[0].deadline_s for line in self._lines.values() if line.jobs), default=None)

    def receive(self, topic: str, message: Any) -> None:
        """Every input comes through here. An image is only noted: pass it on to `process_image`."""
        self.health.mark(topic)
        with self._guard(topic):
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
        self.release()

    def process_image(self, message: Any) -> Observation | None:
        with self._guard("image"):
            with self.health.timed("decode"):
                rgb = decode_colour(message)
            header = read_header(message)
            # A slow model outlasts the buffers.
            depths, scans = list(self.depths), list(self.scans)
            with self.health.timed("network"):
                detection = self._detect(ColourFrame(header, rgb))
            # Only now, since a frame's CameraInfo often arrives just after it.
            info, camera = self._calibrations.fitting("camera_info", rgb)
            colour = ColourFrame(header, rgb, camera)
            with self.health.timed("geometry"):
                scan = _nearest(scans + list(self.scans), header, MAX_SKEW_S)
                seen = self.pipeline.locate(
                    colour, detection, self._depth_for(colour, depths + list(self.depths)), scan
                )
            self._count_late(header, MAX_MAPPING_LAG_S)
            self._observations.append(seen)
            with self.health.timed("publish"):
                self._publish_masks(seen, info)
            self.health.mark("mask")
            return seen
        return None

    def release(self) -> None:
        """Send on what has waited long enough. Call it after each image, and at `next_deadline_s`."""
        for topic, line in self._lines.items():
            with self._guard(topic):
                line.release(self.health.clock())

    def publish_walls(self) -> None:
        with self._guard("walls"):
            self.pipeline.mirrors.refresh()
            fresh = list(self._observations)[-1:] if self.health.is_live("mask", FRESH_S) else []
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
        for buffer in (self._observations, self.depths, self.scans, self.latest):
            buffer.clear()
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
        self.depths.append(depth)
        send = partial(self._send_depth, depth, depth_encoding(message))
        has_pose, has_mask = partial(self._has_pose, header), partial(self._has_mask, header)
        self._hold("mirror/depth_filled", TRANSFORM_WAIT_S, has_pose, send)
        self._hold("mirror/depth_filtered", MASK_WAIT_S, lambda: has_mask() and has_pose(), send)

    def _add_scan(self, message: Any) -> None:
        scan = read_scan(message)
        self.scans.append(scan)
        self._hold(
            "mirror/scan",
            TRANSFORM_WAIT_S,
            partial(self._has_pose, scan.header),
            partial(self._send_scan, scan, message),
        )

    def _hold(
        self, topic: str, wait_s: float, ready: Callable[[], bool], send: Callable[[str], None]
    ) -> None:
        if self._sink.wanted(topic):
            self._lines[topic].jobs.append(Job(self.health.clock() + wait_s, ready, partial(send, topic)))

    def _has_pose(self, header: Header) -> bool:
        return not self.pipeline.poses.lags(header)

    def _has_mask(self, header: Header) -> bool:
        """Whether a later mask could be no nearer."""
        return any(
            -SAME_MOMENT_S < seen.header.stamp_s - header.stamp_s < MAX_SKEW_S
            for seen in list(self._observations)
        )

    def _depth_for(self, colour: ColourFrame, depths: list[DepthFrame]) -> DepthFrame | None:
        tracked = self.pipeline.poses.odom_from(colour.header) is not None
        depth = _nearest(depths, colour.header, MAX_SKEW_S if tracked else MAX_UNTRACKED_SKEW_S)
        if depth is None and self.health.is_live("depth") and not self.health.is_live("paired"):
            self.health.report(
                "unpaired", "no depth with a frame's stamp comes in time, so no walls are learned"
            )
        elif depth:
            self.health.mark("paired")
        return depth if depth and self._registrable(colour, depth) else None

    def _registrable(self, colour: ColourFrame, depth: DepthFrame) -> bool:
        if colour.calibration and depth.calibration:
            if self.pipeline.poses.camera_from(colour.header, depth.header, optical=True) is None:
                frames = f"{depth.header.frame} to {colour.header.frame}"
                self.health.report(
                    "no_depth_tf", f"no TF from {frames}; taking the lenses to be in one place"
                )
            return True
        if colour.is_aligned_with(depth):
            return True
        self.health.report(
            "unregistered_depth", "depth is not aligned with colour, and masking it needs both CameraInfos"
        )
        return False

    def _send_depth(self, depth: DepthFrame, encoding: str, topic: str) -> None:
        seen = _nearest(self._observations, depth.header, MAX_SKEW_S)
        if seen and not self._registrable(seen.colour, depth):
            seen = None
        filtering = topic == "mirror/depth_filtered"
        if filtering and seen is None:
            self.health.report("unmasked_depth", "depth went out with no mask near its stamp")
        self._count_late(depth.header)
        with self.health.timed("depth"):
            correction = self.pipeline.correct_depth(depth, seen)
            pixels = correction.filtered() if filtering else correction.filled()
        self._sink.publish(topic, writing.image(depth.header, pixels, encoding))

    def _send_scan(self, scan: Scan, message: Any, topic: str) -> None:
        self._count_late(scan.header)
        with self.health.timed("scan"):
            ranges_m = self.pipeline.correct_scan(scan, _nearest(self._observations, scan.header, FRESH_S))
        self._sink.publish(topic, writing.scan(message, ranges_m))

    def _count_late(self, header: Header, by_s: float = 0.0) -> None:
        if self.pipeline.poses.lags(header, by_s):
            self.health.report("late_transforms", f"TF lags the stamps of {header.frame}")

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

    @contextmanager
    def _guard(self, topic: str) -> Iterator[None]:
        """One bad message, or one engine fault, must not stop the streams."""
        try:
            yield
        except InputError as error:
            self.health.mark("malformed")
            self.health.report(f"malformed_{topic}", f"dropped a message on {topic}: {error}")
        except OSError:
            raise
        except Exception as error:
            if "faults" not in self.health.problems():
                logger.exception("%s failed", topic)
            self.health.report("faults", f"{topic} failed: {error}", Level.ERROR)


def _nearest(items: Iterable[Stamped], header: Header, within_s: float) -> Stamped | None:
    """The latest to arrive wins a tie."""
    nearest = min(
        list(items)[::-1], key=lambda item: abs(item.header.stamp_ns - header.stamp_ns), default=None
    )
    return nearest if nearest and abs(nearest.header.stamp_s - header.stamp_s) <= within_s else None
