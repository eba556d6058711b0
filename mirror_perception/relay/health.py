"""Counts, rates and named problems, so that a broken set-up never passes for "no mirrors"."""

import enum
import logging
import statistics
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from mirror_perception.errors import InputError

logger = logging.getLogger(__name__)

PROBLEM_LINGERS_S = 2.0
SILENT_AFTER_S = 1.0
RATE_WINDOW_S = 2.0
TIMINGS_KEPT = 2000


class Level(enum.IntEnum):
    """As in DiagnosticStatus."""

    OK = 0
    WARN = 1
    ERROR = 2


@dataclass(frozen=True)
class Problem:
    level: Level
    message: str
    at_s: float


class Health:
    """`clock` is steady time for the node, and the bag's time for a replay."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self.clock = clock
        self.started_s = clock()
        self.counts: Counter[str] = Counter()
        self.timings_ms: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=TIMINGS_KEPT))
        self._events_s: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=256))
        self._problems: dict[str, Problem] = {}
        self._lock = threading.Lock()

    def mark(self, event: str) -> None:
        with self._lock:
            self.counts[event] += 1
            self._events_s[event].append(self.clock())

    def report(self, key: str, message: str, level: Level = Level.WARN) -> None:
        with self._lock:
            self.counts[key] += 1
            self._problems[key] = Problem(level, message, self.clock())

    def problems(self) -> dict[str, Problem]:
        with self._lock:
            since_s = self.clock() - PROBLEM_LINGERS_S
            return {key: problem for key, problem in self._problems.items() if problem.at_s >= since_s}

    def is_live(self, event: str, within_s: float = SILENT_AFTER_S) -> bool:
        with self._lock:
            times = self._events_s[event]
            return bool(times) and self.clock() - times[-1] < within_s

    def rate_hz(self, event: str) -> float:
        with self._lock:
            since_s = self.clock() - RATE_WINDOW_S
            recent = [at_s for at_s in self._events_s[event] if at_s > since_s]
        return (len(recent) - 1) / (recent[-1] - recent[0]) if recent and recent[-1] > recent[0] else 0.0

    def record_ms(self, stage: str, milliseconds: float) -> None:
        with self._lock:
            self.timings_ms[stage].append(milliseconds)

    def recent_ms(self) -> dict[str, float]:
        with self._lock:
            return {stage: statistics.median(list(times)[-20:]) for stage, times in self.timings_ms.items()}

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        start_s = time.perf_counter()
        yield
        self.record_ms(stage, 1000 * (time.perf_counter() - start_s))

    @contextmanager
    def guard(self, topic: str) -> Iterator[None]:
        """One bad message, or one engine fault, must not stop the streams."""
        try:
            yield
        except InputError as error:
            self.mark("malformed")
            self.report(f"malformed_{topic}", f"dropped a message on {topic}: {error}")
        except OSError:
            raise
        except Exception as error:
            if "faults" not in self.problems():
                logger.exception("%s failed", topic)
            self.report("faults", f"{topic} failed: {error}", Level.ERROR)
