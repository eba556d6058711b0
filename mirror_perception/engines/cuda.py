"""The few CUDA runtime calls that an engine needs."""

import ctypes
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from cuda.bindings import runtime

from mirror_perception.errors import BackendError


def call(function: Any, *arguments: Any) -> Any:
    """The bindings return a status, then any result."""
    status, *results = function(*arguments)
    if status != runtime.cudaError_t.cudaSuccess:
        raise BackendError(f"{function.__name__} failed: {status.name}")
    return results[0] if results else None


def device_name() -> str:
    try:
        properties = call(runtime.cudaGetDeviceProperties, call(runtime.cudaGetDevice))
    except (BackendError, RuntimeError) as error:
        raise BackendError(f"no usable NVIDIA GPU ({' '.join(str(error).split())})") from error
    name = bytes(properties.name).partition(b"\0")[0].decode()
    return f"{name} (sm_{properties.major}{properties.minor})"


class Stream:
    def __init__(self) -> None:
        self.handle = call(runtime.cudaStreamCreateWithFlags, runtime.cudaStreamNonBlocking)
        weakref.finalize(self, runtime.cudaStreamDestroy, self.handle)

    def copy(self, target: int, source: int, size: int) -> None:
        call(
            runtime.cudaMemcpyAsync,
            target,
            source,
            size,
            runtime.cudaMemcpyKind.cudaMemcpyDefault,
            self.handle,
        )

    def wait(self) -> None:
        call(runtime.cudaStreamSynchronize, self.handle)

    def capture(self, work: Callable[[], None]) -> Callable[[], None]:
        """Records what `work` puts on this stream as a CUDA graph, and returns its replay."""
        mode = runtime.cudaStreamCaptureMode.cudaStreamCaptureModeThreadLocal
        call(runtime.cudaStreamBeginCapture, self.handle, mode)
        try:
            work()
        finally:
            graph = call(runtime.cudaStreamEndCapture, self.handle)
        executable = call(runtime.cudaGraphInstantiate, graph, 0)
        call(runtime.cudaGraphDestroy, graph)
        weakref.finalize(self, runtime.cudaGraphExecDestroy, executable)
        return lambda: call(runtime.cudaGraphLaunch, executable, self.handle)


class DeviceSlots:
    """Zeroed device memory in equal parts. Reading a slot gives its address; writing one copies from one."""

    def __init__(self, count: int, slot_bytes: int, stream: Stream) -> None:
        self.slot_bytes, self._stream = slot_bytes, stream
        self._address = call(runtime.cudaMalloc, count * slot_bytes)
        weakref.finalize(self, runtime.cudaFree, self._address)
        call(runtime.cudaMemsetAsync, self._address, 0, count * slot_bytes, stream.handle)

    def __getitem__(self, slot: int) -> int:
        return self._address + slot * self.slot_bytes

    def __setitem__(self, slot: int, source: int) -> None:
        self._stream.copy(self[slot], source, self.slot_bytes)


class PinnedArray:
    def __init__(self, shape: tuple[int, ...], dtype: Any) -> None:
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        self.address = call(runtime.cudaMallocHost, size)
        weakref.finalize(self, runtime.cudaFreeHost, self.address)
        self.values = np.frombuffer((ctypes.c_uint8 * size).from_address(self.address), dtype).reshape(shape)
        self.values[:] = 0
