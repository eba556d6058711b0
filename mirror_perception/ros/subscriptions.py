"""Subscriptions that follow their publishers' reliability and transport."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSPolicyKind, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions
from rclpy.subscription import SubscriptionEventCallbacks

from mirror_perception.relay.topics import COMPRESSED_IMAGE, COMPRESSED_SUFFIXES, INPUTS, LATCHED
from mirror_perception.ros.conversion import message_class

QUEUE_DEPTHS = {"image": 1, "depth": 4, "/tf": 400, "/tf_static": 100}
# Deeper than a driver's: Fast DDS never frees a resent message that is older than all of a full queue.
DEFAULT_QUEUE_DEPTH = 32
COLLECTED = ("/tf", "camera_info", "depth_camera_info")


class Unwatched(ReentrantCallbackGroup):
    """Keeps a subscription from waking the executor, which costs rclpy ten times what a transform does."""

    def can_execute(self, entity: Any) -> bool:
        return False


class Subscriptions:
    """A best-effort subscription loses most large frames, and a reliable one hears no best-effort
    camera, so no fixed choice serves every driver."""

    def __init__(self, node: Node, receive: Callable[[str, Any], None]) -> None:
        self._node, self._receive = node, receive
        self._open: dict[str, tuple[tuple[str, str, QoSProfile], Any]] = {}
        self._unwatched = Unwatched()
        self.unavailable: set[str] = set()  # message packages that are not installed

    def topic(self, role: str) -> str:
        return self._open[role][0][0]

    def follow_publishers(self) -> None:
        for role in INPUTS:
            wish = self._choose(role)
            if role in self._open and (wish is None or wish == self._open[role][0]):
                continue
            if INPUTS[role].split("/")[0] not in self.unavailable:
                self._subscribe(
                    role, wish or self._match(role, self._node.resolve_topic_name(role), INPUTS[role], [])
                )

    def collect(self) -> None:
        """Receive what has come in on the COLLECTED topics. Call it before anything that needs them."""
        for role in COLLECTED:
            if role in self._open:
                self._drain(role)

    def close(self) -> None:
        for _, subscription in self._open.values():
            self._node.destroy_subscription(subscription)
        self._open.clear()

    def _on_message(self, role: str, message: Any) -> None:
        self.collect()
        self._receive(role, message)
        # The executor takes one a round, so behind slow depth a deep queue would fill with stale messages.
        if role != "depth":
            self._drain(role)

    def _drain(self, role: str) -> None:
        (_, _, qos), subscription = self._open[role]
        for _ in range(qos.depth):
            with subscription.handle:
                taken = subscription.handle.take_message(subscription.msg_type, False)
            if taken is None:
                break
            self._receive(role, taken[0])

    def _choose(self, role: str) -> tuple[str, str, QoSProfile] | None:
        """Raw before compressed, which would cost the driver time."""
        for topic in candidate_topics(self._node, role):
            offers = self._node.get_publishers_info_by_topic(topic)
            types = (INPUTS[role], COMPRESSED_IMAGE) if role in COMPRESSED_SUFFIXES else (INPUTS[role],)
            if offers := [offer for offer in offers if offer.topic_type in types]:
                return self._match(role, topic, offers[0].topic_type, [offer.qos_profile for offer in offers])
        return None

    def _match(
        self, role: str, topic: str, type_name: str, offered: list[QoSProfile]
    ) -> tuple[str, str, QoSProfile]:
        depths = {} if (role, type_name) == ("image", COMPRESSED_IMAGE) else QUEUE_DEPTHS
        qos = QoSProfile(depth=depths.get(role, DEFAULT_QUEUE_DEPTH))
        if any(offer.reliability == ReliabilityPolicy.BEST_EFFORT for offer in offered):
            qos.reliability = ReliabilityPolicy.BEST_EFFORT
        latching = [offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offered]
        if (role in LATCHED and not offered) or (
            any(latching) and (role in LATCHED or role.endswith("camera_info"))
        ):
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
        return topic, type_name, qos

    def _subscribe(self, role: str, wish: tuple[str, str, QoSProfile]) -> None:
        topic, type_name, qos = wish
        try:
            message_type = message_class(type_name)
        except ImportError:
            self.unavailable.add(type_name.split("/")[0])
            return
        if role in self._open:
            self._node.destroy_subscription(self._open[role][1])
        # Only what the user overrode: a declared policy would keep its first value for good.
        prefix = f"qos_overrides.{topic}.subscription."
        kinds = [
            kind for kind in QoSPolicyKind if prefix + kind.name.lower() in self._node._parameter_overrides
        ]
        subscription = self._node.create_subscription(
            message_type,
            topic,
            partial(self._on_message, role),
            copy.copy(qos),
            callback_group=self._unwatched if role in COLLECTED else None,
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
            qos_overriding_options=QoSOverridingOptions(kinds),
        )
        self._open[role] = wish, subscription


def candidate_topics(node: Node, role: str) -> list[str]:
    """The raw topic; then the compressed one, remapped on its own or found beside the raw one."""
    raw = node.resolve_topic_name(role)
    if role not in COMPRESSED_SUFFIXES:
        return [raw]
    suffix = COMPRESSED_SUFFIXES[role]
    return [raw, node.resolve_topic_name(role + suffix), raw + suffix]
