"""Plans that know the arm, judged by the follower's own inverse kinematics."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.arm import panda
from support.scenes import HOME, at, layout, slotting, tool_at

from riem_lfd_ros import Code, MotionState, Observation, PlanError, Policy
from riem_lfd_ros.geometry.poses import angle_between, pose_distance
from riem_lfd_ros.robot.inverse_kinematics import follow, reach
from riem_lfd_ros.robot.motion import JointState
from riem_lfd_ros.robot.settings import FollowerSettings

pytestmark = pytest.mark.slow
TOOL = tool_at(HOME)
JOINTS = reach(panda(), TOOL, np.array([0, 0, 0, -2.2, 0, 2.2, 0.8]))


def scene(part_degrees, slot_degrees, part=(0.5, -0.1), slot=(0.5, 0.1)):
    return {
        "part": at([*part, 0.02, np.radians(part_degrees)]),
        "slot": at([*slot, 0.03, np.radians(slot_degrees)]),
    }


def followed(plan):
    return follow(panda(), plan, JointState(JOINTS, 0 * JOINTS, 0 * JOINTS), FollowerSettings())


def degrees_turned(plan):
    return np.degrees(angle_between(plan.quaternions[1:], plan.quaternions[:-1]).sum())


def refusal(*request, **options):
    with pytest.raises(PlanError) as caught:
        slotting().plan(*request, **options)
    return caught.value


def test_it_goes_the_long_way_round_where_the_short_one_ends_at_a_limit():
    objects = scene(-90, 150)
    with pytest.raises(PlanError, match="panda_joint7 reaches its limit"):
        followed(slotting().plan(TOOL, objects=objects, variant=0))
    plan = slotting().plan(TOOL, objects=objects, arm=panda(), joints=JOINTS)
    assert np.ptp(followed(plan).positions[:, 6]) > np.pi


def test_without_an_arm_the_wrist_keeps_within_a_half_turn():
    plan = slotting().plan(TOOL, objects=scene(120, -120))
    x, y = plan.quaternions[:, :2].T
    assert np.abs(np.unwrap(2 * np.arctan2(y, x))).max() < np.radians(125)


@settings(max_examples=10)
@given(st.floats(0.05, 0.95))
def test_a_replan_keeps_the_long_way(share):
    objects = scene(-90, 150)
    plan = slotting().plan(TOOL, objects=objects, arm=panda(), joints=JOINTS)
    grasp, release = (stop.time for stop in plan.stops[1:3])
    time = grasp + share * (release - grasp)
    moved = {"slot": objects["slot"] + [0.01, 0, 0, 0, 0, 0, 0]}
    state = MotionState(plan.state_at(time).pose, np.zeros(6), np.zeros(6))
    again = slotting().plan(state, objects=moved, after="grasp", previous=plan)
    rest = plan.at(np.linspace(time, plan.duration, 200))
    assert degrees_turned(again) == pytest.approx(degrees_turned(rest), abs=15)


@settings(max_examples=25)
@given(st.integers(10, 10_000))
def test_the_follower_can_follow_what_is_planned_for_its_arm(seed):
    objects = {name: at(place) for name, place in layout(seed, yaw=1.5).items()}
    plan = slotting().plan(TOOL, objects=objects, arm=panda(), joints=JOINTS)
    assert pose_distance(panda().pose(followed(plan).positions[-1]), plan.poses[-1]) < 1e-6


@pytest.mark.parametrize(("name", "stage"), [("part", "grasp"), ("slot", "release")])
def test_what_is_out_of_reach_is_named_with_its_stage(name, stage):
    error = refusal(TOOL, objects=scene(0, 0, **{name: (0.92, 0.0)}), arm=panda(), joints=JOINTS)
    assert error.code is Code.KINEMATICS
    assert error.details == {"object": name, "key_pose": stage}
    assert f"{name!r} is out of the arm's reach in stage {stage}" in str(error)


def test_without_joints_it_finds_some():
    plan = slotting().plan(TOOL, objects=scene(20, 0), arm=panda())
    assert len(followed(plan).times) == len(plan.times)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"arm": "panda.urdf"}, "must be an Arm"),
        ({"joints": JOINTS}, "need an `arm`"),
        ({"arm": panda(), "joints": JOINTS[:6]}, "7 finite numbers"),
        ({"arm": panda(), "joints": JOINTS + np.nan}, "7 finite numbers"),
        ({"arm": panda(), "joints": JOINTS + 0.5}, "base_frame and tool_frame"),
    ],
)
def test_a_wrong_arm_is_refused(options, cause):
    error = refusal(TOOL, objects=scene(0, 0), **options)
    assert error.code is Code.INVALID_REQUEST and cause in str(error)


def test_a_policy_commands_joints_that_match_its_poses():
    policy, arm, joints, step = Policy(slotting(), panda()), panda(), JOINTS, 0
    with pytest.raises(PlanError, match="7 finite numbers"):
        policy.step(Observation(0.0, TOOL))
    while policy.stage != "end":
        seen = scene(-90, 150) if step < 10 else {"slot": scene(-90, 150)["slot"]}
        command = policy.step(Observation(step / 20, arm.pose(joints), None, seen, joints))
        assert policy.status == "running", policy.result
        assert pose_distance(arm.pose(command.joints), command.pose) < 1e-4
        assert np.abs(command.joints - joints).max() < 0.15
        assert (arm.lower < command.joints).all() and (command.joints < arm.upper).all()
        joints, step = command.joints, step + 1
    assert step > 50


def test_at_the_edge_of_the_reach_a_part_goes_to_the_near_side_of_its_place():
    def drawn_in(x):
        objects = scene(0, 0, slot=(x, 0.0))
        plans = (slotting().plan(TOOL, objects=objects, **arm) for arm in ({}, with_arm))
        free, reached = (plan.scene.model.task.stages[2].pose[0] for plan in plans)
        return free - reached

    with_arm, near, far = {"arm": panda(), "joints": JOINTS}, 0.6, 0.92
    for _ in range(14):
        try:
            drawn_in(middle := (near + far) / 2)
            near = middle
        except PlanError:
            far = middle
    assert drawn_in(0.6) == pytest.approx(0, abs=1e-4)
    assert drawn_in(near) == pytest.approx(2 * slotting().stages[2].frame.spread, abs=1e-4)


def test_near_a_singular_pose_the_tool_slows_down_for_the_elbow():
    def elbow_speed(**arm):
        joints = followed(slotting().plan(TOOL, objects=scene(0, 0, slot=(0.765, 0.0)), **arm))
        return np.abs(joints.velocities[joints.positions[:, 3] > -0.9, 3]).max()

    assert elbow_speed(arm=panda(), joints=JOINTS) < 0.25 < 0.5 < elbow_speed()
