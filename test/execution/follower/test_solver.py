"""Inverse kinematics, timing and collisions on whole paths."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.arm import ACCELERATION, BASE, HOME, JERK, TOOL, VELOCITY, chain, line, panda

from riem_lfd_ros.errors import PlanError
from riem_lfd_ros.execution.follower.joint_solver import JointSolver
from riem_lfd_ros.execution.follower.playback import Playback
from riem_lfd_ros.execution.follower.solver import Solver, Start
from riem_lfd_ros.execution.protocol import ExecutionRequest
from riem_lfd_ros.geometry.poses import pose_distance
from riem_lfd_ros.geometry.solids import Box, Cylinder, Sphere, distances, obstacle_rows
from riem_lfd_ros.geometry.trajectory import Stop, Trajectory
from riem_lfd_ros.robot import inverse_kinematics
from riem_lfd_ros.robot.collisions import Links
from riem_lfd_ros.robot.contacts import tool_contact
from riem_lfd_ros.robot.inverse_kinematics import reach
from riem_lfd_ros.robot.motion import JointCurve
from riem_lfd_ros.robot.settings import FollowerSettings

START = panda().pose(HOME)


@cache
def solver(share=1.0, jerk_share=1.0):
    return JointSolver(FollowerSettings(), panda(), ACCELERATION * share, JERK * jerk_share)


def solve(plan, joints=HOME, obstacles=(), stops=(), using=None):
    start = Start.at_rest(panda().pose(joints), joints)
    return (using or solver()).solve(ExecutionRequest(1, BASE, TOOL, plan, stops), start, obstacles)


@cache
def crossing():
    return solve(line(START, (0, 0.4, 0)))


def differences(motion):
    joints = motion.joints.at(np.arange(-0.005, motion.end + 0.005, 0.001)).positions
    return [np.abs(np.diff(joints, order, axis=0)).max(axis=0) * 1000**order for order in (1, 2, 3)]


def vectors(size):
    return st.tuples(*[st.floats(-size, size)] * 3)


@settings(max_examples=20)
@given(vectors(0.12), vectors(0.4), st.floats(0.2, 3.0))
def test_the_joints_follow_any_line_within_tolerance_and_limits(shift, turn, seconds):
    plan = line(START, shift, seconds, turn)
    motion = solve(plan)
    times = np.linspace(0, motion.end, 300)
    pairs = zip(motion.joints.at(times).positions, motion.tool.at(times).poses, strict=True)
    errors = np.array([panda().error(*pair) for pair in pairs])
    assert np.linalg.norm(errors[:, :3], axis=1).max() < 0.0005
    assert np.degrees(np.linalg.norm(errors[:, 3:], axis=1)).max() < 0.1
    dense = plan.at(np.linspace(0, seconds, 5000)).poses
    assert (
        max(pose_distance(dense, pose).min() for pose in motion.tool.at(times[::10]).poses) < 1e-4
    )
    for found, limit in zip(differences(motion), (VELOCITY, ACCELERATION, JERK), strict=True):
        assert (found <= limit).all()
    assert np.array_equal(motion.joints.positions[0], HOME)
    assert not motion.joints.velocities[[0, -1]].any()


def test_a_plan_within_the_limits_keeps_its_timing():
    assert solve(line(START, (0, 0.3, 0), 2.5)).end == 2.5


def test_only_the_part_that_needs_it_is_slowed_and_a_hold_keeps_its_length():
    slow = line(START, (0, 0.1, 0), 3.0)
    hold = line(slow.poses[-1], (0, 0, 0), 0.5, count=2)
    plan = chain(slow, hold, line(slow.poses[-1], (0, 0.2, 0), 0.4))
    motion = solve(plan, stops=(Stop("pause", 3.0, 0.5),))
    assert pose_distance(motion.tool.state_at(2.0).pose, plan.state_at(2.0).pose) < 1e-9
    arrival = motion.stops[0].time
    assert not motion.tool.at(np.linspace(arrival, arrival + 0.4999, 9)).velocities.round(9).any()
    assert motion.tool.state_at(arrival + 0.55).velocity[1] > 1e-4
    assert 0.2 * 1.875 / 0.5 <= motion.end - arrival - 0.5 < 1.6


@pytest.mark.parametrize(("share", "jerk_share"), [(0.05, 1.0), (1.0, 0.001)])
def test_low_acceleration_or_jerk_limits_slow_the_path(share, jerk_share):
    motion = solve(line(START, (0, 0.3, 0), 2.0), using=solver(share, jerk_share))
    _, acceleration, jerk = differences(motion)
    assert motion.end > 2.5
    assert (acceleration <= ACCELERATION * share).all() and (jerk <= JERK * jerk_share).all()


def test_a_joint_slows_down_before_its_position_limit():
    joints = np.r_[HOME[:6], 1.8]
    motion = solve(line(panda().pose(joints), (0, 0, 0), 1.0, (0, 0, -1.0)), joints)
    _, position, velocity, _ = motion.joints.at(np.arange(0, motion.end, 0.001))
    assert position[:, 6].max() > 2.75
    assert (velocity[:, 6] <= np.sqrt(2 * (panda().upper[6] - position[:, 6]))).all()


def test_the_spare_joint_keeps_the_arm_off_a_limit(monkeypatch):
    joints = np.array([2.55, -0.3, 0.0, -2.3, 0.0, 2.0, 0.8])
    pose = panda().pose(joints)
    turned = np.array([[np.cos(0.7), -np.sin(0.7)], [np.sin(0.7), np.cos(0.7)]]) @ pose[:2]
    plan = line(pose, (*(turned - pose[:2]), 0), 3.0, (0, 0, 0.7))
    assert solve(plan, joints).joints.positions[:, 0].max() < panda().upper[0] - 0.05
    monkeypatch.setattr(inverse_kinematics, "PUSH_GAIN", 0.0)
    with pytest.raises(PlanError, match="panda_joint1 reaches its limit"):
        solve(plan, joints)


def test_going_back_and_forth_does_not_wind_the_elbow_up():
    joints = HOME
    for shift in [0.3, -0.3] * 8:
        joints = solve(line(panda().pose(joints), (0, shift, 0)), joints).joints.positions[-1]
    assert np.abs(joints - HOME).max() < 0.5


@pytest.mark.parametrize(
    ("shift", "turn", "words"),
    [
        ((0.6, 0, 0), (0, 0, 0), "leaves the arm's reach or is singular"),
        ((0, 0, 0), (0, 0, -5.0), "panda_joint7 reaches its limit"),
    ],
)
def test_a_path_that_the_arm_cannot_follow_is_refused_with_the_place(shift, turn, words):
    with pytest.raises(PlanError, match=rf"{words} at \d\.\d\d s, with the tool at 0\.\d+ -0\.2"):
        solve(line(START, shift, 6.0, turn))


def test_a_path_into_the_arms_own_base_is_refused():
    joints = np.array([0.0, 0.0, 0.0, -2.2, 0.0, 0.7, 0.8])
    with pytest.raises(PlanError, match=r"panda_\w+ would hit panda_link[01] at \d"):
        solve(line(panda().pose(joints), (-0.2, 0, -0.1)), joints)


@pytest.mark.slow
@settings(max_examples=25)
@given(st.sampled_from([Sphere, Box, Cylinder]), vectors(0.25))
def test_skipping_ahead_finds_the_contact_that_a_dense_check_finds(kind, shift):
    size = {Sphere: [0.005], Box: [(0.1, 0.001, 0.1)], Cylinder: [0.002, 0.2]}[kind]
    obstacles = [kind(np.add((0.35, 0.1, 0.5), shift), *size)]
    joints, links = crossing().joints, Links(panda())
    gap, times = links.gauge(obstacles, 0.005), np.linspace(0, 2, 200)
    gaps = np.array([gap(row)[0] for row in joints.at(times).positions])
    contact = links.contact(joints, obstacles, 0.005, 0.0)
    assert (gaps[times < (contact.time if contact else 3)] > -0.001).all()
    assert contact is None or gap(joints.state_at(contact.time).position)[0] < 1e-4


def test_links_are_checked_where_the_tool_is_clear():
    plan = line(START, (0, 0.4, 0))
    shelf = Box((0.2, 0.2, 0.6), (0.2, 0.002, 0.2), name="the shelf")
    assert tool_contact(plan, [shelf], np.array([[0, 0, 0, 0.02]]), 0.0) is None
    with pytest.raises(PlanError, match=r"panda_link\d would hit the shelf at 1\.\d\d s"):
        solve(plan, obstacles=[shelf])


def test_links_meet_voxels_where_they_meet_the_box_that_those_fill():
    shelf, offsets = Box((0.2, 0.2, 0.6), (0.2, 0.01, 0.2)), np.array(list(np.ndindex(20, 1, 20)))
    voxels = Box(shelf.centre, [0.01] * 3).copies_at(
        shelf.centre + 0.01 * (offsets - [9.5, 0, 9.5])
    )
    times = [solver().contact(crossing(), scene).time for scene in ([shelf], voxels)]
    assert times[1] == pytest.approx(times[0], abs=0.01)


def test_the_table_under_the_base_and_a_post_below_the_hand_are_no_contact():
    table, post = Box((0.3, 0, -0.05), (2, 2, 0.1)), Cylinder((0.49, 0, 0.1), 0.02, 0.2)
    assert solve(line(START, (0, 0.4, 0), 4.0), obstacles=[table, post]).end == 4.0


@given(st.floats(0.05, 0.35))
def test_a_thin_wall_between_two_waypoints_is_found_where_it_is(distance):
    plan = line(START, (0, 0.4, 0), count=2)
    wall = Box(START[:3] + np.array([0, distance, 0]), (1, 1e-4, 1))
    checker = Solver(FollowerSettings(tool_radius=0.002))
    motion = checker.solve(ExecutionRequest(1, BASE, TOOL, plan), Start.at_rest(START, None), ())
    reached = motion.tool.state_at(checker.contact(motion, [wall]).time).pose[1] - START[1]
    assert distance - 0.0021 < reached < distance - 0.0009


def test_distances_match_closed_forms():
    lying = (np.sin(np.pi / 4), 0, 0, np.cos(np.pi / 4))
    solids = Sphere((0, 0, 0), 1), Box((0, 0, 0), (2, 4, 6)), Cylinder((0, 0, 0), 1, 4, lying)
    found = distances(np.array([[4.0, 6, 0], [0, 0, 0.5]]), obstacle_rows(solids))
    assert found == pytest.approx(np.array([[np.hypot(4, 6) - 1, 5, 5], [-0.5, -1, -0.5]]))


def test_malformed_motion_is_refused_in_cartesian_mode_too():
    def refusal(plan):
        with pytest.raises(PlanError) as caught:
            request = ExecutionRequest(1, BASE, TOOL, plan)
            Solver(FollowerSettings()).solve(request, Start.at_rest(START, None), ())
        return str(caught.value)

    plan = line(START, (0, 0.3, 0))
    assert "not at rest at its end" in refusal(plan.at(plan.times[:20]))
    later = plan.at(plan.times[10:])
    moving = Trajectory(
        later.times - later.times[0], later.poses, later.velocities, later.accelerations
    )
    assert "not at rest at its start" in refusal(moving)
    assert "even 20 times slower" in refusal(line(START, (0, 0.3, 0), 0.001, count=2))
    assert "over the limit" in refusal(line(START, (0, 0.3, 0), 1e5))


def test_reach_finds_the_joints_of_a_pose_or_says_that_there_are_none():
    pose = np.array([0.45, 0.25, 0.18, 1.0, 0, 0, 0])
    assert pose_distance(panda().pose(reach(panda(), pose, HOME)), pose) < 1e-8
    with pytest.raises(PlanError, match=r"cannot reach 2\.45"):
        reach(panda(), pose + np.eye(7)[0] * 2, HOME)


def test_a_joint_curve_reproduces_a_quintic_and_its_derivatives():
    quintic = np.polynomial.Polynomial([1, -2, 3, 0.5, -1, 0.25])
    knots, times = np.array([0.0, 0.3, 2.0]), np.linspace(0, 2, 17)
    curve = JointCurve(knots, *(quintic.deriv(order)(knots)[:, None] for order in range(3)))
    for order, found in enumerate(curve.derivatives(times, 4)):
        assert found[:, 0] == pytest.approx(quintic.deriv(order)(times))


@given(st.booleans(), st.integers(0, 6 * 10**8))
def test_a_playbacks_rates_are_the_derivatives_of_its_time(eases_in, onset):
    step = 10**5
    playback = Playback(0, 2.0, 0.3 * eases_in, onset=onset, braking=0.3)
    time, rate, change = playback.map(np.arange(step, 10**9, step))
    assert np.abs(np.gradient(time, step / 1e9) - rate).max() < 1e-3
    assert np.abs(np.gradient(rate, step / 1e9) - change).max() < 1e-2
    assert np.abs(change).max() <= 1.5 / 0.3 + 1e-9 and rate.min() >= 0 == rate[-1]
