"""The `mirror_detector` lifecycle node."""

import gc
import time
from collections.abc import Callable
from typing import Any

from rcl_interfaces.msg import SetParametersResult
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.parameter import Parameter

from mirror_perception.errors import InputError
from mirror_perception.pipeline import Pipeline, load_detector
from mirror_perception.relay.health import Health
from mirror_perception.relay.relay import Relay
from mirror_perception.relay.stream_detector import StreamDetector
from mirror_perception.ros.activity import Activity
from mirror_perception.ros.parameters import changed_settings, declare_settings
from mirror_perception.ros.publishers import Publishers
from mirror_perception.settings import LIVE_SETTINGS, Settings


class Loaded:
    """What configuring builds and cleaning up frees."""

    def __init__(self, node: LifecycleNode, settings: Settings) -> None:
        pipeline = Pipeline(settings)
        self.detector = load_detector(settings)
        self.publishers = Publishers(node)
        self.relay = Relay(pipeline, StreamDetector(self.detector), self.publishers, Health(time.monotonic))


class MirrorDetector(LifecycleNode):
    def __init__(self, **options: Any) -> None:
        super().__init__("mirror_detector", **options)
        self.settings = declare_settings(self)
        self._threshold_chosen = self.settings.threshold is not None
        self.add_on_set_parameters_callback(self._on_parameters)
        self.activity: Activity | None = None
        self._loaded: Loaded | None = None
        self._failure: Exception | None = None

    def start(self) -> None:
        """Configure and activate, as a lifecycle manager would."""
        for transition in (self.trigger_configure, self.trigger_activate):
            transition()
            if self._failure:
                raise self._failure

    def on_configure(self, state: Any) -> TransitionCallbackReturn:
        return self._attempt(self._load)

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        return self._attempt(self._activate)

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        return self._attempt(self._deactivate)

    def on_cleanup(self, state: Any) -> TransitionCallbackReturn:
        return self._attempt(self._unload)

    on_shutdown = on_error = on_cleanup

    def _load(self) -> None:
        self._loaded = Loaded(self, self.settings)
        if not self._threshold_chosen:  # so that `ros2 param get` and `dump` give the value in force
            own = self._loaded.detector.engine.outlining.threshold
            self.set_parameters([Parameter("threshold", value=own)])
            self._threshold_chosen = False

    def _activate(self) -> None:
        assert self._loaded
        backend = self._loaded.detector.engine.description
        self.activity = Activity(
            self, self._loaded.relay, self._loaded.publishers, lambda: self.settings, backend
        )

    def _deactivate(self) -> None:
        if self.activity:
            self.activity.close()
        self.activity = None

    def _unload(self) -> None:
        self._deactivate()
        if self._loaded:
            self._loaded.publishers.close()
        self._loaded = None
        gc.collect()  # the engine sits in reference cycles

    def _attempt(self, step: Callable[[], None]) -> TransitionCallbackReturn:
        """rclpy would swallow the exception, and with it the cause."""
        self._failure = None
        try:
            step()
        except Exception as error:
            self._failure = error
            if not self.settings.autostart or self.executor:
                self.get_logger().error(str(error))
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def _on_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            settings = changed_settings(self.settings, parameters)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        frozen = [
            name
            for name, value in settings
            if value != getattr(self.settings, name) and name not in LIVE_SETTINGS
        ]
        if self._loaded and frozen:
            return SetParametersResult(
                successful=False, reason=f"{frozen[0]} changes only while unconfigured"
            )
        self.settings = settings
        self._threshold_chosen |= any(parameter.name == "threshold" for parameter in parameters)
        if self._loaded:
            self._loaded.detector.threshold = settings.threshold
        return SetParametersResult(successful=True)
