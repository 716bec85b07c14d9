"""Which frame, load and symmetry each place of a task gets, from recordings alone."""

from dataclasses import replace

import numpy as np
import pytest
from support.scenes import ABOVE, HOME, beside, fetch, layout, part_into_slot, recording

from riem_lfd_ros import DemonstrationError, Settings, SettingsError
from riem_lfd_ros.demonstrations.findings import Level, remarks
from riem_lfd_ros.geometry.poses import pose_distance
from riem_lfd_ros.geometry.transforms import rotate
from riem_lfd_ros.skill.stage_summary import frame_words
from riem_lfd_ros.task.reference import into_reference_scene

FIXED = np.array([0.5, 0.2, 0.03, 0])
QUARTER = np.pi / 2


def learnt(demos, **anchors):
    return into_reference_scene(demos, Settings.from_mapping({"training": {"anchors": anchors}}))


def told(demos, **anchors):
    lines = []
    for stage in learnt(demos, **anchors).stages[1:]:
        places = stage.controlled and not stage.frame.follows
        lines.append(
            f"{stage.name}: {f'{stage.controlled} ' if places else ''}{frame_words(stage)}"
        )
    return lines


@pytest.mark.parametrize("seen_once", [False, True])
def test_recordings_of_different_layouts_coincide_in_the_reference_scene(seen_once):
    demos = [part_into_slot(seed, seen_once=seen_once) for seed in range(4)]
    scene = into_reference_scene(demos, Settings())
    assert told(demos) == [
        "grasp: on part",
        "release: part on slot",
        "end: moves with the one before",
    ]
    assert remarks(scene.findings) == []
    first = scene.demonstrations[0].poses
    for demo, shown in zip(scene.demonstrations[1:], demos[1:], strict=True):
        assert pose_distance(demo.poses[[50, 130]], first[[50, 130]]).max() < 0.003
        assert np.median(pose_distance(demo.poses[:, None], first).min(1)) < 0.003
        assert pose_distance(shown.poses[50], demos[0].poses[50]) > 0.03


def test_a_cube_is_the_same_four_ways_round():
    def demo(seed):
        places = layout(seed, yaw=0.7)
        steps = [HOME, *fetch("part", places["part"], places["slot"])]
        places["part"] = places["part"] + [0, 0, 0, seed * QUARTER]
        return recording(steps, places, seed)

    assert told([demo(seed) for seed in range(5)])[:2] == [
        "grasp: on part, any of 4 turns",
        "release: part on slot, any of 4 turns",
    ]


def test_a_hand_is_the_same_turned_by_half():
    def demo(seed):
        places, flip = layout(seed), np.array([0, 0, 0, seed % 2 * np.pi])
        grasp, release = beside(places["part"], 0.03), beside(places["slot"], 0.03)
        return recording([HOME, *fetch("part", grasp + flip, release + flip)], places, seed)

    lines = told([demo(seed) for seed in range(4)])
    assert lines[:2] == ["grasp: on part, any of 2 turns", "release: part on slot"]


def test_only_the_position_of_a_round_thing_counts():
    def demo(seed):
        places = layout(seed, yaw=np.pi)
        grasp, release = (places[name] * [1, 1, 1, 0] for name in ("part", "slot"))
        return recording([HOME, *fetch("part", grasp, release)], places, seed)

    lines = told([demo(seed) for seed in range(6)])
    assert lines[:2] == ["grasp: on part, any turn", "release: part on slot, any turn"]


def test_an_object_that_moves_for_nothing_is_no_anchor():
    def demo(seed):
        places = layout(seed)
        return recording([HOME, *fetch("part", places["part"], FIXED)], places, seed)

    assert told([demo(seed) for seed in range(5)])[1] == "release: part at a fixed place"


def test_a_drawer_ends_relative_to_where_it_was():
    def demo(seed):
        shut = layout(seed)["part"]
        out = beside(shut, -0.15)
        steps = [HOME, shut + ABOVE, shut, "drawer", out, None, out + ABOVE]
        return recording(steps, {"drawer": shut}, seed)

    for count in (1, 4):
        lines = told([demo(seed) for seed in range(count)])
        assert lines[:2] == ["grasp: on drawer", "release: moves with the one before"]


@pytest.mark.parametrize("count", [1, 4])
def test_work_without_a_gripper_has_an_anchor_too(count):
    def demo(seed):
        button = layout(seed)["part"]
        return recording([HOME, button + ABOVE, button, button + ABOVE], {"button": button}, seed)

    assert told([demo(seed) for seed in range(count)])[0] == "touch: on button"


def test_where_nothing_varied_an_object_on_which_the_work_ends_is_taken():
    scene = learnt([part_into_slot(0)])
    assert [stage.anchor for stage in scene.stages[1:3]] == ["part", "slot"]
    assert all(finding.level is not Level.FAULT for finding in scene.findings)


def test_any_other_guess_is_a_fault_that_names_the_object_and_the_setting():
    def demo(seed):
        places = {"part": layout(seed)["part"], "cup": beside(FIXED, 0.2)}
        return recording([HOME, *fetch("part", places["part"], FIXED)], places, seed)

    demos = [demo(seed) for seed in range(4)]
    (fault,) = remarks(learnt(demos).findings)
    assert fault.level is Level.FAULT and "{release: cup} or {release: base}" in fault.message
    assert remarks(learnt(demos, release="base").findings) == []


def test_a_setting_overrules_what_was_learnt():
    lines = told([part_into_slot(0)], grasp={"turns": 2}, release="base")
    assert lines[:2] == ["grasp: on part, any of 2 turns", "release: part at a fixed place"]


@pytest.mark.parametrize(
    ("anchors", "reason"),
    [
        ({"grip": "part"}, "no 'grip'; choose from grasp, release"),
        ({"grasp": "nut"}, "no object is named 'nut'"),
        ({"grasp": {"turns": 2.5}}, "turns of grasp"),
        ({"grasp": {"frame": "part"}}, "anchors must be like"),
    ],
)
def test_a_wrong_setting_is_refused_with_the_choices(anchors, reason):
    with pytest.raises(SettingsError, match=reason):
        learnt([part_into_slot(0)], **anchors)


def test_a_recording_that_never_saw_an_object_is_named():
    blind = part_into_slot(1)
    blind = replace(blind, objects={"part": blind.objects["part"]})
    with pytest.raises(DemonstrationError, match=r"demo_1\.csv: the object 'slot' is never seen"):
        learnt([part_into_slot(0), blind])


@pytest.mark.parametrize("axis", [0, 1])
def test_the_fingers_open_along_the_axis_on_which_they_slide_a_part(axis):
    def demo(seed):
        shown = part_into_slot(seed)
        part, grasp = shown.objects["part"].copy(), np.argmax(shown.gripper < 0.041)
        slide = np.eye(3)[axis] * 0.002 * (-1) ** seed
        part[:grasp, :3] += rotate(shown.poses[grasp, 3:], slide)
        return replace(shown, objects=shown.objects | {"part": part})

    grasp = learnt([demo(seed) for seed in range(3)]).stages[1].frame
    np.testing.assert_allclose(grasp.finger, 0.055 * np.eye(3)[axis])
    assert not learnt([part_into_slot(seed) for seed in range(3)]).stages[1].frame.finger.any()
