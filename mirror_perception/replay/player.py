"""Feeds a bag to the relay on the bag's own clock, as the node's executor and worker would."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from mirror_perception.relay import wall_outputs
from mirror_perception.relay.relay import Relay

# Depth with a frame's stamp is recorded a moment after it; the live node is inferring meanwhile.
INFERENCE_S = 0.03
DIAGNOSTICS_PERIOD_S = 0.5
MAX_IDLE_S = 5.0  # a longer gap in the recording is skipped


@dataclass(frozen=True)
class Frame:
    index: int
    logged_ns: int
    arrived_s: float
    message: Any
    detected: Future | None


class Clock:
    """Seconds since the bag's first message."""

    def __init__(self) -> None:
        self.start_ns: int | None = None
        self.now_s = 0.0

    def __call__(self) -> float:
        return self.now_s

    @property
    def now_ns(self) -> int:
        return (self.start_ns or 0) + round(self.now_s * 1e9)


class Player:
    def __init__(
        self,
        relay: Relay,
        clock: Clock,
        process: Callable[[Frame], None],
        diagnose: Callable[[], None],
        realtime: bool,
    ) -> None:
        self._relay, self._clock, self._process, self._realtime = relay, clock, process, realtime
        self._frames: deque[Frame] = deque()
        self._count = 0
        self._periods_s = {relay.publish_walls: wall_outputs.PERIOD_S, diagnose: DIAGNOSTICS_PERIOD_S}
        self._ticks_s = dict(self._periods_s)
        self._working: Frame | None = None
        self._done_s = self._free_s = 0.0
        self._duration_s = INFERENCE_S

    def feed(self, role: str, message: Any, logged_ns: int, detected: Future | None) -> None:
        if self._clock.start_ns is None:
            self._clock.start_ns = logged_ns
        self._advance((logged_ns - self._clock.start_ns) / 1e9)
        self._relay.receive(role, message)
        if role == "image":
            if self._realtime and self._frames:
                self._frames.clear()
                self._relay.health.mark("dropped")
            self._frames.append(Frame(self._count, logged_ns, self._clock.now_s, message, detected))
            self._count += 1

    def finish(self) -> None:
        while self._frames or self._working or self._relay.corrected.next_deadline_s is not None:
            self._advance(self._clock.now_s + INFERENCE_S)
        for tick in self._ticks_s:
            tick()

    def _advance(self, until_s: float) -> None:
        clock, last_s = self._clock, self._clock.now_s + MAX_IDLE_S
        while True:
            at_s, action = min(self._events(), key=lambda event: event[0])
            if at_s > min(until_s, last_s):
                break
            clock.now_s = max(clock.now_s, at_s)
            action()
        clock.now_s = max(clock.now_s, until_s)

    def _events(self) -> list[tuple[float, Callable[[], None]]]:
        events: list[tuple[float, Callable[[], None]]] = []
        if self._working:
            events.append((self._done_s, self._end_frame))
        elif self._frames:
            events.append((max(self._frames[0].arrived_s, self._free_s), self._begin_frame))
        if (deadline_s := self._relay.corrected.next_deadline_s) is not None:
            events.append((deadline_s, self._relay.corrected.release))
        tick = min(self._ticks_s, key=self._ticks_s.__getitem__)
        return [*events, (self._ticks_s[tick], lambda: self._tick(tick))]

    def _tick(self, tick: Callable[[], None]) -> None:
        self._ticks_s[tick] = self._clock.now_s + self._periods_s[tick]
        tick()

    def _begin_frame(self) -> None:
        self._working = self._frames.popleft()
        if self._realtime:
            rate_hz = self._relay.pipeline.settings.max_rate_hz
            self._done_s = self._clock.now_s + self._duration_s
            self._free_s = self._clock.now_s + (1 / rate_hz if rate_hz else 0)
        else:
            self._done_s = self._working.arrived_s + INFERENCE_S

    def _end_frame(self) -> None:
        assert self._working
        started_s = time.perf_counter()
        self._process(self._working)
        self._working, self._duration_s = None, time.perf_counter() - started_s
        self._relay.corrected.release()
