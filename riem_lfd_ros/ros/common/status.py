"""Report outcomes on `riem_lfd/status`, on `/diagnostics` and in the log."""

from dataclasses import replace

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from riem_lfd_ros.errors import Code
from riem_lfd_ros.execution.protocol import find_id, format_id
from riem_lfd_ros.execution.status import State, Status
from riem_lfd_ros.ros.messages import to_header

STATUS_TOPIC = "riem_lfd/status"
# Deep enough that a subscriber misses none of a quick series of reports.
STATUS_QOS = QoSProfile(depth=50, durability=DurabilityPolicy.TRANSIENT_LOCAL)
LATCHED_REPORTS = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
LEVELS = {State.STOPPED: DiagnosticStatus.WARN, State.REFUSED: DiagnosticStatus.ERROR}


def to_status(status: Status) -> DiagnosticStatus:
    """Return a report as a message."""
    values = {"plan_id": format_id(status.plan_id), "state": status.state.value}
    if status.code is not None:
        values["code"] = status.code.value
    values |= {name: text for name, text in status.values.items() if name not in values}
    return DiagnosticStatus(
        level=LEVELS.get(status.state, DiagnosticStatus.OK),
        name=f"riem_lfd/{status.source}",
        message=status.reason,
        values=[KeyValue(key=key, value=value) for key, value in values.items()],
    )


def from_status(message: DiagnosticStatus) -> Status | None:
    """Return the report in a message, or None where it is not one of this package's."""
    values = {entry.key: entry.value for entry in message.values}
    state, plan_id = values.pop("state", ""), find_id(values.pop("plan_id", ""))
    if state not in tuple(State):
        return None
    source = message.name.removeprefix("riem_lfd/")
    code = Code(values.pop("code")) if values.get("code") in tuple(Code) else None
    return Status(State(state), message.message, plan_id, values, source, code)


class StatusPublisher:
    """A node's voice. `source` is "planner" or "follower"."""

    def __init__(self, node: Node, source: str) -> None:
        self._node, self._source = node, source
        self._status = node.create_publisher(DiagnosticStatus, STATUS_TOPIC, LATCHED_REPORTS)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)

    def publish(self, status: Status) -> None:
        """Publish and log a report."""
        message = to_status(replace(status, source=self._source))
        message.hardware_id = self._node.get_fully_qualified_name()
        self._status.publish(message)
        header = to_header(self._node.get_clock().now().nanoseconds, "")
        self._diagnostics.publish(DiagnosticArray(header=header, status=[message]))
        if status.state in LEVELS:
            self._node.get_logger().warning(str(status))
        else:
            self._node.get_logger().info(str(status))

    def flush(self, timeout: Duration) -> None:
        """Wait until subscribers have the last report, as a node must before it ends."""
        self._status.wait_for_all_acked(timeout)
