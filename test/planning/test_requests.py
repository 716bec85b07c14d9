"""The promises of a plain plan, and the requests that break similar tools."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from support.motions import displaced, near_example
from support.skills import example_skill

from benchmarks.promises import Judge
from riem_lfd_ros import Code, Plan, PlanError, SettingsError, Skill, Sphere
from riem_lfd_ros.geometry.poses import arc_lengths, pose_distance

SKILL = example_skill()
JUDGE = Judge(SKILL)
DEMO = SKILL.demonstrations[0]
FLIP = np.array([1, 1, 1, -1, -1, -1, -1])


@given(near_example(0.074), near_example(0.074))
def test_any_two_poses_within_reach_get_a_plan_that_keeps_every_promise(start, goal):
    assert JUDGE.broken(SKILL.plan(start, goal), start, goal) == []


@given(near_example(), near_example())
def test_a_narrower_corridor_is_kept(start, goal):
    narrow = SKILL.with_settings(corridor_radius=0.01, corridor_degrees=4)
    assert Judge(narrow).broken(narrow.plan(start, goal), start, goal) == []


@pytest.mark.parametrize("gain", [30.0, np.nan])
def test_a_field_gone_wrong_is_repaired_and_says_so(gain):
    field = {name: np.float32(gain) * weights for name, weights in SKILL.model.field.items()}
    plan = Skill(replace(SKILL.model, field=field)).plan(DEMO[5], DEMO[70])
    assert plan.source == "repaired"
    assert JUDGE.broken(plan, DEMO[5], DEMO[70]) == []
    assert SKILL.plan(DEMO[5], DEMO[70]).source == "node"


def test_a_negated_or_rounded_quaternion_gives_the_same_plan():
    plan = SKILL.plan(DEMO[3], DEMO[60])
    np.testing.assert_array_equal(SKILL.plan(DEMO[3], DEMO[60] * FLIP).table(), plan.table())
    rounded = SKILL.plan(DEMO[3], np.r_[DEMO[60, :3], DEMO[60, 3:].round(3)])
    assert pose_distance(rounded.poses, plan.poses).max() < 1e-3


@pytest.mark.parametrize(
    ("goal", "reason"),
    [
        ([np.nan, 0, 0, 0, 0, 0, 1], "goal must be finite"),
        ([1e300, 0, 0], "goal must be finite"),
        ([0.45, 0.25, 0.18, 0, 0, 0, 0], "has length 0.000"),
        ([0.45, 0.25, 0.18, 1, 1, 0, 0], "has length 1.414"),
        ([1, 2], "x y z qx qy qz qw"),
        ({"x": 1}, "x y z qx qy qz qw"),
        ("nowhere", "choose from: start, end"),
        (
            DEMO[-1] + [0, 5, 0, 0, 0, 0, 0],
            r"goal is 4\.9\d\d m .* nearest demonstrated pose is 0\.4",
        ),
    ],
)
def test_a_bad_goal_is_refused_with_the_reason(goal, reason):
    with pytest.raises(PlanError, match=reason):
        SKILL.plan(DEMO[0], goal)


def test_only_the_start_may_lie_below_the_floor():
    poses = np.concatenate(SKILL.demonstrations)
    dipping, low = (poses[poses[:, 2].argmin()] - depth * np.eye(7)[2] for depth in (0.0034, 0.02))
    for start, goal in ((DEMO[50], dipping), (low, DEMO[50])):
        assert JUDGE.broken(SKILL.plan(start, goal), start, goal) == []
    for role, goal, via in (("goal", low, []), ("via pose 1", DEMO[60], [low])):
        with pytest.raises(PlanError, match=f"{role} is 20.0 mm below") as refusal:
            SKILL.plan(DEMO[50], goal, via=via)
        assert refusal.value.code == Code.BELOW_FLOOR
    lowered = SKILL.with_settings(floor_margin=0.03)
    assert Judge(lowered).broken(lowered.plan(DEMO[50], low), DEMO[50], low) == []


def test_a_quaternion_in_the_wrong_order_is_named_as_the_cause():
    with pytest.raises(PlanError, match=r"orientation is the cause.*order w x y z") as refusal:
        SKILL.plan(DEMO[0], DEMO[-1, [0, 1, 2, 6, 3, 4, 5]])
    assert refusal.value.details["quaternion_order"] == "wxyz"


def test_a_start_equal_to_the_goal_holds_still():
    plan = SKILL.plan(DEMO[20], DEMO[20])
    assert JUDGE.broken(plan, DEMO[20], DEMO[20]) == []
    assert pose_distance(plan.poses, DEMO[20]).max() < 1e-9


@pytest.mark.parametrize(("first", "last"), [(-9, -1), (0, 50), (70, 10), (40, 41)])
def test_a_part_or_a_reversal_travels_only_that_stretch(first, last):
    plan, arc = SKILL.plan(DEMO[first], DEMO[last]), arc_lengths(DEMO)
    assert arc_lengths(plan.poses)[-1] == pytest.approx(abs(arc[last] - arc[first]), rel=0.08)
    assert JUDGE.stray(plan.poses).max() < 0.015


def test_the_allowance_of_a_far_start_fades_along_the_path():
    start = displaced(DEMO[0], [0, -0.06, 0, 0, 0, 0])
    outside = JUDGE.outside(SKILL.plan(start, DEMO[60]).sample(100).poses)
    assert outside[0] > 0.005
    assert outside[len(outside) // 2 :].max() < 0


def test_a_bare_position_takes_an_orientation_shown_there():
    plan = SKILL.plan(DEMO[0, :3], DEMO[-1, :3])
    np.testing.assert_array_equal(plan.positions[[0, -1]], DEMO[[0, -1], :3])
    assert pose_distance(plan.poses[[0, -1]], DEMO[[0, -1]]).max() < 0.015


def test_a_batch_gives_each_pair_its_plan_or_its_error():
    random, poses = np.random.default_rng(0), np.concatenate(SKILL.demonstrations)
    starts, goals = random.choice(poses, (2, 150))
    goals[3, 0], goals[70, 1], starts[149, 3:] = np.nan, 9.0, 0.0
    plans = SKILL.plan_batch(starts, goals)
    assert [k for k, plan in enumerate(plans) if not isinstance(plan, Plan)] == [3, 70, 149]
    assert "beyond the reach" in str(plans[70])
    for k in (0, 4, 71, 148):
        single = SKILL.plan(starts[k], goals[k])
        np.testing.assert_allclose(plans[k].poses, single.poses, atol=1e-5)


def test_a_batch_takes_lists_names_and_nothing():
    (plan,) = SKILL.plan_batch(["start"], [DEMO[30, :3].tolist()])
    np.testing.assert_array_equal(plan.positions[-1], DEMO[30, :3])
    assert SKILL.plan_batch([], []) == []
    with pytest.raises(PlanError, match="one length"):
        SKILL.plan_batch(DEMO[:2], DEMO[:3])


def test_tolerance_moves_only_a_refused_goal_and_no_further_than_it_says():
    np.testing.assert_array_equal(SKILL.plan(DEMO[0], DEMO[50], tolerance=0.1).poses[-1], DEMO[50])
    high = displaced(DEMO[50], [0, 0, 0.11, 0, 0, 0])
    assert 0 < np.linalg.norm(SKILL.plan(DEMO[0], high, tolerance=0.05).poses[-1] - high) <= 0.05
    with pytest.raises(PlanError, match="beyond the reach"):
        SKILL.plan(DEMO[0], high, tolerance=0.005)
    ball = [Sphere(DEMO[-1, :3] + [0, 0.01, 0], 0.01)]
    moved = SKILL.plan(DEMO[0], DEMO[-1], obstacles=ball, tolerance=0.04)
    assert JUDGE.broken(moved, DEMO[0], moved.poses[-1], ball) == []


def test_the_way_to_the_start_is_by_the_corridor_or_else_straight_and_slow():
    starts = np.array([demo[0] for demo in SKILL.demonstrations])
    near = SKILL.plan_to_start(DEMO[40])
    assert JUDGE.broken(near, DEMO[40], near.poses[-1]) == []
    far = SKILL.plan_to_start(displaced(DEMO[0], [0, 0, 0.3, 0.05, 0, 0]))
    assert far.source == "straight"
    assert np.linalg.norm(far.sample(200).velocities[:, :3], axis=1).max() <= 0.05
    for plan in (near, far):
        assert pose_distance(starts, plan.poses[-1]).min() < 1e-9
    with pytest.raises(PlanError, match="lamp blocks"):
        SKILL.plan_to_start(far.poses[0], [Sphere(far.positions[50], 0.01, name="lamp")])


@pytest.mark.parametrize("change", [{"max_speed": 0}, {"max_sped": 1}, {"pace": "fast"}])
def test_a_bad_setting_is_refused_by_name(change):
    with pytest.raises(SettingsError, match=next(iter(change))):
        SKILL.with_settings(**change)


@pytest.mark.slow
def test_planning_imports_neither_torch_nor_ros():
    program = (
        "import sys; from riem_lfd_ros import Skill, files;"
        "skill = Skill.load(files.example_skill_directory()); skill.warm_up(); skill.plan();"
        "sys.exit(' '.join({'torch', 'rclpy'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_matrix_is_refused_by_its_shape():
    with pytest.raises(PlanError, match=r"got an array of shape \(4, 4\)$"):
        SKILL.plan(np.eye(4), "end")


def test_a_batch_takes_the_rows_of_a_data_frame_and_refuses_what_has_no_order():
    class Frame(dict):
        """Like a data frame, it is indexed by column and converts to rows."""

        def __array__(self, *_, **__):
            return np.stack(list(self.values()), axis=1)

    starts, goals = (Frame(zip("xyz", DEMO[k : k + 3, :3].T, strict=True)) for k in (0, 60))
    ends = [plan.positions[-1] for plan in SKILL.plan_batch(starts, goals)]
    np.testing.assert_allclose(ends, DEMO[60:63, :3])
    for places in ({"start"}, {"a": DEMO[0]}, "end"):
        with pytest.raises(PlanError, match="must be lists of poses"):
            SKILL.plan_batch(places, places)
