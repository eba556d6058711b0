"""Lets the network work on the next frame while this one's geometry and outputs are done."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

from mirror_perception.replay.salvage import Record

FRAMES_AHEAD, MESSAGES_AHEAD = 2, 64


class Reading(NamedTuple):
    record: Record
    message: Any
    detected: Future | None = None


def detect_ahead(
    readings: Iterable[Reading], image_topic: str, detect: Callable[[Any], Any]
) -> Iterator[Reading]:
    """The same readings in the same order, each image with its detection under way."""
    waiting: deque[Reading] = deque()
    with ThreadPoolExecutor(1) as network:
        for reading in readings:
            is_image = reading.record.topic == image_topic
            waiting.append(
                reading._replace(detected=network.submit(detect, reading.message)) if is_image else reading
            )
            while len(waiting) > MESSAGES_AHEAD or sum(bool(x.detected) for x in waiting) > FRAMES_AHEAD:
                yield waiting.popleft()
        yield from waiting
