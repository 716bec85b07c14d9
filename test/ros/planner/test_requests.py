"""Requests to the planner on the bundled skill, from another process over DDS."""

import subprocess
import sys
import time
from pathlib import Path as FilePath

import numpy as np
import pytest
from geometry_msgs.msg import PoseArray
from nav_msgs.msg import Path
from nav_msgs.srv import GetPlan
from std_srvs.srv import Trigger
from support.planner import BASE, TOOL, Planner, ball
from support.ros import LATCHED, wait_until
from trajectory_msgs.msg import MultiDOFJointTrajectory
from visualization_msgs.msg import Marker, MarkerArray

from riem_lfd_ros import Skill
from riem_lfd_ros.errors import Code
from riem_lfd_ros.execution.protocol import find_id
from riem_lfd_ros.files import example_skill_directory
from riem_lfd_ros.geometry.poses import pose_distance, resample
from riem_lfd_ros.ros import messages
from riem_lfd_ros.ros.common.running import SERVICE_QOS

SKILL = Skill.load(example_skill_directory())
SHOWN = resample(SKILL.demonstrations[0], 101)
START, MIDDLE, END = SHOWN[0], SHOWN[50], SHOWN[-1]
NEAR_SIDE, FAR_SIDE = (0.30, 0.0, 0.2), (0.60, 0.0, 0.2)


def shifted(pose, *shift):
    return pose + np.r_[shift, np.zeros(7 - len(shift))]


def length(plan):
    return np.linalg.norm(np.diff(plan.positions, axis=0), axis=1).sum()


def assert_joins(plan, start, goal):
    assert pose_distance(plan.poses[[0, -1]], np.array([start, goal])).max() < 1e-6


@pytest.fixture(scope="module")
def running():
    with Planner() as planner:
        yield planner
        assert planner.process.stop() == 0
        assert "Traceback" not in planner.process.output


@pytest.fixture
def planner(running):
    yield running
    running.place_arm(None)
    running.set_obstacles()
    assert running.ask(START, END).order is not None


def test_the_reply_the_trajectory_and_the_status_are_the_skills_plan_under_one_id(planner):
    path = planner.call(START, END, BASE)
    answer, expected = (
        planner.answer_to(messages.nanoseconds(path.header.stamp)),
        SKILL.plan(START, END),
    )
    assert (path.header.frame_id, answer.order.base_frame) == (BASE, BASE)
    assert answer.order.tool_frame == TOOL
    assert answer.status.values["source"] == expected.source
    assert answer.plan.times == pytest.approx(expected.times, abs=1e-6)
    assert answer.plan.velocities == pytest.approx(expected.velocities, abs=1e-6)
    replied = np.array([messages.from_pose(pose.pose) for pose in path.poses])
    assert replied == pytest.approx(expected.poses, abs=1e-6)
    assert not answer.order.stops


def test_torch_is_never_loaded(planner):
    planner.ask(START, END)
    libraries = FilePath(f"/proc/{planner.process.popen.pid}/maps").read_text()
    assert "llvmlite" in libraries
    assert "libtorch" not in libraries


def test_a_late_subscriber_gets_the_path_and_markers_but_no_trajectory(planner):
    answer = planner.ask(START, END)
    trajectories = planner.probe.collect(MultiDOFJointTrajectory, "riem_lfd/trajectory", LATCHED)
    paths = planner.probe.collect(Path, "riem_lfd/path", LATCHED)
    arrays = planner.probe.collect(MarkerArray, "riem_lfd/markers", LATCHED)
    wanted = messages.to_stamp(answer.order.plan_id)
    wait_until(lambda: paths and paths[-1].header.stamp == wanted and len(arrays) >= 2)
    drawn = {marker.ns for array in arrays for marker in array.markers}
    assert drawn == {"demonstrations", "corridor", "key_poses", "names", "plan"}
    assert not trajectories
    planner.ask(START, END * np.nan)
    assert wait_until(lambda: not paths[-1].poses)


@pytest.mark.parametrize("turn", [lambda q: -q, lambda q: q.round(3)], ids=["negated", "rounded"])
def test_the_same_orientation_written_otherwise_gives_the_same_plan(planner, turn):
    plain, other = planner.ask(START, END), planner.ask(START, np.r_[END[:3], turn(END[3:])])
    poses = [resample(answer.plan.poses, 50) for answer in (plain, other)]
    assert pose_distance(*poses).max() < 1e-3


