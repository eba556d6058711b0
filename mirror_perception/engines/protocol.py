"""What every backend offers."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

PREVIOUS, OLDER, SPARE = SLOTS = range(3)


class Outlining(NamedTuple):
    """How a model's probabilities become a mask. The defaults are those of files that do not say."""

    threshold: float = 0.3
    min_region_mean: float = 0.76

    @property
    def refines(self) -> bool:
        """Whether regions are judged, looked at twice and steadied, or left as the papers leave them."""
        return self.min_region_mean > 0


class Memory(Protocol):
    """SLOTS of features, kept where the engine runs. `memory[a] = memory[b]` copies one."""

    def __getitem__(self, slot: int, /) -> Any: ...

    def __setitem__(self, slot: int, features: Any, /) -> None: ...


def idle() -> None:
    pass


class Engine(Protocol):
    description: str  # backend, precision and device, for people
    frame_size: tuple[int, int]  # height, width
    outlining: Outlining

    def empty_memory(self) -> Memory: ...

    def infer(self, frame: NDArray, memory: Any, meanwhile: Callable[[], None] = idle) -> NDArray:
        """H, W, 3 RGB uint8 -> a map of logits, which belongs to the caller.

        Reads PREVIOUS and OLDER, then writes this frame's features to PREVIOUS.
        Calls `meanwhile` once; on a GPU, while the network runs.
        """
        ...
