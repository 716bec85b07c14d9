"""The array form of a plan's points against rclpy's own serialisation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rclpy.serialization import deserialize_message, serialize_message
from support.arm import line
from trajectory_msgs.msg import MultiDOFJointTrajectory

from riem_lfd_ros.errors import PlanError
from riem_lfd_ros.execution.protocol import ExecutionRequest
from riem_lfd_ros.ros import messages
from riem_lfd_ros.ros.common.waypoints import unpack

PLAN = line(np.array([0.4, 0, 0.3, 1, 0, 0, 0]), (0.1, 0.2, 0), 2.1, (0.1, 0.2, 0.3), count=5)
NAMES = st.text("abé/", max_size=9)


@given(NAMES, NAMES, st.booleans())
def test_both_ways_agree_with_rclpy_at_every_alignment(base, tool, notes):
    request = ExecutionRequest(12_000_000_345, base, tool, PLAN, confirm=notes)
    message, packed = messages.to_trajectory(request), messages.serialize_trajectory(request)
    assert deserialize_message(packed, MultiDOFJointTrajectory) == message
    head, rows = unpack(serialize_message(message))
    assert rows is not None and not head.points
    assert messages.to_trajectory(messages.from_trajectory(head, rows)) == messages.to_trajectory(
        messages.from_trajectory(message)
    )


@pytest.mark.parametrize("index", [0, 2, 4])
def test_uneven_points_are_read_whole(index):
    message = messages.to_trajectory(ExecutionRequest(1, "base", "tool", PLAN))
    message.points[index].velocities = []
    assert unpack(serialize_message(message)) == (message, None)


def test_a_message_with_no_points_is_refused():
    with pytest.raises(PlanError, match="got 0"):
        messages.from_trajectory(*unpack(serialize_message(MultiDOFJointTrajectory())))
