"""Other kinds of task with objects, each done in scenes that nobody showed."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.motions import learn
from support.scenes import ABOVE, HOME, at, beside, fetch, layout, recording, tool_at

from benchmarks import scenes
from riem_lfd_ros.geometry.poses import pose_distance

pytestmark = pytest.mark.slow
TOOL = tool_at(HOME)
in_new_scenes = given(st.integers(10, 10_000))


def done(skill, places):
    """Return the tool's pose at each key pose, and the plan."""
    plan = skill.plan(TOOL, objects={name: at(places[name]) for name in skill.objects})
    return {stop.name: plan.at(stop.time).poses[0] for stop in plan.stops}, plan


@settings(max_examples=15)
@in_new_scenes
def test_the_judge_finds_the_bundled_task_done(seed):
    assert scenes.judged(seed) == ("mean", [])


@pytest.fixture(scope="module")
def ring():
    """A ring with a handle goes on a round peg, at whatever yaw it was picked up."""

    def demo(seed):
        places = layout(seed, yaw=1.2)
        over_peg = np.r_[places["slot"][:3], places["part"][3]]
        places["slot"][3] = 2.0 * seed
        steps = fetch("part", beside(places["part"], 0.06), beside(over_peg, 0.06))
        return recording([HOME, *steps], places, seed)

    return learn([demo(seed) for seed in range(6)])


@settings(max_examples=15)
@in_new_scenes
def test_a_ring_goes_on_a_round_peg_whatever_the_yaw_of_either(ring, seed):
    places = layout(seed, yaw=2.0)
    poses, _ = done(ring, places)
    assert pose_distance(poses["grasp"], tool_at(beside(places["part"], 0.06))) < 0.002
    yaw = 2 * np.arctan2(poses["release"][4], poses["release"][3])
    centre = beside(np.r_[poses["release"][:3], yaw], -0.06)
    assert np.linalg.norm(centre[:3] - places["slot"][:3]) < 0.002
    places["slot"][3] += 1.0
    assert pose_distance(done(ring, places)[0]["release"], poses["release"]) < 0.012


@pytest.fixture(scope="module")
def drawer():
    def demo(seed):
        shut = layout(seed)["part"]
        out = beside(shut, -0.15)
        steps = [HOME, shut + ABOVE, shut, "drawer", out, None, out + ABOVE]
        return recording(steps, {"drawer": shut}, seed)

    return learn([demo(seed) for seed in range(3)])


@settings(max_examples=15)
@in_new_scenes
def test_a_drawer_is_pulled_along_its_own_rails(drawer, seed):
    shut = layout(seed, yaw=1.5)["part"]
    poses, plan = done(drawer, {"drawer": shut})
    assert pose_distance(poses["release"], tool_at(beside(shut, -0.15))) < 0.002
    times = {stop.name: stop.time for stop in plan.stops}
    pull = plan.at(np.linspace(times["grasp"], times["release"])).poses
    rails = np.array([tool_at(beside(shut, x)) for x in np.linspace(0, -0.15, 300)])
    assert pose_distance(pull[:, None], rails).min(1).max() < 0.002
    rest = drawer.plan(poses["grasp"], objects={"drawer": at(shut)}, after="grasp")
    assert pose_distance(rest.poses[-1], plan.poses[-1]) < 0.002


@pytest.fixture(scope="module")
def button():
    def demo(seed):
        top = layout(seed)["part"]
        return recording([HOME, top + ABOVE, top, top + ABOVE, HOME], {"button": top}, seed)

    return learn([demo(seed) for seed in range(3)])


@settings(max_examples=15)
@in_new_scenes
def test_a_button_is_pressed_with_no_gripper_and_the_tool_goes_home(button, seed):
    top = layout(seed)["part"] + ABOVE / 3
    _, plan = done(button, {"button": top})
    assert np.linalg.norm(plan.sample(200).positions - top[:3], axis=1).min() < 0.002
    assert plan.positions[:, 2].min() > top[2] - 0.002
    assert pose_distance(plan.poses[-1], TOOL) < 0.002


def two_parts(seed):
    places = layout(seed)
    return places | {"lid": layout(seed + 1)["part"] + np.array([0, -0.2, 0, 0])}


def test_a_second_part_goes_on_the_first_where_that_was_put():
    def demo(seed):
        places = two_parts(seed)
        first = fetch("part", places["part"], places["slot"])
        second = fetch("lid", places["lid"], beside(places["slot"], z=0.04))
        return recording([HOME, *first, *second], places, seed)

    skill = learn([demo(seed) for seed in range(4)])
    for places in map(two_parts, range(20, 25)):
        poses, _ = done(skill, places)
        assert pose_distance(poses["grasp_2"], tool_at(places["lid"])) < 0.002
        assert pose_distance(poses["release_2"], tool_at(beside(places["slot"], z=0.04))) < 0.003
