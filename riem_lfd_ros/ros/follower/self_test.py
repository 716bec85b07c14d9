"""What the follower tells `riem-lfd doctor`."""

from rclpy.node import Node

from riem_lfd_ros.execution.follower.cell import Cell
from riem_lfd_ros.execution.follower.checks import check_cell
from riem_lfd_ros.execution.follower.follower import Follower
from riem_lfd_ros.execution.readiness import Check, Level, SelfTest
from riem_lfd_ros.ros.follower.parameters import FollowerParameters


def follower_self_test(
    node: Node,
    options: FollowerParameters,
    cell: Cell | None,
    follower: Follower | None,
    unavailable: str,
) -> SelfTest:
    """`unavailable` says why there is no `follower` yet."""
    state_topic = options.joint_states_topic if options.mode == "joint" else options.pose_topic
    facts = {
        "base_frame": options.base_frame,
        "tool_frame": options.tool_frame,
        "mode": options.mode,
        "state_topic": node.resolve_topic_name(state_topic),
        "state_timeout": str(options.settings.state_timeout),
        "command_topic": node.resolve_topic_name(options.command_topic),
    }
    if cell is None or follower is None:
        cure = "start robot_state_publisher, or set the follower's parameter urdf"
        return SelfTest([Check("arm", unavailable, Level.FAILURE, cure)], facts)
    if cell.solver.limits is not None:
        facts["joint"] = cell.solver.limits.names[0]
    now = node.get_clock().now().nanoseconds
    return SelfTest(check_cell(cell, follower.hand.state, now), facts)
