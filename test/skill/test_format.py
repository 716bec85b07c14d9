import json
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from support.skills import example_skill

from riem_lfd_ros import Demonstration, Skill, retrain
from riem_lfd_ros.demonstrations.cleaning import clean
from riem_lfd_ros.files import example_skill_directory
from riem_lfd_ros.geometry.poses import pose_distance, resample
from riem_lfd_ros.skill import format as skill_format
from riem_lfd_ros.task.structure import find_structure

VERSION_1 = Path(__file__).parent / "released_skills" / "version_1"
VERSION_2 = VERSION_1.with_name("version_2")


@pytest.fixture(params=["as released", "saved again"])
def migrated(request, tmp_path):
    skill = Skill.load(VERSION_1)
    if request.param == "saved again":
        skill.save(tmp_path)
        assert json.loads((tmp_path / "manifest.json").read_bytes())["format_version"] == 3
        return Skill.load(tmp_path)
    return skill


def test_a_skill_of_format_version_1_plans_as_it_did(migrated):
    stops = {stop.name: stop for stop in migrated.plan().stops}
    assert list(stops) == ["start", "grasp", "end"]
    assert (stops["grasp"].gripper, round(stops["grasp"].hold)) == (0.04, 1)
    assert migrated.plan("start", "grasp").source == "node"


def test_a_skill_of_format_version_1_gets_the_corridor_of_its_poses(migrated):
    demos = [Demonstration(path) for path in migrated.demonstrations]
    found = find_structure([clean(demo)[0] for demo in demos], migrated.settings.planning).roadmap
    widths = [np.median(r.half_widths, axis=0) for r in (migrated.model.roadmap, found)]
    np.testing.assert_allclose(*widths, atol=3e-4)
    assert widths[0][0, 0] < 0.005


def test_a_skill_of_format_version_1_opens_whole(migrated):
    manifest = json.loads((VERSION_1 / "manifest.json").read_bytes())
    contents = skill_format.write(migrated.model)
    for old, new in (("vae", "vae"), ("node", "node"), ("demonstrations", "roadmap")):
        for name, values in load_file(next(VERSION_1.glob(f"{old}-*"))).items():
            np.testing.assert_array_equal(
                contents.parts[new][name.replace("stroke", "segment")], values
            )
    for name in ("base_frame", "tool_frame", "seed"):
        assert contents.sections[name] == manifest[name]
    assert manifest["quality"].items() <= contents.sections["quality"].items()
    for heading, values in manifest["settings"].items():
        assert values.items() <= contents.sections["settings"][heading].items()
    for old, new in zip(manifest["key_poses"], contents.sections["stages"], strict=True):
        assert old.items() <= (new | {"grasp": new["kind"] == "grasp"}).items()
    assert migrated.model.recordings == ()


def test_a_skill_keeps_its_recordings_exactly(tmp_path):
    poses = example_skill().demonstrations[0][::2]
    seen_once = np.where(np.arange(len(poses))[:, None] == 0, poses, np.nan)
    times, widths = np.arange(len(poses)) / 30, np.linspace(0.08, 0.02, len(poses))
    recordings = (
        Demonstration(poses, times, widths, "base", "tool", "a/ä.csv", objects={"nut": seen_once}),
        Demonstration(poses[::-1], dropped_lines=(3, 9)),
    )
    Skill(replace(example_skill().model, recordings=recordings)).save(tmp_path)
    for saved, loaded in zip(recordings, Skill.load(tmp_path).model.recordings, strict=True):
        np.testing.assert_equal(vars(loaded), vars(saved) | {"times_are_seconds": True})


@pytest.mark.parametrize(
    "damage",
    [{"object": "nut"}, {"object_pose": [0] * 7}, {"shown_tools": []}, {"approach": -1}],
)
def test_a_damaged_stage_is_refused(damage):
    contents = skill_format.write(Skill.load(example_skill_directory("block_on_target")).model)
    contents.sections["stages"][1]["frame"] |= damage
    with pytest.raises(ValueError, match="stage"):
        skill_format.read(contents)


def test_a_skill_keeps_its_stages_exactly(tmp_path):
    skill = Skill.load(example_skill_directory("block_on_target"))
    skill.save(tmp_path)
    for saved, loaded in zip(skill.stages, Skill.load(tmp_path).stages, strict=True):
        assert type(loaded) is type(saved)
        np.testing.assert_equal(asdict(loaded), asdict(saved))


@pytest.fixture(params=["as released", "saved again"])
def with_objects(request, tmp_path):
    skill = Skill.load(VERSION_2)
    if request.param == "saved again":
        skill.save(tmp_path)
        return Skill.load(tmp_path)
    return skill


def test_a_skill_of_format_version_2_plans_what_it_did(with_objects):
    then = json.loads(VERSION_2.with_name("version_2_plan.json").read_bytes())
    plan = with_objects.plan(then["tool"], objects=then["objects"])
    path = resample(plan.sample(200).poses, 5000)
    misses = pose_distance(np.array(then["path"])[:, None], path).min(1)
    # Its retreat was then the networks' path, which lies up to 2 mm from the recordings' mean.
    assert np.quantile(misses, 0.8) < 0.001 and misses.max() < 0.0025


def test_a_skill_of_format_version_2_keeps_its_objects_edits_and_recordings(with_objects):
    stages = {stage.name: stage for stage in with_objects.stages}
    assert [(name, stages[name].kind, stages[name].anchor) for name in ("touch_1", "put")] == [
        ("touch_1", "touch", "brush"),
        ("put", "release", "slot"),
    ]
    assert (stages["grasp"].carried, stages["grasp"].hold) == ("part", 0.3)
    assert [edit.action for edit in with_objects.edits] == ["move", "hold", "rename"]
    arrays = skill_format.write(with_objects.model).parts["recordings"]
    np.testing.assert_equal(arrays, load_file(next(VERSION_2.glob("recordings-*"))))


@pytest.mark.slow
def test_a_skill_of_format_version_2_is_trained_again_with_its_edits():
    again = retrain(Skill.load(VERSION_2), progress=False)
    assert [edit.action for edit in again.edits] == ["move", "hold", "rename"]
    assert set(again.objects) == {"brush", "part", "slot"}
