"""Messages held back, in order and briefly, for a mask or a transform."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

MAX_WAITING = 32


@dataclass(frozen=True)
class Job:
    deadline_s: float
    ready: Callable[[], bool]
    run: Callable[[], None]


class WaitingLine:
    def __init__(self) -> None:
        self.jobs: deque[Job] = deque()

    def release(self, now_s: float) -> None:
        jobs = self.jobs
        while jobs and (now_s >= jobs[0].deadline_s or len(jobs) > MAX_WAITING or jobs[0].ready()):
            jobs.popleft().run()