@pytest.mark.parametrize(
    ("request_", "reason"),
    [
        ({"goal": shifted(END, np.nan)}, "the goal holds a number that is not finite"),
        ({"start": shifted(START, 0, np.inf)}, "the start holds a number that is not finite"),
        ({"goal": shifted(END, 1e300)}, "huge"),
        ({"goal": np.r_[END[:3], 0, 0, 0, 0]}, "has length 0"),
        ({"goal": np.r_[END[:3], 1, 0, 0, 1]}, "write w: 0.0"),
        ({"tolerance": -1.0}, "tolerance"),
        ({"tolerance": float("nan")}, "tolerance"),
        ({"frame": "camera"}, f"from frame 'camera' to frame '{BASE}'"),
        ({"frame": "x" * 100_000}, "over 256 characters"),
        ({"start": None}, "current_pose"),
    ],
)
def test_a_bad_request_is_refused_with_the_reason_and_no_trajectory(planner, request_, reason):
    before = len(planner.trajectories)
    assert reason in planner.ask(**{"start": START, "goal": END, **request_}).refusal
    planner.ask(START, END)
    assert len(planner.trajectories) == before + 1


def test_a_far_goal_is_refused_with_its_distance_and_the_nearest_pose(planner):
    goal = shifted(END, 0, 5.0)
    with pytest.raises(Exception, match="nearest") as expected:
        SKILL.plan(START, goal)
    assert planner.ask(START, goal).refusal == str(expected.value)


def test_a_start_equal_to_the_goal_holds_still(planner):
    plan = planner.ask(MIDDLE, MIDDLE).plan
    assert pose_distance(plan.poses, MIDDLE).max() < 1e-6
    assert (np.diff(plan.times) > 0).all()


@pytest.mark.parametrize(("first", "last"), [(92, 100), (0, 50), (100, 0)])
def test_only_the_stretch_that_is_asked_for_is_planned(planner, first, last):
    plan = planner.ask(SHOWN[first], SHOWN[last]).plan
    assert_joins(plan, SHOWN[first], SHOWN[last])
    stretch = SHOWN[min(first, last) : max(first, last) + 1, :3]
    assert length(plan) < 1.2 * np.linalg.norm(np.diff(stretch, axis=0), axis=1).sum() + 0.01


def test_an_untouched_start_is_the_current_pose_even_2_cm_off(planner):
    pose = shifted(START, 0, 0, 0.02)
    planner.place_arm(pose)
    plan = planner.ask(goal=END).plan
    assert_joins(plan, pose, END)
    assert np.linalg.norm(np.diff(plan.sample(1000.0).positions, axis=0), axis=1).max() < 2.6e-4


def test_a_current_pose_that_is_old_or_in_an_unknown_frame_is_refused(planner):
    planner.place_arm(START, "world")
    assert f"from frame 'world' to frame '{BASE}'" in planner.ask(goal=END).refusal
    planner.place_arm(START)
    planner.place_arm(None)
    time.sleep(1.5)
    assert "s old (max_pose_age is 1 s)" in planner.ask(goal=END).refusal


def test_a_goal_with_no_orientation_takes_a_demonstrated_one_and_says_so(planner):
    answer = planner.ask(START, np.r_[END[:3], 0, 0, 0, 1])
    assert answer.plan.positions[-1] == pytest.approx(END[:3], abs=1e-6)
    assert pose_distance(answer.plan.poses[-1], END) < 0.03
    assert "no orientation" in answer.status.reason
    assert planner.ask(START, np.r_[END[:3], 0, 0, 1, 0]).refusal


def test_tolerance_lets_a_refused_goal_move_and_the_status_says_where(planner):
    goal = shifted(END, 0, 0.13)
    assert planner.ask(START, goal).refusal
    answer = planner.ask(START, goal, tolerance=0.125)
    assert 0.01 < np.linalg.norm(answer.plan.positions[-1] - goal[:3]) <= 0.125 + 1e-6
    assert "the goal moved" in answer.status.reason
    exact = planner.ask(START, END, tolerance=0.125)
    assert_joins(exact.plan, START, END)
    assert "moved" not in exact.status.reason


def test_a_bare_request_is_the_rest_of_the_skill(planner):
    planner.place_arm(MIDDLE)
    order = planner.ask().order
    assert_joins(order.trajectory, MIDDLE, SKILL.key_poses[-1].pose)
    assert order.stops[-1].name == "end"


@pytest.mark.parametrize(("lift", "waits"), [(0.0, False), (0.3, True)])
def test_a_plan_to_the_start_waits_for_execute_only_from_beyond_reach(planner, lift, waits):
    planner.place_arm(shifted(MIDDLE, 0, 0, lift))
    reply = planner.probe.call(Trigger, "riem_lfd/plan_to_start")
    order = planner.answer_to(find_id(reply.message)).order
    assert reply.success
    assert order.confirm == waits
    assert pose_distance(order.trajectory.poses[-1], START) < 0.05


