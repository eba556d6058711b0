"""The entry point. It imports only the standard library, so that it can name what is missing."""

import logging
import os
import signal
import sys

from mirror_perception.errors import MirrorPerceptionError, missing_dependency


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("mirror_perception").setLevel(logging.INFO)
    # Our arrays are small, and idle pool threads would spin on the cores that the engine needs.
    for pool in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(pool, "1")
    try:
        if sys.argv[1:2] == ["node"] and "--help" not in sys.argv:
            _run_node(sys.argv[2:])
        else:
            from mirror_perception.cli.app import app

            app()
    except ImportError as error:
        sys.exit(f"error: {missing_dependency(error)}")
    except (MirrorPerceptionError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _run_node(ros_arguments: list[str]) -> None:
    """Apart from Typer, which would swallow ROS's `--`."""
    # Until the node is up there is nothing to close, and an engine build cannot be interrupted.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: os._exit(0))
    from mirror_perception.ros.run import run

    run(ros_arguments)
