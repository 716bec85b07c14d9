"""Messages survive real serialisation, and malformed ones are named."""

import numpy as np
import pytest
from rclpy.serialization import deserialize_message, serialize_message
from support.arm import BASE, SECOND, TOOL, line, pick_and_place

from riem_lfd_ros.errors import PlanError
from riem_lfd_ros.execution.protocol import (
    ExecutionRequest,
    Feedback,
    Takeover,
    TakeoverPoint,
    find_id,
    format_id,
    next_id,
)
from riem_lfd_ros.execution.status import State, Status
from riem_lfd_ros.geometry.trajectory import Trajectory
from riem_lfd_ros.ros import messages
from riem_lfd_ros.ros.common.status import from_status, to_status

START = np.array([0.4, 0.0, 0.3, 1.0, 0.0, 0.0, 0.0])
ID = 1_800_000_000 * SECOND + 7


def wired(message):
    return deserialize_message(serialize_message(message), type(message))


def test_an_order_arrives_as_it_was_sent_and_reads_as_a_pose_trajectory():
    plan, stops = pick_and_place(START)
    sent = ExecutionRequest(ID, BASE, TOOL, plan, stops, True, Takeover(ID - 5, ID + 9))
    message = wired(messages.to_trajectory(sent))
    got = messages.from_trajectory(message)
    assert vars(got) | {"trajectory": plan} == vars(sent)
    for name in Trajectory.__slots__:
        assert getattr(got.trajectory, name) == pytest.approx(getattr(plan, name), abs=1e-9)
    assert message.joint_names[0] == TOOL
    assert [point.transforms[0].translation.z for point in message.points] == list(plan.poses[:, 2])
    assert {len(point.transforms) for point in message.points} == {len(message.joint_names)}


@pytest.mark.parametrize("kind", [np.float32, int])
def test_a_plain_plan_has_one_joint_and_takes_any_kind_of_number(kind):
    poses = np.array([[0, 0, 1, 1, 0, 0, 0], [0, 1, 1, 1, 0, 0, 0]], kind)
    plan = Trajectory(np.array([0, 2], kind), poses, *np.zeros((2, 2, 6), kind))
    message = wired(messages.to_trajectory(ExecutionRequest(ID, BASE, TOOL, plan)))
    assert message.joint_names == [TOOL]
    assert np.array_equal(messages.from_trajectory(message).trajectory.poses, poses)
    path = wired(messages.to_path(plan, ID, BASE))
    assert messages.nanoseconds(path.poses[1].header.stamp) == ID + 2 * SECOND


def with_notes(notes):
    return lambda message: message.joint_names.append(f"riem_lfd:{notes}")


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda m: m.points.clear(), "2 to 20000 waypoints"),
        (lambda m: m.joint_names.clear(), "names 0 joints"),
        (lambda m: m.joint_names.append("elbow"), "names 2 joints"),
        (lambda m: m.points.reverse(), "rise strictly"),
        (lambda m: m.points[2].velocities.clear(), "waypoint 2 lacks"),
        (lambda m: setattr(m.points[5].accelerations[0].angular, "z", np.inf), "waypoint 5 holds"),
        (lambda m: setattr(m.points[1].transforms[0].rotation, "x", 0.0), "waypoint 1 is not"),
        (with_notes("{"), "malformed"),
        (with_notes("[" * 50_000), "malformed"),
        (with_notes(" " * 200_000), "over the limit"),
        (with_notes('{"speed": 2}'), "does not know: speed"),
        (with_notes('{"stops": [3]}'), "malformed"),
        (with_notes('{"stops": [{"name": "a", "time": 0.01}]}'), "not at a waypoint"),
        (with_notes('{"stops": [{"name": "a", "time": 1, "gripper": 40}]}'), "not in metres"),
        (with_notes('{"takeover": {"plan_id": 1, "moment": 1e40}}'), "malformed"),
    ],
)
def test_a_malformed_trajectory_is_refused_with_the_cause(edit, words):
    message = messages.to_trajectory(ExecutionRequest(ID, BASE, TOOL, line(START, (0, 0.1, 0))))
    edit(message)
    with pytest.raises(PlanError, match=words):
        messages.from_trajectory(message)


def test_the_commanded_state_arrives_with_its_exact_moment():
    state = line(START, (0, 0.1, 0), turn=(0.1, 0.2, 0.3)).state_at(0.7)
    point = TakeoverPoint(Takeover(ID, ID + 503_000_001), state, "grasp", 0.7)
    sent = Feedback(ID + 1, ID, "start", state, point)
    got = messages.from_commanded(wired(messages.to_commanded(sent, BASE, TOOL)))
    assert vars(got.takeover_point) | {"state": None} == vars(point) | {"state": None}
    assert np.array_equal(np.concatenate(got.takeover_point.state), np.concatenate(state))
    idle = Feedback(ID, 5, "end")
    assert messages.from_commanded(wired(messages.to_commanded(idle, BASE, TOOL))) == idle


def test_a_status_arrives_as_it_was_sent():
    status = Status(State.STOPPED, "asked", ID, {"late": "true"}, "follower")
    assert from_status(wired(to_status(status))) == status
    assert find_id(str(status)) == ID and format_id(ID) == "1800000000.000000007"


def test_ids_differ_while_the_clock_stands_and_follow_it_back():
    assert (next_id(0, 0), next_id(ID, ID), next_id(5 * SECOND, ID)) == (1, ID + 1, 5 * SECOND)
