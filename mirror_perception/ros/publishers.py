"""The node's publishers, as a sink for the relay."""

from rclpy.node import Node
from rclpy.publisher import PublisherEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.qos_overriding_options import QoSOverridingOptions

from mirror_perception.messages.fields import Fields
from mirror_perception.relay.topics import LATCHED, OUTPUTS
from mirror_perception.ros.conversion import message_class, to_message

QUEUE_DEPTH = 5


class Publishers:
    """Reliable, which serves best-effort subscribers too."""

    def __init__(self, node: Node) -> None:
        self._node = node
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._publishers = {
            topic: node.create_publisher(
                message_class(type_name),
                topic,
                latched if topic in LATCHED else QUEUE_DEPTH,
                qos_overriding_options=QoSOverridingOptions.with_default_policies(),
                # Each handler would be visited every time that the executor wakes.
                event_callbacks=PublisherEventCallbacks(use_default_callbacks=False),
            )
            for topic, type_name in OUTPUTS.items()
        }

    def wanted(self, topic: str) -> bool:
        return bool(self._publishers[topic].get_subscription_count())

    def any_result_wanted(self) -> bool:
        return any(self.wanted(topic) for topic in OUTPUTS if topic != "/diagnostics")

    def publish(self, topic: str, fields: Fields) -> None:
        self._publishers[topic].publish(to_message(OUTPUTS[topic], fields))

    def close(self) -> None:
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)
