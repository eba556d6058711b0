"""The node's threads: one that always takes the newest frame, and one that takes every job."""

import queue
import threading
import time
from collections.abc import Callable
from typing import Any

MAX_BACKLOG = 16


class NewestFrameWorker:
    def __init__(self, process: Callable[[Any, float], None], max_rate_hz: Callable[[], float]) -> None:
        self._process, self._max_rate_hz = process, max_rate_hz
        self._changed = threading.Condition()
        self._waiting: tuple[Any, float] | None = None
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name="mirror_worker", daemon=True)
        self._thread.start()

    def offer(self, frame: Any) -> bool:
        """Returns whether it displaced a frame that was still waiting."""
        with self._changed:
            displaced, self._waiting = self._waiting is not None, (frame, time.monotonic())
            self._changed.notify()
        return displaced

    def stop(self, timeout_s: float | None = None) -> bool:
        """Returns whether the thread has ended."""
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join(timeout_s)
        return not self._thread.is_alive()

    def _run(self) -> None:
        due_s = 0.0
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._stopping, min(due_s - time.monotonic(), 1.0))
                if time.monotonic() < due_s and not self._stopping:
                    rate_hz = self._max_rate_hz()  # it may have been raised meanwhile
                    due_s = min(due_s, time.monotonic() + 1 / rate_hz) if rate_hz else 0.0
                    continue
                self._changed.wait_for(lambda: self._stopping or self._waiting)
                if self._stopping or self._waiting is None:
                    return
                taken, self._waiting = self._waiting, None
            period_s = 1 / rate_hz if (rate_hz := self._max_rate_hz()) else 0.0
            # Counted from the last due time, so that waiting for a frame does not lower the rate.
            due_s = max(due_s + period_s, time.monotonic() + period_s / 2)
            self._process(*taken)


class InOrderWorker:
    """Drops nothing: once it is behind, `submit` waits."""

    def __init__(self) -> None:
        self._jobs: queue.Queue[Callable[[], None] | None] = queue.Queue(MAX_BACKLOG)
        self._thread = threading.Thread(target=self._run, name="mirror_depth", daemon=True)
        self._thread.start()

    def submit(self, job: Callable[[], None]) -> None:
        self._jobs.put(job)

    def stop(self) -> None:
        self._jobs.put(None)
        self._thread.join()

    def _run(self) -> None:
        while job := self._jobs.get():
            job()
