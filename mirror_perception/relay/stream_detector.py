"""A detector for stamped frames, which notices when the stream breaks."""

from mirror_perception.detection.detector import Detection, Detector
from mirror_perception.geometry.frames import ColourFrame

MAX_GAP_S = 1.0


class StreamDetector:
    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        self._last: tuple[float, tuple[int, ...]] | None = None

    def __call__(self, colour: ColourFrame) -> Detection:
        stamp_s, shape = colour.header.stamp_s, colour.pixels.shape
        if self._last and (abs(stamp_s - self._last[0]) > MAX_GAP_S or shape != self._last[1]):
            self.detector.reset()
        self._last = stamp_s, shape
        return self.detector.detect(colour.pixels)
