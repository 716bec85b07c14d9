import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.motions import displaced, near_example
from support.skills import example_skill

from benchmarks.promises import Judge
from riem_lfd_ros import Box, PlanError
from riem_lfd_ros.geometry.poses import pose_distance

SKILL = example_skill()
JUDGE = Judge(SKILL)
DEMO = SKILL.demonstrations[0]


def passing(plan, via):
    """Return the waypoint at which the plan is exactly on each pose, in order."""
    rows = [0]
    for pose in via:
        rows.append(
            rows[-1] + np.flatnonzero(pose_distance(plan.poses[rows[-1] :], pose) < 1e-6)[0]
        )
    return rows[1:]


@pytest.mark.slow
@given(st.lists(near_example(0.06), min_size=3, max_size=6))
def test_every_via_pose_is_passed_exactly_and_in_order(poses):
    plan = SKILL.plan(poses[0], poses[-1], via=poses[1:-1])
    assert len(passing(plan, poses[1:-1])) == len(poses) - 2
    assert JUDGE.broken(plan, poses[0], poses[-1], via=poses[1:-1]) == []


def test_the_tool_does_not_stop_at_poses_on_its_way():
    via = [displaced(DEMO[30], [0, 0, 0.02, 0, 0, 0]), DEMO[55], DEMO[57], DEMO[80]]
    plan = SKILL.plan(DEMO[0], DEMO[-1], via=via)
    assert np.linalg.norm(plan.velocities[passing(plan, via), :3], axis=1).min() > 0.07


def test_the_tool_stops_where_it_turns_back():
    plan = SKILL.plan(DEMO[10], DEMO[20], via=[DEMO[50]])
    assert not plan.velocities[passing(plan, [DEMO[50]])].any()


def test_via_poses_and_obstacles_hold_together():
    wall = [Box((0.6, -0.1, 0.2), (0.2, 0.02, 0.4))]
    plan = SKILL.plan(DEMO[0], DEMO[-1], via=[DEMO[70]], obstacles=wall)
    assert passing(plan, [DEMO[70]])
    assert JUDGE.broken(plan, DEMO[0], DEMO[-1], wall) == []


@pytest.mark.parametrize(
    ("goal", "via", "reason"),
    [
        (DEMO[-1], [DEMO[9], [3, 3, 3]], "via pose 2 is .* beyond the reach"),
        (DEMO[-1], [DEMO[9]] * 257, "limit of 256"),
        (DEMO[-1], "end", "list of poses"),
        (None, [DEMO[9]], "need a goal"),
    ],
)
def test_bad_via_poses_are_refused(goal, via, reason):
    with pytest.raises(PlanError, match=reason):
        SKILL.plan(DEMO[0], goal, via=via)


def test_many_close_via_poses_are_one_motion():
    via = DEMO[10:90:2]
    plan = SKILL.plan(DEMO[0], DEMO[-1], via=via)
    assert np.linalg.norm(plan.velocities[passing(plan, via), :3], axis=1).min() > 0.03
    assert plan.duration < 1.5 * SKILL.plan(DEMO[0], DEMO[-1]).duration
