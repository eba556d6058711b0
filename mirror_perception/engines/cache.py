"""Built engines on disk, keyed by all that they depend on."""

import hashlib
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from mirror_perception.files import replacing

logger = logging.getLogger(__name__)
Loaded = TypeVar("Loaded")

CACHE_VERSION = 3
DIGEST_BYTES = 32


def cache_path(model: Path, backend: str, target: str) -> Path:
    """`target` names the precision, device and library version. The weights fix the shapes."""
    key = hashlib.sha256(model.read_bytes())
    key.update(f"{CACHE_VERSION} {target}".encode())
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return root / "mirror_perception" / f"{model.stem}-{key.hexdigest()[:20]}.{backend}"


def load_or_build(
    path: Path, load: Callable[[bytes], Loaded], build: Callable[[], tuple[Loaded, bytes]]
) -> Loaded:
    """Only intact bytes reach `load`: runtimes may crash on a cut or foreign engine."""
    try:
        with path.open("rb", buffering=0) as file:
            digest, engine = file.read(DIGEST_BYTES), file.read()
        if digest == _digest(path, engine):
            return load(engine)
        logger.warning("the cached engine %s is damaged; rebuilding it", path)
    except (FileNotFoundError, NotADirectoryError):
        logger.info("building the engine for this machine")
    except (OSError, RuntimeError) as error:
        logger.warning("the cached engine %s does not load (%s); rebuilding it", path, error)
    loaded, engine = build()
    try:
        with replacing(path) as temporary:
            temporary.write_bytes(_digest(path, engine) + engine)
    except OSError as error:
        logger.warning("cannot cache the engine, so each start will rebuild it: %s", error)
    return loaded


def _digest(path: Path, engine: bytes) -> bytes:
    digest = hashlib.sha256(path.name.encode())
    digest.update(engine)
    return digest.digest()
