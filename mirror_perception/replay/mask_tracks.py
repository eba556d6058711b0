"""Masks that go with a bag's frames: the truth, or a stand-in for the network."""

from collections import deque
from pathlib import Path

from numpy.typing import NDArray

from mirror_perception.errors import InputError
from mirror_perception.files import list_images, read_mask
from mirror_perception.messages.colour import decode_colour
from mirror_perception.messages.fields import read_header
from mirror_perception.relay.topics import COMPRESSED_IMAGE, IMAGE
from mirror_perception.replay.bag_reader import Bag
from mirror_perception.replay.discovery import require_topic

WINDOW_NS = 2 * 10**9  # how long before or after its frame a mask may have been recorded
SAME_STAMP_NS = 10**6


class TopicMasks:
    def __init__(self, bag: Bag, topic: str) -> None:
        require_topic(bag, topic, (IMAGE, COMPRESSED_IMAGE))
        self._messages = ((record.logged_ns, bag.decode(record)) for record in bag.records([topic]))
        self._window: deque[tuple[int, object]] = deque()

    def find(self, index: int, stamp_ns: int, logged_ns: int) -> NDArray | None:
        window = self._window
        while window and window[0][0] < logged_ns - WINDOW_NS:
            window.popleft()
        while not window or window[-1][0] < logged_ns + WINDOW_NS:
            if (item := next(self._messages, None)) is None:
                break
            if item[0] >= logged_ns - WINDOW_NS:
                window.append(item)
        for _, message in window:
            if abs(read_header(message).stamp_ns - stamp_ns) <= SAME_STAMP_NS:
                values = decode_colour(message)[..., 0]
                return values > (127 if values.max() > 1 else 0)
        return None


class FolderMasks:
    """Named by frame index from 0, or by stamp in nanoseconds."""

    def __init__(self, folder: Path) -> None:
        self._paths = {int(path.stem): path for path in list_images(folder) if path.stem.isdecimal()}
        if not self._paths:
            raise InputError(f"{folder} holds no masks named by frame index, such as 0000.png")

    def find(self, index: int, stamp_ns: int, logged_ns: int) -> NDArray | None:
        path = self._paths.get(index) or self._paths.get(stamp_ns)
        return read_mask(path) if path else None


def open_masks(bag: Bag, topic_or_folder: str) -> TopicMasks | FolderMasks:
    if topic_or_folder not in bag.types and Path(topic_or_folder).is_dir():
        return FolderMasks(Path(topic_or_folder))
    return TopicMasks(bag, topic_or_folder)
