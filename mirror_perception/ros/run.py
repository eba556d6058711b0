"""Runs the node as a process."""

import logging
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from mirror_perception.errors import InputError
from mirror_perception.ros.node import MirrorDetector

STOP_POLL_S = 0.1
WORKER_PATIENCE_S = 1.0


class RosLogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # rclpy ties a severity to each line that logs, so each needs its own.
        logger = rclpy.logging.get_logger("mirror_detector")
        if record.levelno >= logging.WARNING:
            logger.warning(self.format(record))
        else:
            logger.info(self.format(record))


def run(ros_arguments: list[str]) -> None:
    logging.basicConfig(handlers=[RosLogHandler()], format="%(message)s", force=True)
    try:
        # rclpy's own handlers end the context under a publish in flight.
        rclpy.init(args=["mirror-perception", *ros_arguments], signal_handler_options=SignalHandlerOptions.NO)
    except (RuntimeError, rclpy.exceptions.ROSInterruptException) as error:
        raise InputError(f"bad ROS arguments: {' '.join(str(error).split())}") from error
    node = MirrorDetector()
    if node.settings.autostart:
        # On a thread, since Python handles no signal while the main one is inside an engine build.
        with ThreadPoolExecutor(1) as starter:
            starter.submit(node.start).result()

    stopping = threading.Event()
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: stopping.set())
    # One executor thread plus the worker: more would only fight over the GIL.
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while not stopping.is_set():
        executor.spin_once(STOP_POLL_S)
    if node.activity and not node.activity.worker.stop(WORKER_PATIENCE_S):
        os._exit(0)  # a slow model cannot be interrupted, and holds nothing that needs saving
    node.on_shutdown(None)
    node.destroy_node()
    rclpy.shutdown()
