"""Edits lose nothing: each means the same in every scene, and can be undone."""

import tempfile
from functools import cache

import numpy as np
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from support.motions import learn
from support.picking import reached
from support.scenes import HOME, at, tool_at

from riem_lfd_ros import Skill
from riem_lfd_ros.demonstrations.synthetic import block_on_target
from riem_lfd_ros.geometry.poses import pose_distance, resample
from riem_lfd_ros.geometry.transforms import compose, invert, rotate
from riem_lfd_ros.skill.edits import RECORDING_ACTIONS

pytestmark = pytest.mark.slow

SCENES = [
    {"block": at([0.42, -0.12, 0.02, 0.5]), "target": at([0.6, 0.1, 0, -2.0])},
    {"block": at([0.6, 0.08, 0.02, 2.9]), "target": at([0.4, -0.1, 0, 0.3])},
]
OFFSET = st.integers(-20, 20).map(lambda mm: mm / 1000)
STEPS = st.one_of(
    st.tuples(st.just("move"), st.just("release"), OFFSET, OFFSET, OFFSET.map(abs)),
    st.tuples(st.just("hold"), st.just("grasp"), st.floats(0, 1)),
    st.tuples(st.just("speed"), st.just("start"), st.just("grasp"), st.floats(0.5, 1)),
    st.tuples(st.just("widen"), st.just("grasp"), st.just("end"), st.floats(0.002, 0.03)),
    st.sampled_from([("drop", "demo_01.csv"), ("trim", "demo_02.csv", 0.15, 99), ("save",)]),
)


@cache
def stacking():
    """The cube fits four ways round, and one recording's first detection of it is wild."""
    demos = block_on_target(5)
    demos[1].objects["block"][0, :3] = [3.0, -2.0, 1.0]
    return learn(demos)


def plans(skill):
    return [skill.plan(tool_at(HOME), objects=objects) for objects in SCENES]


def after(skill, action, *arguments):
    if action == "save":
        with tempfile.TemporaryDirectory() as folder:
            skill.save(folder)
            return Skill.load(folder)
    if action == "drop":
        return skill.with_recordings(drop=arguments, progress=False)
    if action == "trim":
        return skill.with_recordings(trim={arguments[0]: arguments[1:]}, progress=False)
    return skill.with_edit(action, *arguments)


@settings(max_examples=4, phases=[Phase.explicit, Phase.generate])
# demo_01.csv gives the reference scene.
@example([("move", "release", 0.02, 0, 0), ("drop", "demo_01.csv"), ("save",)])
@given(st.lists(STEPS, min_size=2, max_size=5))
def test_an_edit_means_the_same_in_every_scene_and_undoing_it_gives_the_earlier_plan(steps):
    skill, history, on_target = stacking(), [], np.zeros(3)
    for step in steps:
        if step[0] == "move":
            on_target += rotate(invert(skill.shown_objects["target"])[3:], np.array(step[2:]))
        before, skill = skill, after(skill, *step)
        if len(skill.model.edits) > len(before.model.edits):
            history.append(before)
        for objects, unedited, plan in zip(SCENES, plans(stacking()), plans(skill), strict=True):
            old, new = (
                compose(invert(objects["target"]), reached(p, "release")) for p in (unedited, plan)
            )
            assert pose_distance(new, old + np.r_[on_target, np.zeros(4)]) < 0.002

    has_trained = False
    for earlier in reversed(history):
        has_trained |= skill.model.edits[-1].action in RECORDING_ACTIONS
        skill = after(skill, "save").without_last_edit(progress=False)
        assert skill.recordings == earlier.recordings
        assert skill.settings == earlier.settings
        assert skill.verdict.ready == earlier.verdict.ready
        for was, plan in zip(plans(earlier), plans(skill), strict=True):
            # Training again gives other weights, and so a path that differs a little.
            apart = pose_distance(resample(plan.poses, 200)[:, None], resample(was.poses, 3000))
            assert apart.min(1).max() < (0.003 if has_trained else 0.0005)
            assert plan.duration == pytest.approx(was.duration, rel=0.03 if has_trained else 1e-9)
    assert skill.edits == ()
