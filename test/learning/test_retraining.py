"""Adding, dropping and trimming recordings, and the edits that must come through that."""

from dataclasses import replace

import numpy as np
import pytest
from support.flaws import junk_start, sound
from support.motions import learn, shown
from support.picking import picking, reached
from support.scenes import HOME, at, layout, part_into_slot, slotting, tool_at

from riem_lfd_ros import Demonstration, Skill, SkillError, retrain
from riem_lfd_ros.demonstrations.findings import Level
from riem_lfd_ros.skill.summary import findings_of

pytestmark = pytest.mark.slow


def faults(skill):
    return [finding for finding in findings_of(skill.model.quality) if finding.level is Level.FAULT]


def test_edits_come_through_adding_and_trimming_from_the_folder_alone(tmp_path):
    skill = picking().with_move("grasp", [0, 0, -0.003]).with_name("grasp", "pick")
    skill = skill.with_hold("pick", 3).with_speed("pick", "release", 0.5)
    skill.with_widening("pick", "end", 0.02).save(tmp_path)
    added = Skill.load(tmp_path).with_recordings(add=[junk_start("demo_0.csv")], progress=False)
    assert added.recordings == ("demo_0.csv", "demo_1.csv", "demo_2.csv", "demo_0_2.csv")
    ((_, name, *span),) = faults(added)[0].mend

    mended = added.with_recordings(trim={name: span}, progress=False)
    assert faults(mended) == []
    actions = [edit.action for edit in mended.edits]
    assert actions == ["move", "rename", "hold", "speed", "add", "trim", "widen"]
    assert mended.settings.planning.widen == (("pick", "end", 0.02),)
    before, after = skill.plan(), mended.plan()
    np.testing.assert_allclose(reached(after, "pick"), reached(before, "pick"), atol=3e-4)
    assert after.duration == pytest.approx(before.duration, rel=0.05)


def test_an_edit_stays_with_its_place_when_key_poses_are_numbered_anew(caplog):
    stops = [(0.3 + 0.1 * k, 0, 0.2, 0, 1.0 * (0 < k < 4)) for k in range(5)]
    skill = learn([shown(*stops, rate=50)]).with_hold("hold_1", 5).with_hold("hold_2", 7)
    trimmed = skill.with_recordings(trim={"demo.csv": (2.0, 99)}, progress=False)
    holds = {key.name: (round(key.pose[0], 2), round(key.hold)) for key in trimmed.key_poses[1:-1]}
    assert holds == {"hold_1": (0.5, 7), "hold_2": (0.6, 1)}
    assert [str(edit) for edit in trimmed.edits] == ["--hold hold_1 7", "--trim demo.csv 2 99"]
    told = "The edit `--hold hold_1 5` no longer applies: the key pose hold_1 has gone."
    assert told in caplog.text
    assert told in [finding.message for finding in findings_of(trimmed.model.quality)]


def test_a_move_stays_on_its_object_when_the_reference_scene_changes():
    moved = slotting().with_move("release", [0.01, 0, 0])
    others = [part_into_slot(seed, seen_once=True) for seed in range(4, 8)]
    others = [replace(demo, name=f"new_{k}.csv") for k, demo in enumerate(others)]
    again = moved.with_recordings(others, moved.recordings, progress=False)
    assert abs(again.shown_objects["slot"][3:] @ moved.shown_objects["slot"][3:]) < np.cos(0.1)
    objects = {name: at(place) for name, place in layout(100).items()}
    before, after = (
        reached(s.plan(tool_at(HOME), objects=objects), "release") for s in (moved, again)
    )
    np.testing.assert_allclose(after[:3], before[:3], atol=0.001)


def test_a_trim_counts_samples_without_times_and_keeps_an_object_seen_before_it():
    poses, box = shown((0.3, 0, 0.2, 0), (0.5, 0, 0.2, 0)).poses, [0.9, 0, 0, 0, 0, 0, 1]
    skill = learn([Demonstration(poses, name="a.csv", objects={"box": box})])
    (kept,) = retrain(skill, progress=False, trim={"a.csv": (11, 100)}).model.recordings
    np.testing.assert_array_equal(kept.poses, poses[10:100])
    np.testing.assert_array_equal(kept.objects["box"][0], box)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"drop": ["demo_7.csv"]}, "choose from: demo_0.csv, demo_1.csv, demo_2.csv"),
        ({"drop": [f"folder/demo_{k}.csv" for k in range(3)]}, "every recording"),
        ({"trim": {"demo_0.csv": (5, 2)}}, "keeps nothing of demo_0.csv, which runs from 0 to"),
        ({"trim": {"demo_0.csv": (0, 99)}}, "keeps all"),
        ({"trim": {"demo_0.csv": 3}}, r"is \(from, to\)"),
        ({"add": ["demo_3.csv"]}, "load_demonstrations"),
        ({"add": sound(3)[1:2]}, "already has demo_1.csv"),
    ],
)
def test_a_wrong_change_is_refused_before_training(changes, reason):
    with pytest.raises(SkillError, match=reason):
        picking().with_recordings(**changes)
