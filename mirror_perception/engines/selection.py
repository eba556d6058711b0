"""Picks a backend and loads a model on it."""

import ctypes
import importlib
import logging
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from mirror_perception.engines.protocol import Engine
from mirror_perception.errors import BackendError, missing_dependency

logger = logging.getLogger(__name__)

Backend = Literal["auto", "tensorrt", "openvino", "torch"]
FASTEST_FIRST = ("tensorrt", "openvino", "torch")


def load_engine(model: Path, backend: Backend = "auto", threads: int = 0) -> Engine:
    """`threads` 0 uses every core."""
    engine: Engine = _first_that_works(backend, lambda module: module.load(model, threads))
    logger.info("running %s with %s", model.name, engine.description)
    return engine


def build_engine(model: Path, backend: Backend = "auto") -> Path:
    # `auto` must choose as the node will, so the engine has to run here as well as build.
    path: Path = _first_that_works(backend, lambda module: module.build(model, backend == "auto"))
    if not path.exists():
        raise BackendError(f"cannot write {path}; set XDG_CACHE_HOME to a writable folder")
    return path


def _require_gpu() -> None:
    """Before TensorRT loads, since its library would hold 80 MB on a computer that cannot use it."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise BackendError("this computer has no NVIDIA driver") from error
    importlib.import_module("mirror_perception.engines.cuda").device_name()


def _first_that_works(backend: Backend, attempt: Callable[[ModuleType], Any]) -> Any:
    """Only `auto` falls back, and it says why."""
    reasons = []
    for name in FASTEST_FIRST if backend == "auto" else (backend,):
        try:
            if backend == "auto" and name == "tensorrt":
                _require_gpu()
            result = attempt(importlib.import_module(f"mirror_perception.engines.{name}_engine"))
        except ImportError as error:
            reasons.append(f"{name}: {missing_dependency(error)}")
        # TensorRT's bindings raise TypeError when CUDA cannot start.
        except (BackendError, RuntimeError, TypeError) as error:
            reasons.append(f"{name}: {' '.join(str(error).split())}")
        else:
            for reason in reasons:
                logger.info("passed over %s", reason)
            return result
    raise BackendError(f"cannot run the model on {'; '.join(reasons)}")
