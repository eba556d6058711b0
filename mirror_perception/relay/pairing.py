"""The last few masks, depth frames and scans, and which of them belong together."""

from collections import deque
from collections.abc import Iterable
from typing import TypeVar

from mirror_perception.geometry.frames import ColourFrame, DepthFrame, Header, Scan
from mirror_perception.geometry.observation import Observation
from mirror_perception.geometry.poses import Poses
from mirror_perception.relay.health import Health

Stamped = TypeVar("Stamped", Observation, DepthFrame, Scan)

SAME_MOMENT_S = 0.005
MAX_SKEW_S = 0.2  # between a mask and the depth or scan that it corrects
MAX_UNTRACKED_SKEW_S = 0.05  # for geometry, when odometry cannot make up for the motion in between
FRESH_S = 0.5
KEPT_FRAMES = 8


class Recent:
    def __init__(self, poses: Poses, health: Health) -> None:
        self._poses, self._health = poses, health
        self.observations: deque[Observation] = deque(maxlen=KEPT_FRAMES)
        self.depths: deque[DepthFrame] = deque(maxlen=KEPT_FRAMES)
        self.scans: deque[Scan] = deque(maxlen=KEPT_FRAMES)

    def clear(self) -> None:
        for buffer in (self.observations, self.depths, self.scans):
            buffer.clear()

    def has_mask(self, header: Header) -> bool:
        """Whether a later mask could be no nearer."""
        return any(
            -SAME_MOMENT_S < seen.header.stamp_s - header.stamp_s < MAX_SKEW_S
            for seen in list(self.observations)
        )

    def mask_for(self, depth: DepthFrame) -> Observation | None:
        seen = nearest(self.observations, depth.header, MAX_SKEW_S)
        return seen if seen and self._registrable(seen.colour, depth) else None

    def depth_for(self, colour: ColourFrame, earlier: list[DepthFrame]) -> DepthFrame | None:
        health, tracked = self._health, self._poses.odom_from(colour.header) is not None
        depth = nearest(
            earlier + list(self.depths), colour.header, MAX_SKEW_S if tracked else MAX_UNTRACKED_SKEW_S
        )
        if depth is None and health.is_live("depth") and not health.is_live("paired"):
            health.report("unpaired", "no depth with a frame's stamp comes in time, so no walls are learned")
        elif depth:
            health.mark("paired")
        return depth if depth and self._registrable(colour, depth) else None

    def count_late(self, header: Header, by_s: float = 0.0) -> None:
        if self._poses.lags(header, by_s):
            self._health.report("late_transforms", f"TF lags the stamps of {header.frame}")

    def _registrable(self, colour: ColourFrame, depth: DepthFrame) -> bool:
        if colour.calibration and depth.calibration:
            if self._poses.camera_from(colour.header, depth.header, optical=True) is None:
                frames = f"{depth.header.frame} to {colour.header.frame}"
                self._health.report(
                    "no_depth_tf", f"no TF from {frames}; taking the lenses to be in one place"
                )
            return True
        if colour.is_aligned_with(depth):
            return True
        self._health.report(
            "unregistered_depth", "depth is not aligned with colour, and masking it needs both CameraInfos"
        )
        return False


def nearest(items: Iterable[Stamped], header: Header, within_s: float) -> Stamped | None:
    """The latest to arrive wins a tie."""
    best = min(list(items)[::-1], key=lambda item: abs(item.header.stamp_ns - header.stamp_ns), default=None)
    return best if best and abs(best.header.stamp_s - header.stamp_s) <= within_s else None