def test_a_plan_to_the_start_needs_the_current_pose(planner):
    time.sleep(1.5)
    reply = planner.probe.call(Trigger, "riem_lfd/plan_to_start")
    assert not reply.success
    assert "the current pose is unknown" in reply.message


def through(planner, poses):
    message = PoseArray(
        header=messages.to_header(0, BASE), poses=list(map(messages.to_pose, poses))
    )
    return planner.answer_after(lambda: planner.publish("riem_lfd/via_poses", message))


def test_via_poses_are_passed_in_order_and_the_last_is_the_goal(planner):
    planner.place_arm(START)
    poses = [SHOWN[30], SHOWN[70], SHOWN[50]]
    curve = through(planner, poses).plan.sample(5000.0)
    distances = [pose_distance(curve.poses, pose) for pose in poses[:2]]
    assert max(distance.min() for distance in distances) < 1e-4
    assert distances[0].argmin() < distances[1].argmin()
    assert_joins(curve, START, poses[-1])


@pytest.mark.parametrize(
    ("poses", "reason"),
    [([], "got 0"), ([END] * 257, "got 257"), ([MIDDLE * np.nan, END], "pose 1 of 2")],
)
def test_bad_via_poses_are_refused(planner, poses, reason):
    planner.place_arm(START)
    assert reason in through(planner, poses).refusal


def test_a_marker_on_one_side_gives_the_other_and_on_both_a_refusal(planner):
    for blocked, sign in ((NEAR_SIDE, 1), (FAR_SIDE, -1)):
        planner.set_obstacles(ball(blocked, 0.1))
        x, y = planner.ask(START, END).plan.positions[:, :2].T
        assert sign * (x[np.abs(y).argmin()] - 0.45) > 0.1
    planner.set_obstacles(ball(NEAR_SIDE, 0.12), ball(FAR_SIDE, 0.12, 1))
    assert "obstacle ball/" in planner.ask(START, END).refusal


def test_a_marker_that_cannot_be_used_blocks_every_kind_of_request(planner):
    planner.place_arm(START)
    mesh = ball((2, 2, 2), 0.1)
    mesh.type = Marker.MESH_RESOURCE
    for marker in (mesh, ball((2, 2, 2), 0.1, frame="camera")):
        planner.set_obstacles(marker)
        to_start = planner.probe.call(Trigger, "riem_lfd/plan_to_start").message
        reasons = planner.ask(goal=END).refusal, planner.ask().refusal, to_start
        assert all("obstacle ball/0 cannot be used" in reason for reason in reasons)
        assert "obstacle ball/0" in through(planner, [END]).refusal


def test_with_simulated_time_paused_ids_differ_and_a_foreign_frame_is_refused():
    with Planner({"use_sim_time": True}) as paused:
        answers = [paused.ask(START, END, frame) for frame in (BASE, "camera", f"/{BASE}")]
    assert len({answer.status.plan_id for answer in answers}) == 3
    assert f"from frame 'camera' to frame '{BASE}'" in answers[1].refusal
    assert_joins(answers[2].plan, START, END)


def test_a_key_pose_is_a_goal_by_its_name(planner):
    planner.place_arm(START)
    answer = planner.ask(None, np.eye(7)[6], "key_pose:end")
    assert_joins(answer.order.trajectory, START, SKILL.key_poses[-1].pose)
    assert "leave its pose untouched" in planner.ask(None, END, "key_pose:end").status.reason


def test_each_of_200_simultaneous_calls_is_answered(planner):
    # Its own deep queue keeps the answers while this process is held up.
    client = planner.probe.node.create_client(GetPlan, "plan_geodesic", qos_profile=SERVICE_QOS)
    wait_until(client.service_is_ready)
    request = GetPlan.Request(
        start=messages.to_pose_stamped(SHOWN[98], 0, BASE),
        goal=messages.to_pose_stamped(END, 0, BASE),
    )
    calls = [client.call_async(request) for _ in range(200)]
    wait_until(
        lambda: all(call.done() for call in calls),
        120,
        lambda: f"all answers: {sum(call.done() for call in calls)} came",
    )
    assert len({messages.nanoseconds(call.result().plan.header.stamp) for call in calls}) == 200


def test_a_refusal_carries_its_code_and_the_log_says_why_the_action_is_off(planner):
    assert planner.ask(START, shifted(END, 0, 5.0)).status.code is Code.OUT_OF_REACH
    absent = subprocess.run([sys.executable, "-c", "import riem_lfd_interfaces"]).returncode != 0
    assert ("the action riem_lfd/perform is off" in planner.process.output) == absent
