"""`riem_lfd/NODE/self_test`: a node's own checks, for `riem-lfd doctor`. They move nothing."""

from collections.abc import Callable

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from diagnostic_msgs.srv import SelfTest as SelfTestService
from rclpy.node import Node

from riem_lfd_ros.execution.readiness import Check, Level, SelfTest

FACTS = "facts"


def self_test_service(source: str) -> str:
    """Return the service of the "planner" or the "follower"."""
    return f"riem_lfd/{source}/self_test"


def serve_self_test(node: Node, source: str, run: Callable[[], SelfTest]) -> None:
    """Answer with what `run` finds, and with the node's clock."""

    def answer(
        _: SelfTestService.Request, reply: SelfTestService.Response
    ) -> SelfTestService.Response:
        checks, facts = run()
        clock = {
            "use_sim_time": node.get_parameter("use_sim_time").value,
            "now": node.get_clock().now().nanoseconds,
        }
        values = [KeyValue(key=key, value=str(value)) for key, value in {**facts, **clock}.items()]
        reply.id = node.get_fully_qualified_name()
        reply.passed = bytes([all(check.level < Level.FAILURE for check in checks)])
        reply.status = [*map(_to_status, checks), DiagnosticStatus(name=FACTS, values=values)]
        return reply

    node.create_service(SelfTestService, self_test_service(source), answer)


def from_self_test(reply: SelfTestService.Response) -> SelfTest:
    """Return what a node has answered."""
    checks, facts = [], {}
    for status in reply.status:
        values = {entry.key: entry.value for entry in status.values}
        if status.name == FACTS:
            facts = values
        else:
            checks.append(
                Check(status.name, status.message, Level(status.level[0]), values["cure"])
            )
    return SelfTest(checks, facts)


def _to_status(check: Check) -> DiagnosticStatus:
    return DiagnosticStatus(
        name=check.subject,
        level=bytes([check.level]),
        message=check.finding,
        values=[KeyValue(key="cure", value=check.cure)],
    )
