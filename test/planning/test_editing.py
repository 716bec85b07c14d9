"""The edits that need no training."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from support.motions import learn, shown
from support.picking import picking, reached
from support.scenes import HOME, at, beside, layout, slotting, tool_at

from benchmarks.promises import Judge
from riem_lfd_ros import Demonstration, PlanError, Skill, SkillError, Sphere
from riem_lfd_ros.skill.summary import task_lines

pytestmark = pytest.mark.slow

VERSION_1 = Path(__file__).parents[1] / "skill" / "released_skills" / "version_1"
KEYS = st.sampled_from(["start", "grasp", "release", "end"])
OFFSET = st.floats(-0.03, 0.03)
EDITS = st.one_of(
    st.tuples(st.just("move"), KEYS, OFFSET, OFFSET, OFFSET),
    st.tuples(st.just("hold"), st.sampled_from(["grasp", "release", "end"]), st.floats(0, 1)),
    st.tuples(st.just("speed"), st.just("grasp"), st.just("end"), st.floats(0.6, 1)),
    st.tuples(st.just("widen"), st.just("start"), st.just("release"), st.floats(0.002, 0.05)),
)


def broken(skill):
    keys = skill.key_poses
    return Judge(skill).broken(skill.plan(), keys[0].pose, keys[-1].pose)


def seconds(skill, first, last):
    stops = {stop.name: stop for stop in skill.plan().stops}
    return stops[last].time - stops[first].time - stops[first].hold


@settings(max_examples=8, phases=[Phase.explicit, Phase.generate])
@example([("move", "end", -0.03, 0.03, 0)])  # away from the start, to which it was linked
@given(st.lists(EDITS, min_size=1, max_size=4))
def test_every_promise_holds_after_any_edits(edits):
    skill = picking()
    for edit in edits:
        skill = skill.with_edit(*edit)
    assert broken(skill) == []
    start, goal = skill.demonstrations[1][[5, -5]]
    assert Judge(skill).broken(skill.plan(start, goal), start, goal) == []


def test_a_key_pose_moves_with_its_approach_and_the_others_stay():
    offset, before = np.array([0.01, 0, -0.012]), picking().plan()
    moved = picking().with_move("release", offset)
    after = moved.plan()
    for name in ("start", "grasp", "release", "end"):
        shift = reached(after, name)[:3] - reached(before, name)[:3]
        np.testing.assert_allclose(shift, offset * (name == "release"), atol=1e-6)
    old, new = before.sample(1000).positions, after.sample(100).positions - offset
    approach = new[np.linalg.norm(new - reached(before, "release")[:3], axis=1) < 0.04]
    assert np.linalg.norm(approach[:, None] - old, axis=2).min(1).max() < 0.001
    assert after.source == before.source
    assert broken(moved) == []
    assert picking().edits == ()


def test_a_skill_that_ends_on_its_release_does_not_go_back_with_the_part():
    marks = (
        (0.3, 0, 0.2, 0),
        (0.4, 0, 0.1, 0, 1, 0.04),
        (0.4, 0.1, 0.2, 0),
        (0.4, 0.2, 0.1, 0, 1, 0.08),
    )
    plan = learn([shown(*marks, rate=50)]).with_move("release", [0.01, 0, 0]).plan()
    np.testing.assert_allclose(plan.positions[-1], [0.41, 0.2, 0.1], atol=0.001)


@pytest.mark.parametrize("with_objects", [True, False])
def test_a_raised_release_takes_its_retreat_and_its_outcome_along(with_objects):
    skill = slotting() if with_objects else slotting().placed(slotting().shown_objects)
    raised = skill.with_move("release", [0, 0, 0.12])
    plan = raised.plan_as_shown()
    release = next(stop for stop in plan.stops if stop.name == "release")
    assert plan.positions[plan.times >= release.time, 2].min() > reached(plan, "release")[2] - 0.001
    (old,), (new,) = (s.stages[-2].expects for s in (skill, raised))
    np.testing.assert_allclose(new.position - old.position, [0, 0, 0.12])
    assert raised.verdict.ready and "moved release by 120 mm" in str(raised.verdict)


@pytest.mark.parametrize(
    ("offset", "told"), [([0, 0, -0.1], "below anything"), ([0.06, 0, 0], "recordings take part")]
)
def test_a_move_into_the_table_or_off_the_part_is_a_fault_whose_advice_works(offset, told):
    skill = slotting().with_move("grasp", offset).with_name("grasp", "pick")
    (fault,) = (finding for finding in skill.verdict.findings if finding.level == "fault")
    assert told in fault.message
    ((_, name, *back),) = fault.mend
    assert skill.with_move(name, list(map(float, back))).verdict.ready
    assert not skill.without_last_edit().verdict.ready
    assert skill.without_last_edit().without_last_edit().verdict == slotting().verdict


def test_the_inverse_factor_takes_back_a_speed_that_the_limits_held():
    skill = picking().with_speed("start", "end", 4)
    assert skill.plan().duration < 0.9 * picking().plan().duration
    assert skill.with_speed("start", "end", 0.25).plan().duration == picking().plan().duration


@pytest.mark.parametrize("seed", [100, 101])
def test_a_move_follows_its_anchor_into_any_scene(seed):
    skill, places = slotting(), layout(seed, yaw=2.0)
    slot = skill.shown_objects["slot"]
    yaw = 2 * np.arctan2(slot[5], slot[6])
    moved = skill.with_move("release", beside(np.r_[0, 0, 0, yaw], 0.01)[:3])
    objects = {name: at(place) for name, place in places.items()}
    before, after = (s.plan(tool_at(HOME), objects=objects) for s in (skill, moved))
    wanted = beside(places["slot"], 0.01)[:3] - places["slot"][:3]
    for name, shift in (("grasp", 0), ("release", wanted)):
        np.testing.assert_allclose(
            (reached(after, name) - reached(before, name))[:3], shift, atol=2e-4
        )
    assert Judge(Skill(after.scene.model)).broken(after, tool_at(HOME), after.poses[-1]) == []
    with pytest.raises(SkillError, match="relies on what grasp does with the object 'part'"):
        skill.without_key_pose("grasp")


def test_a_hold_is_set_and_a_key_pose_renamed_or_removed():
    skill = (
        picking().with_hold("grasp", 2.5).with_name("grasp", "pick-up").without_key_pose("release")
    )
    plan = skill.plan()
    assert [stop.name for stop in plan.stops] == ["start", "pick-up", "end"]
    arrival = plan.stops[1].time
    assert not plan.at(arrival + np.linspace(0, 2.5, 9)).velocities.round(9).any()
    assert plan.at(arrival + 2.7).velocities.any()
    apart = plan.sample(100).positions - reached(picking().plan(), "release")[:3]
    assert np.linalg.norm(apart, axis=1).min() < 0.002  # it still goes there
    assert broken(skill) == []


@pytest.mark.parametrize("factor", [0.25, 0.5, 1.3])
def test_only_the_stretch_changes_its_speed(factor):
    skill = picking().with_settings(pace=0.5)
    changed = skill.with_speed("release", "grasp", factor)
    for leg, share in (("start grasp", 1), ("grasp release", 1 / factor), ("release end", 1)):
        ratio = seconds(changed, *leg.split()) / seconds(skill, *leg.split())
        assert ratio == pytest.approx(share, rel=0.1)


def test_a_stretch_at_its_limits_can_be_slowed_but_not_quickened():
    poses = shown((0.3, 0, 0.2, 0), (0.7, 0, 0.2, 0)).poses
    for skill in (learn([Demonstration(poses)]), picking().with_settings(max_speed=0.02)):
        slowed = skill.with_speed("start", "end", 0.5)
        peaks = [np.linalg.norm(s.plan().velocities[:, :3], axis=1).max() for s in (skill, slowed)]
        assert peaks[1] == pytest.approx(peaks[0] / 2, rel=0.05)
        with pytest.raises(SkillError, match="already runs at its limits"):
            skill.with_speed("start", "end", 2)


def test_a_widening_makes_room_for_a_detour_until_it_is_taken_back():
    marks = (0.3, 0, 0.3, 0), (0.5, -0.2, 0.1, 0, 1, 0.04), (0.5, 0, 0.3, 0)
    skill, ball = learn([shown(*marks, rate=50)]), [Sphere((0.4, -0.1, 0.2), 0.002)]
    widened = skill.with_widening("start", "grasp", 0.04).with_name("grasp", "pick")
    plan = widened.plan(obstacles=ball)
    assert Judge(widened).broken(plan, *plan.poses[[0, -1]], ball) == []
    with pytest.raises(SkillError, match="--widen start pick 0"):
        widened.without_key_pose("pick")
    for radius in (0, 0.003):
        with pytest.raises(PlanError, match="too little room"):
            widened.with_widening("pick", "start", radius).plan(obstacles=ball)


def test_edits_are_saved_and_listed(tmp_path):
    skill = picking().with_move("grasp", [0, 0, -0.003]).with_widening("grasp", "end", 0.01)
    skill.with_name("grasp", "größe").with_speed("start", "größe", 0.5).save(tmp_path)
    loaded = Skill.load(tmp_path)
    assert task_lines(loaded.model)[-5:] == [
        "Edits:",
        "  --move grasp 0 0 -0.003",
        "  --rename grasp 'größe'",
        "  --speed start 'größe' 0.5",
        "  --widen 'größe' end 0.01",
    ]
    assert loaded.edits[0] == skill.edits[0]
    np.testing.assert_allclose(reached(loaded.plan(), "größe"), reached(skill.plan(), "grasp"))


def test_a_skill_of_format_1_takes_every_edit_but_those_of_recordings():
    old = Skill.load(VERSION_1)
    skill = old.with_move("grasp", [0, 0, -0.003]).with_hold("grasp", 0.2)
    skill = skill.with_speed("start", "grasp", 0.5).with_widening("grasp", "end", 0.02)
    assert reached(skill.with_name("grasp", "pick").plan(), "pick")[2] == pytest.approx(0.097)
    assert broken(skill) == broken(old.without_key_pose("grasp")) == []
    with pytest.raises(SkillError, match="keeps no recordings, as it was trained in format 1"):
        old.with_recordings(drop=["demo_0.csv"])


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (("move", "grab", 0, 0, 0), "choose from: start, grasp, release, end"),
        (("move", "grasp", 0, 0, 3), "in metres, must be a number from -0.5 to 0.5"),
        (("move", "grasp", 0, np.nan, 0), "got nan"),
        (("move", "grasp", 0.4, 0.4, 0.4), "object_reach"),
        (("hold", "grasp", -1), "from 0 to 3600"),
        (("hold", "start", 1), "takes no hold"),
        (("rename", "grasp", "release"), "already named"),
        (("rename", "grasp", "0.1"), "cannot name"),
        (("rename", "start", "home"), "every skill has"),
        (("remove", "end"), "every skill has"),
        (("speed", "grasp", "grasp", 2), "two different"),
        (("speed", "grasp", "end", 0), "from 0.01 to 20"),
        (("widen", "grasp", "end", 20), "from 0 to 0.5"),
        (("widen", "grasp", "end", 0), "no widening"),
    ],
)
def test_a_wrong_edit_names_its_fault(edit, reason):
    with pytest.raises(SkillError, match=reason):
        picking().with_edit(*edit)
