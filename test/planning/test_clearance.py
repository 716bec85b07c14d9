"""The hand and its load among obstacles."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support.scenes import HOME, at, layout, slotting, tool_at
from support.skills import example_skill

from benchmarks.clearance import Hand, placed
from benchmarks.promises import Judge
from riem_lfd_ros import Box, Code, Cylinder, PlanError, Settings, SettingsError, Sphere, Trajectory
from riem_lfd_ros.geometry.tool_shapes import tool_spheres
from riem_lfd_ros.geometry.transforms import compose

CUP = example_skill()
DOWN = np.array([0.4, 0, 0.2, 1, 0, 0, 0])
STILL = Trajectory(np.arange(2.0), np.array([DOWN, DOWN]), np.zeros((2, 6)), np.zeros((2, 6)))
BESIDE_PALM = [Sphere((0.4, 0.11, 0.28), 0.005)]
# The part is grasped 20 mm above the table, and put down 40 mm above it.
TABLE = Box((0.5, 0, -0.025), (1, 1, 0.05), name="the table")
UP = np.array([0, 0, 1.0])


@pytest.fixture(scope="module")
def picking():
    skill = slotting().with_settings(tool_shape="franka_hand")
    return skill.placed({name: at(place) for name, place in layout(0).items()})


def key(skill, name):
    return next(key.pose for key in skill.key_poses if key.name == name)


def beside(pose, *offset):
    return compose(pose, np.r_[offset, 0, 0, 0, 1])[:3]


def assert_blocked(skill, obstacle, **options):
    with pytest.raises(PlanError) as refusal:
        skill.plan(obstacles=[TABLE, obstacle], **options)
    assert refusal.value.code is Code.BLOCKED
    assert obstacle.name in refusal.value.details["obstacles"]


def test_a_franka_skill_clears_its_hand_unless_the_user_gives_a_ball_or_spheres():
    assert CUP.first_contact(STILL, BESIDE_PALM) == (0, BESIDE_PALM[0])
    for radius in (0.02, 0.1):
        assert CUP.with_settings(tool_radius=radius).first_contact(STILL, BESIDE_PALM) is None
    assert CUP.with_settings(tool_radius=0.13).first_contact(STILL, BESIDE_PALM)
    for y, touches in ((-0.1, True), (0.1, False)):
        own = CUP.with_settings(tool_shape=[[0, y, -0.08, 0.01]])
        assert bool(own.first_contact(STILL, BESIDE_PALM)) == touches


def test_the_shape_goes_by_the_tool_frame():
    assert len(tool_spheres("auto", 0.02, "tool0")) == 1
    assert len(tool_spheres("auto", 0.06, "fr3_hand_tcp")) == 1
    tip, flange = (tool_spheres("auto", 0.02, f"left_fr3_{link}") for link in ("hand_tcp", "hand"))
    assert len(tip) > 1
    np.testing.assert_allclose(flange - tip, np.tile([0, 0, 0.1034, 0], (len(tip), 1)))


@pytest.mark.parametrize(
    "shape", ["robotiq", [], [[0, 0, 1]], [[0, 0, 0, -1]], [[0, 0, 80, 48]], 3]
)
def test_a_malformed_shape_is_refused(shape):
    with pytest.raises(SettingsError, match="tool_shape must be"):
        CUP.with_settings(tool_shape=shape)


def test_spheres_and_a_ball_outlast_saving():
    for change in ({"tool_shape": [[0, 0, -0.1, 0.05]]}, {"tool_radius": 0.02}):
        settings = CUP.with_settings(**change).settings
        assert Settings.from_mapping(settings.to_mapping()) == settings != CUP.settings


def test_a_stated_load_is_carried_throughout_a_skill_with_no_gripper():
    below = [Sphere(DOWN[:3] - 0.06 * UP, 0.005)]
    assert CUP.first_contact(STILL, below) is None
    assert CUP.with_settings(load_radius=0.06).first_contact(STILL, below)


@pytest.mark.slow
@given(st.integers(0, 10_000))
def test_a_turn_on_the_spot_meets_what_a_dense_check_meets(seed):
    random = np.random.default_rng(seed)
    turn = Rotation.from_rotvec(random.uniform(-1.7, 1.7, 3)) * Rotation.from_quat(DOWN[3:])
    poses = np.array([DOWN, [*DOWN[:3], *turn.as_quat()]])
    motion, hand = Trajectory(STILL.times, poses, STILL.velocities, STILL.velocities), Hand(CUP)
    dense = motion.sample(4000)
    swept = placed(dense.poses, hand.spheres())[2000, random.integers(1, 5)]
    pin = Cylinder(DOWN[:3] + (swept - DOWN[:3]) * random.uniform(1.2, 1.6), 0.0005, 0.01)
    gaps, found = hand.gaps(pin, dense.poses).min(1), CUP.first_contact(motion, [pin])
    assert (gaps[dense.times < (found[0] if found else 2)] > -0.0002).all()
    assert found is None or hand.gaps(pin, motion.at(found[0]).poses).min() < 1e-9


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["franka_hand", "ball"])
def test_a_pick_succeeds_on_a_table_wherever_the_objects_lie(shape):
    skill = slotting().with_settings(tool_shape=shape)
    for seed in range(10, 16):
        objects = {name: at(place) for name, place in layout(seed).items()}
        free, plan = (
            skill.plan(tool_at(HOME), objects=objects, obstacles=o) for o in ([], [TABLE])
        )
        np.testing.assert_array_equal(plan.poses, free.poses)
        assert skill.first_contact(plan, [TABLE]) is None


@pytest.mark.slow
def test_the_part_may_be_an_obstacle_too_and_the_judge_agrees(picking):
    grasp, release = key(picking, "grasp"), key(picking, "release")
    solids = [TABLE, Box(grasp[:3], (0.04, 0.04, 0.04), grasp[3:])]
    start, end, judge = key(picking, "start"), key(picking, "end"), Judge(picking)
    assert judge.broken(picking.plan(obstacles=solids), start, end, solids) == []
    for first, last in ((start, grasp), (grasp, release)):
        plan = picking.plan(first, last, obstacles=solids)
        assert judge.broken(plan, first, last, solids) == []
        assert picking.first_contact(plan, solids) is None


@pytest.mark.slow
def test_the_hand_comes_no_nearer_to_the_table_than_was_shown(picking):
    grasp = key(picking, "grasp")
    with pytest.raises(PlanError, match="mm from the table; the hand"):
        picking.plan("start", grasp - np.r_[0.004 * UP, 0, 0, 0, 0], obstacles=[TABLE])
    # The same height is too low away from the grasp, and the judge knows both.
    for shift in ([0, 0, -0.004], [0.1, 0, 0]):
        poses = np.array([grasp, grasp]) + np.r_[shift, 0, 0, 0, 0]
        low = Trajectory(STILL.times, poses, STILL.velocities, STILL.velocities)
        assert picking.first_contact(low, [TABLE]) == (0, TABLE)
        assert not Hand(picking).clears(low, (), [TABLE])


@pytest.mark.slow
def test_what_the_recordings_would_have_hit_is_refused(picking):
    grasp, release = key(picking, "grasp"), key(picking, "release")
    assert_blocked(picking, Box(grasp[:3] - 0.026 * UP, (0.3, 0.3, 0.05), name="a higher table"))
    assert_blocked(picking, Box(grasp[:3] + 0.03 * UP, (0.2, 0.2, 0.002), name="a lid"))
    assert_blocked(picking, Sphere(grasp[:3], 0.05, name="a ball on the part"))
    assert_blocked(picking, Sphere(beside(grasp, 0, 0.1, -0.08), 0.01, name="at the palm"))
    assert_blocked(picking, Box(release[:3], (0.04, 0.04, 0.04), release[3:], name="a second part"))
    rod = Box(beside(grasp, 0, 0.008, -0.025), (0.2, 0.002, 0.002), grasp[3:], name="a rod")
    assert_blocked(picking, rod)


@pytest.mark.slow
def test_the_load_counts_from_the_grasp_to_the_release(picking):
    large, plan = picking.with_settings(load_radius=0.07), picking.plan()
    times = {stop.name: stop.time for stop in plan.stops}
    behind = Sphere(plan.positions[0] - [0.07, 0, 0], 0.005)
    midway = np.abs(plan.positions[:, 1] - 0.05).argmin()
    below = Sphere(plan.positions[midway] - 0.07 * UP, 0.005)
    assert picking.first_contact(plan, [behind, below]) is None
    time, touched = large.first_contact(plan, [behind, below])
    assert touched is below and times["grasp"] < time < times["release"]
    wide = large.with_settings(min_corridor_radius=0.04)
    detour = wide.plan(obstacles=[TABLE, below])
    ends = key(wide, "start"), key(wide, "end")
    assert Judge(wide).broken(detour, *ends, [TABLE, below]) == []
    assert "clearance" in Judge(wide).broken(plan, *ends, [below])
