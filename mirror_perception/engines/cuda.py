"""The few CUDA runtime calls that an engine needs."""

import ctypes
import weakref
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


class Buffer:
    """Device memory with a pinned twin on the host."""

    def __init__(self, shape: tuple[int, ...], dtype: Any) -> None:
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        self.device = call(runtime.cudaMalloc, size)
        weakref.finalize(self, runtime.cudaFree, self.device)
        self._pinned = call(runtime.cudaMallocHost, size)
        weakref.finalize(self, runtime.cudaFreeHost, self._pinned)
        self.host = np.frombuffer((ctypes.c_uint8 * size).from_address(self._pinned), dtype).reshape(shape)
        self.host[:] = 0

    def upload(self, stream: Any) -> None:
        kind = runtime.cudaMemcpyKind.cudaMemcpyHostToDevice
        call(runtime.cudaMemcpyAsync, self.device, self._pinned, self.host.nbytes, kind, stream)

    def download(self, stream: Any) -> None:
        kind = runtime.cudaMemcpyKind.cudaMemcpyDeviceToHost
        call(runtime.cudaMemcpyAsync, self._pinned, self.device, self.host.nbytes, kind, stream)
