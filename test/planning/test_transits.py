"""Transits keep off the base, higher levels, other objects and obstacles."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.motions import learn
from support.scenes import HOME, OPEN, at, fetch, layout, recording, slotting, tool_at

from benchmarks.promises import Judge
from riem_lfd_ros import Box, Code, PlanError, Skill
from riem_lfd_ros.geometry.poses import pose_distance
from riem_lfd_ros.planning.scene.bending import bend

pytestmark = pytest.mark.slow
TOOL = tool_at(HOME)
APART = {"part": at([0.5, -0.25, 0.02, 0]), "slot": at([0.5, 0.25, 0.03, 0])}
WALL = Box((0.5, 0, 0.12), (0.8, 0.06, 0.24))


@cache
def with_franka_hand():
    def demo(seed):
        places = layout(seed)
        steps = [HOME, *fetch("part", places["part"], places["slot"])]
        return replace(recording(steps, places, seed), tool_frame="panda_hand_tcp")

    return learn([demo(seed) for seed in range(4)])


def carry(plan):
    """Return the positions from the grasp to the release, once the judge has passed the plan."""
    assert Judge(Skill(plan.scene.model)).broken(plan, plan.poses[0], plan.poses[-1]) == []
    times = {stop.name: stop.time for stop in plan.stops}
    return plan.at(np.linspace(times.get("grasp", 0), times["release"], 1000)).positions


@given(st.lists(st.floats(0, 0.3), min_size=5, max_size=40))
def test_a_bend_clears_what_it_must_and_keeps_its_ends(shifts):
    bent = bend(np.array(shifts))
    assert bent[0] == bent[-1] == 0 and (bent[1:-1] >= np.array(shifts[1:-1]) - 1e-12).all()
    assert bent.max() <= 1.25 * max(shifts) + 1e-12


@settings(max_examples=10)
@given(st.floats(0.03, 0.25))
def test_a_carry_goes_round_the_base(x):
    objects = {"part": at([x, -0.45, 0.02, 0]), "slot": at([x, 0.45, 0.03, 0])}
    positions = carry(slotting().plan(TOOL, objects=objects))
    assert np.linalg.norm(positions[:, :2], axis=1).min() > 0.28


@settings(max_examples=10)
@given(st.floats(0.1, 0.4))
def test_a_carry_is_above_a_shelf_before_it_nears_it(height):
    slot = at([0.5, 0.25, height, 0])
    positions = carry(slotting().plan(TOOL, objects=APART | {"slot": slot}))
    over_shelf = np.linalg.norm(positions[:, :2] - slot[:2], axis=1) < 0.2
    assert positions[over_shelf, 2].min() > height


def test_a_carry_goes_over_another_part():
    tall = at([0.52, 0, 0.15, 0])
    for neighbours, is_clear in (({}, False), ({"part": [APART["part"], tall]}, True)):
        positions = carry(slotting().plan(TOOL, objects=APART, neighbours=neighbours))
        assert (np.linalg.norm(positions - tall[:3], axis=1).min() > 0.07) == is_clear


def test_between_neighbours_the_fingers_open_only_as_far_as_needed():
    def widths(x, y):
        beside = APART["slot"] + [x, y, 0, 0, 0, 0, 0]
        plan = with_franka_hand().plan(TOOL, objects=APART, neighbours={"part": [beside]})
        return {stop.name: stop.gripper for stop in plan.stops}

    assert 0.04 < widths(0, 0.06)["release"] < 0.045
    assert widths(0, 0.06)["start"] == widths(0.06, 0)["release"] == pytest.approx(OPEN)


@pytest.mark.parametrize("neighbours", [{"part": 3}, {"part": APART["part"]}, [], {"cup": [TOOL]}])
def test_malformed_neighbours_are_refused(neighbours):
    with pytest.raises(PlanError, match=r"neighbours|object"):
        slotting().plan(TOOL, objects=APART, neighbours=neighbours)


def test_a_refusal_names_the_room_with_which_a_transit_goes_over_a_wall():
    with pytest.raises(PlanError) as caught:
        slotting().plan(TOOL, objects=APART, obstacles=[WALL])
    first, last, metres = caught.value.details["widen"]
    assert caught.value.code is Code.BLOCKED and (first, last) == ("grasp", "release")
    roomy = slotting().with_settings(widen=[[first, last, metres]])
    plan = roomy.plan(TOOL, objects=APART, obstacles=[WALL])
    positions = carry(plan)
    assert positions[np.abs(positions[:, 1]) < 0.03, 2].min() > 0.24 + 0.035
    assert roomy.first_contact(plan, [WALL]) is None
    with pytest.raises(PlanError, match="a detour needs"):
        tight = slotting().with_settings(widen=[[first, last, metres - 0.03]])
        tight.plan(TOOL, objects=APART, obstacles=[WALL])


@settings(max_examples=10)
@given(st.floats(0.1, 0.9), st.sampled_from([0.002, 0.02]))
def test_a_replan_on_a_bend_goes_on_from_there(share, shift):
    skill, wall = slotting().with_settings(widen=[["grasp", "release", 0.3]]), [WALL]
    plan = skill.plan(TOOL, objects=APART, obstacles=wall)
    state = plan.state_at(np.interp(share, [0, 1], [stop.time for stop in plan.stops[1:3]]))
    moved = {"slot": APART["slot"] + [shift, 0, 0, 0, 0, 0, 0]}
    again = skill.plan(state, objects=moved, after="grasp", previous=plan, obstacles=wall)
    assert pose_distance(again.poses[0], state.pose) < 1e-6
    assert skill.first_contact(again, wall) is None
