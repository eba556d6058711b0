"""What every backend offers."""

from typing import Protocol

from numpy.typing import NDArray


class Engine(Protocol):
    description: str  # backend, precision and device, for people
    frame_size: tuple[int, int]  # height, width
    memory_shape: tuple[int, ...]  # 2, C, h, w

    def infer(self, frame: NDArray, memory: NDArray) -> tuple[NDArray, NDArray]:
        """H, W, 3 RGB uint8 and the float32 memory -> a map of logits and C, h, w features.

        The results belong to the caller.
        """
        ...
