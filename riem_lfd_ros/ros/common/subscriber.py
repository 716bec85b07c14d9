"""Subscribe to a topic as its publishers need: in their type, and latched only if one is."""

from collections.abc import Callable, Sequence
from typing import Any

from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from rclpy.topic_endpoint_info import TopicEndpointInfo

DISCOVERY_SECONDS = 0.1  # between two calls of `refresh`


class Subscriber:
    """Hears ordinary and latched publishers, as long as its owner keeps calling `refresh`.

    Only a latched subscription gets what was sent before it began. But it does not hear an
    ordinary publisher, which warns of it, so it exists only while a publisher is latched.

    Attributes:
        topic: The full name.
        publishers: Those that the last `refresh` found.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        types: Sequence[type],
        on_message: Callable[[Any], None],
        qos: QoSProfile,
        expected: type | None = None,
    ) -> None:
        """`qos` is the ordinary subscription's. With no `expected` type, it waits for one."""
        self._node, self._on_message, self._qos = node, on_message, qos
        self._types = {f"{t.__module__.partition('.')[0]}/msg/{t.__name__}": t for t in types}
        self._type = expected
        self._subscriptions: dict[tuple[type, bool], Subscription] = {}
        self._name, self.topic = topic, node.resolve_topic_name(topic)
        self.refresh()

    @property
    def unread_types(self) -> list[str]:
        """The types that are published there, and that it cannot read."""
        return sorted({publisher.topic_type for publisher in self.publishers} - set(self._types))

    def refresh(self) -> None:
        """Fit the subscriptions to the publishers that there are now."""
        self.publishers = self._node.get_publishers_info_by_topic(self.topic)
        offered = [
            self._types[p.topic_type] for p in self.publishers if p.topic_type in self._types
        ]
        if offered and self._type not in offered:
            self._type = offered[0]
        if self._type is None:
            return
        wanted = [(self._type, False)]
        if any(map(_is_latched, self.publishers)):
            wanted.append((self._type, True))
        for key in self._subscriptions.keys() - wanted:
            self._node.destroy_subscription(self._subscriptions.pop(key))
        for key in wanted:
            if key not in self._subscriptions:
                self._subscriptions[key] = self._subscribe(*key)

    def _subscribe(self, message_type: type, latched: bool) -> Subscription:
        qos = self._qos
        if latched:
            qos = QoSProfile(depth=qos.depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
        return self._node.create_subscription(
            message_type, self._name, self._on_message, qos, event_callbacks=quiet
        )


def _is_latched(publisher: TopicEndpointInfo) -> bool:
    qos = publisher.qos_profile
    is_reliable = qos.reliability == ReliabilityPolicy.RELIABLE
    return bool(is_reliable and qos.durability == DurabilityPolicy.TRANSIENT_LOCAL)
