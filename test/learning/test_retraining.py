"""Adding, dropping and trimming recordings, and the edits that must come through that."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.flaws import junk_start, sound
from support.motions import learn, shown
from support.picking import picking, reached
from support.scenes import HOME, at, layout, part_into_slot, slotting, tool_at

from riem_lfd_ros import Demonstration, Skill, SkillError, retrain
from riem_lfd_ros.demonstrations.findings import Level
from riem_lfd_ros.skill import storage
from riem_lfd_ros.skill.summary import findings_of, task_lines

pytestmark = pytest.mark.slow

VERSION_2 = Path(__file__).parents[1] / "skill" / "released_skills" / "version_2"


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
    assert [key.hold for key in trimmed.without_last_edit(progress=False).key_poses[1:3]] == [5, 7]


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
    assert kept.clock[[0, -1]].tolist() == [11, 100]


def test_a_trimmed_recording_keeps_its_files_clock_and_can_be_had_whole_again(tmp_path):
    demo = junk_start("junk.csv")
    demo = replace(demo, wrenches=np.zeros((len(demo.poses), 6)))
    skill = picking().with_recordings(add=[demo], progress=False)
    (advice,) = faults(skill)[0].mend
    skill.with_recordings(trim={"junk.csv": (0.5, 99)}, progress=False).save(tmp_path)
    ((_, name, first, last),) = faults(Skill.load(tmp_path))[0].mend
    assert [float(first), float(last)] == pytest.approx(list(map(float, advice[2:])), abs=0.1)

    fixed = Skill.load(tmp_path).with_recordings(trim={name: (first, last)}, progress=False)
    assert fixed.verdict.ready
    assert fixed.with_recordings(trim={name: (first, last)}) is fixed
    fixed.save(tmp_path)
    whole = Skill.load(tmp_path).with_recordings(restore=[name], progress=False)
    np.testing.assert_array_equal(whole.model.recordings[-1].poses, demo.poses)


def test_a_dropped_pause_is_listed_on_its_files_clock():
    demo = part_into_slot(4)
    rows = np.r_[:100, np.full(40, 99), 100 : len(demo.poses)]
    waited = replace(
        demo,
        poses=demo.poses[rows],
        times=np.arange(len(rows)) / 20,
        gripper=demo.gripper[rows],
        objects={name: poses[rows] for name, poses in demo.objects.items()},
    )
    skill = slotting().with_recordings([waited], progress=False)
    skill = skill.with_recordings(trim={"demo_4.csv": (0.3, 99)}, progress=False)
    (line,) = (line for line in task_lines(skill.model) if line.endswith("s in demo_4.csv"))
    assert float(line.split()[3]) == pytest.approx(4.95, abs=0.15)


def test_recordings_that_format_2_cut_are_not_cut_again(tmp_path):
    shutil.copytree(VERSION_2, tmp_path, dirs_exist_ok=True)
    manifest = json.loads((tmp_path / "manifest.json").read_bytes())
    for action, *arguments in (("drop", "gone.csv"), ("trim", "demo_0.csv", 3.0, 99.0)):
        manifest["edits"].append({"action": action, "arguments": arguments, "places": []})
    manifest["checksum"] = storage._checksum(manifest)
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    Skill.load(tmp_path).save(tmp_path)
    again, released = retrain(Skill.load(tmp_path), progress=False), Skill.load(VERSION_2)
    for kept, was in zip(again.model.recordings, released.model.recordings, strict=True):
        np.testing.assert_array_equal(kept.poses, was.poses)
    assert [edit.action for edit in again.edits] == ["move", "hold", "rename", "drop", "trim"]
    with pytest.raises(SkillError, match="kept nothing to undo it"):
        again.without_last_edit()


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
