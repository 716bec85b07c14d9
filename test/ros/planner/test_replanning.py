"""New plans during a motion. The test reports as the follower."""

import numpy as np
import pytest
from geometry_msgs.msg import PoseArray
from std_srvs.srv import Trigger
from support.planner import Planner, ball
from support.skills import example_skill
from trajectory_msgs.msg import MultiDOFJointTrajectory

from riem_lfd_ros.execution.protocol import NANOSECONDS, Feedback, Takeover, TakeoverPoint, find_id
from riem_lfd_ros.execution.status import State, Status
from riem_lfd_ros.geometry.poses import pose_distance, resample
from riem_lfd_ros.geometry.solids import Sphere
from riem_lfd_ros.ros import messages
from riem_lfd_ros.ros.common.status import StatusPublisher

SHOWN = resample(example_skill().demonstrations[0], 101)
START, END = SHOWN[0], SHOWN[-1]


@pytest.fixture(scope="module")
def running():
    with Planner() as planner:
        planner.follower = StatusPublisher(planner.probe.node, "follower")
        planner.place_arm(START)
        yield planner
        assert "Traceback" not in planner.process.output


@pytest.fixture
def planner(running):
    # A clock that goes back ends the wait for the last test's takeover.
    running.report(Feedback(stamp=0))
    running.set_obstacles()
    return running


def move(planner, order, time):
    """Report that a plan is running, and return the offer to take over at its `time`."""
    takeover = Takeover(order.plan_id, 2 * NANOSECONDS)
    point = TakeoverPoint(takeover, order.trajectory.state_at(time), "", time)
    now = order.trajectory.state_at(time - 0.5)
    planner.report(Feedback(NANOSECONDS, order.plan_id, "", now, point))
    return point


def passage(plan):
    return plan.positions[np.abs(plan.positions[:, 1]).argmin()]


def assert_takes_over(answer, point):
    first = answer.plan.state_at(0.0)
    assert answer.order.takeover == point.takeover
    assert np.linalg.norm(point.state.velocity) > 0.01
    assert pose_distance(first.pose, point.state.pose) < 1e-6
    assert first.velocity == pytest.approx(point.state.velocity, abs=1e-6)
    assert first.acceleration == pytest.approx(point.state.acceleration, abs=1e-6)


def test_a_request_during_a_motion_takes_over_and_only_one_at_a_time(planner):
    point = move(planner, planner.ask(goal=END).order, 1.5)
    answer = planner.ask(goal=SHOWN[60])
    assert_takes_over(answer, point)
    assert pose_distance(answer.plan.poses[-1], SHOWN[60]) < 1e-6
    assert "try again" in planner.ask(goal=END).refusal
    assert "riem_lfd/stop" in planner.probe.call(Trigger, "riem_lfd/plan_to_start").message
    planner.follower.publish(Status(State.REPLACED, "it did not run", answer.order.plan_id))
    planner.settle()
    assert_takes_over(planner.ask(goal=END), point)


def test_the_skill_does_not_begin_halfway_to_its_start(planner):
    planner.place_arm(END)
    plan_id = find_id(planner.probe.call(Trigger, "riem_lfd/plan_to_start").message)
    planner.place_arm(START)
    move(planner, planner.answer_to(plan_id).order, 2.0)
    assert "on its way to the start" in planner.ask().refusal


def test_a_moving_arm_with_no_offer_is_never_planned_for_as_if_at_rest(planner):
    order = planner.ask(goal=END).order
    planner.report(Feedback(1, order.plan_id, "", order.trajectory.state_at(2.0)))
    assert "the arm is moving" in planner.ask(goal=END).refusal


@pytest.mark.parametrize("goal", [END, None], ids=["goal", "whole skill"])
def test_an_obstacle_in_the_way_gives_a_takeover_to_the_same_end(planner, goal):
    order = planner.ask(goal=goal).order
    point, centre = move(planner, order, 1.0), passage(order.trajectory)
    answer = planner.answer_after(lambda: planner.set_obstacles(ball(centre, 0.05)))
    assert_takes_over(answer, point)
    assert "obstacle ball/0 blocks" in answer.status.reason
    assert pose_distance(answer.plan.poses[-1], order.trajectory.poses[-1]) < 1e-6
    assert [stop.name for stop in answer.order.stops] == [stop.name for stop in order.stops]
    assert example_skill().first_contact(order.trajectory, [Sphere(centre, 0.05)])
    assert example_skill().first_contact(answer.plan, [Sphere(centre, 0.05)]) is None


def test_an_obstacle_that_only_the_hand_could_hit_gives_a_wider_plan(planner):
    order = planner.ask(goal=END).order
    point, centre = move(planner, order, 1.0), passage(order.trajectory) + np.array([0, 0, 0.09])
    answer = planner.answer_after(lambda: planner.set_obstacles(ball(centre, 0.03)))
    assert_takes_over(answer, point)
    assert example_skill().first_contact(answer.plan, [Sphere(centre, 0.03)]) is None


def test_an_obstacle_behind_the_arm_or_far_off_changes_nothing(planner):
    order = planner.ask(goal=END).order
    move(planner, order, 0.7 * order.trajectory.duration)
    before = len(planner.statuses())
    planner.set_obstacles(ball(SHOWN[5, :3], 0.03), ball((1, 1, 1), 0.1, 1))
    assert len(planner.statuses()) == before


def test_with_no_way_left_it_says_so_once_and_publishes_no_plan(planner):
    move(planner, planner.ask(goal=END).order, 1.0)
    before = len(planner.statuses()), len(planner.trajectories)
    answer = planner.answer_after(lambda: planner.set_obstacles(ball(END[:3], 0.05)))
    planner.settle()
    assert "blocks the running plan, and no other was found" in answer.refusal
    assert (len(planner.statuses()) - 1, len(planner.trajectories)) == before


def test_a_replan_that_came_late_is_made_again(planner):
    order = planner.ask(goal=END).order
    move(planner, order, 1.0)
    first = planner.answer_after(
        lambda: planner.set_obstacles(ball(passage(order.trajectory), 0.05))
    )
    point = move(planner, order, 1.3)
    late = Status(State.REFUSED, "late", first.order.plan_id, {"late": "true"})
    assert_takes_over(planner.answer_after(lambda: planner.follower.publish(late)), point)


def test_a_replan_keeps_the_via_poses_ahead_and_drops_those_behind(planner):
    behind, ahead = SHOWN[[8, 97]] + np.outer([0.008, 0.015], np.eye(7)[2])
    request = PoseArray(poses=[messages.to_pose(pose) for pose in (behind, ahead, END)])
    order = planner.answer_after(lambda: planner.publish("riem_lfd/via_poses", request)).order
    plan = order.trajectory
    move(planner, order, plan.times[pose_distance(plan.poses, SHOWN[16]).argmin()])
    answer = planner.answer_after(lambda: planner.set_obstacles(ball(SHOWN[50, :3], 0.05)))
    curve = answer.plan.sample(5000.0).poses
    assert pose_distance(curve, ahead).min() < 1e-4
    assert pose_distance(curve, behind).min() > 1e-3


def test_a_malformed_report_does_not_end_the_planner(planner):
    planner.keep_publishing(messages.COMMANDED_TOPIC, MultiDOFJointTrajectory())
    planner.process.wait_for_output("cannot replan")
    assert planner.ask(goal=END).order.takeover is None
