"""Time and memory, as the benchmarks report them."""

import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np


def timed(action: Callable[[], Any], repeats: int) -> dict[str, float]:
    times_ms = []
    for _ in range(repeats + 2):
        start_s = time.perf_counter()
        action()
        times_ms.append(1000 * (time.perf_counter() - start_s))
    return spread_ms(times_ms[2:])


def spread_ms(times_ms: list[float]) -> dict[str, float]:
    return {f"p{rank}": round(float(np.percentile(times_ms, rank)), 2) for rank in (50, 95, 99)}


def resident_mb(pid: int, peak: bool = True) -> int:
    """0 once the process has ended."""
    found = re.search(rf"{'VmHWM' if peak else 'VmRSS'}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return round(int(found[1]) / 1024) if found else 0
