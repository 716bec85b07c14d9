"""The verdict on recordings, before any training."""

import json
import shlex
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.flaws import (
    GRASP,
    HOME,
    OVER,
    PLACE,
    RELEASE,
    dropped_block,
    junk_start,
    pick_and_place,
    sound,
)
from support.motions import shown

from riem_lfd_ros.demonstrations.findings import Finding, Level, edit_command, headline, remarks
from riem_lfd_ros.demonstrations.synthetic import cup_around_post
from riem_lfd_ros.settings import Settings
from riem_lfd_ros.task.checks.recordings import check_before_training


def check(demos):
    return check_before_training(demos, Settings())[0]


def faults(demos):
    return [finding for finding in check(demos) if finding.level is Level.FAULT]


def odd(*marks):
    return shown(*marks, name="odd.csv", rate=50)


def test_sound_recordings_pass_with_each_figure_under_its_threshold():
    findings = check(sound(3))
    assert remarks(findings) == []
    assert headline(findings, trained=False) == "The recordings are ready to train on."
    assert {"Scatter at grasp", "Width of grasp", "Surplus motion"} <= {f.check for f in findings}
    assert all(finding.figure <= finding.threshold for finding in findings)


@settings(max_examples=8)
@given(st.floats(0.03, 0.2), st.integers(0, 2))
def test_a_grasp_elsewhere_is_named_with_its_distance(metres, number):
    demos = [pick_and_place(f"demo_{k}.csv", metres * (k == number)) for k in range(3)]
    (fault,) = faults(demos)
    assert (fault.key_pose, fault.recordings) == ("grasp", (f"demo_{number}.csv",))
    assert fault.figure == pytest.approx(metres, abs=1e-3)
    assert fault.position == pytest.approx((0.5 + metres, -0.2, 0.1), abs=1e-3)
    assert fault.mend == (("--drop", f"demo_{number}.csv"),)


def test_three_goals_are_not_ready():
    demos = [shown(HOME, (0.6, y, 0.1, 0), name=f"{y}.csv") for y in (-0.2, 0, 0.2)]
    (fault,) = faults(demos)
    assert fault.key_pose == "end"
    assert all(demo.name in fault.message for demo in demos)
    assert fault.mend == ()  # that would drop most of them


@pytest.mark.parametrize("asides", [(0.1, 0, 0, 0.1), (0.035, 0, 0, 0.035, 0)])
def test_the_variant_that_the_skill_will_do_is_named_and_the_mend_keeps_it(asides):
    demos = [pick_and_place(f"demo_{k}.csv", aside) for k, aside in enumerate(asides)]
    fault, note = remarks(check(demos))
    kept = tuple(demo.name for demo in demos if ("--drop", demo.name) not in fault.mend)
    assert f"The whole skill does that of {', '.join(kept)}, not" in note.message
    assert len({asides[int(name[5])] for name in kept}) == 1
    assert len(kept) == max(map(asides.count, asides))


def test_what_training_would_refuse_is_not_ready_and_needs_no_edit():
    idle = replace(sound(1)[0], gripper=0 * sound(1)[0].gripper + 0.08, name="idle.csv")
    found = faults([*sound(1), idle])
    assert "refused: the recordings work the gripper differently" in found[0].message
    assert edit_command("SKILL", found) == ""


@pytest.mark.parametrize(
    ("marks", "words"),
    [
        ((HOME, GRASP, (*OVER, 1, 0.02), RELEASE, HOME), "loses the object after grasp"),
        ((HOME, (*GRASP[:5], 0.0), OVER, RELEASE, HOME), "closes to 0.0 mm where 40 mm is usual"),
        ((HOME, (*GRASP[:5], 0.08), OVER, RELEASE, HOME), "lacks grasp, release"),
        ((HOME, GRASP, OVER, (0.6, 0, 0.3, 0), OVER, RELEASE, HOME), "wanders"),
    ],
)
def test_a_recording_that_went_wrong_is_named_once_and_dropped(marks, words):
    (fault,) = faults([*sound(2), odd(*marks)])
    assert "odd.csv" in fault.message
    assert words in fault.message
    assert fault.mend == (("--drop", "odd.csv"),)


def test_an_action_that_only_one_recording_has_is_named():
    idle = [replace(demo, gripper=0 * demo.gripper + 0.08) for demo in sound(2)]
    (fault,) = faults([*idle, pick_and_place("odd.csv")])
    assert "In odd.csv the gripper closes to 40 mm at 2.8 s, opens to 80 mm" in fault.message


@pytest.mark.parametrize(
    ("marks", "words"),
    [
        ((HOME, GRASP, (*GRASP[:5], 0.08), GRASP, OVER, RELEASE, HOME), "leaves that out"),
        ((HOME, GRASP, OVER, (*PLACE, 1, 0.04), HOME), "ends before release"),
    ],
)
def test_a_regrasp_or_an_early_end_is_only_noted(marks, words):
    (note,) = (f for f in remarks(check([*sound(2), odd(*marks)])) if f.check != "Variants")
    assert (note.level, note.recordings) == (Level.NOTE, ("odd.csv",))
    assert words in note.message


def test_one_recording_that_may_have_lost_its_object_is_not_called_ready():
    findings = check([dropped_block("odd.csv")])
    assert "ready" not in headline(findings)
    assert "If the object slipped" in remarks(findings)[0].message


def test_a_recording_that_skips_a_press_is_the_one_named():
    press = (HOME, OVER, (0.5, 0, 0.22, 0), OVER, (0.7, 0, 0.3, 0))
    (fault,) = faults([shown(*press, name="a"), shown(*press, name="b"), odd(HOME, press[-1])])
    assert "odd.csv skips" in fault.message


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("backwards", [False, True])
def test_wandering_at_an_end_is_trimmed_and_the_rest_passes(timed, backwards):
    def cut(demo, rows):
        times = demo.times[: len(demo.poses[rows])] if timed else None
        return replace(demo, poses=demo.poses[rows], gripper=demo.gripper[rows], times=times)

    junk = junk_start("odd.csv")
    demos = [cut(demo, slice(None, None, -1 if backwards else 1)) for demo in (*sound(2), junk)]
    (fault,) = faults(demos)
    ((option, name, *span),) = fault.mend
    assert (option, name) == ("--trim", "odd.csv")
    first, last = (round(float(end) * 50) if timed else int(end) - 1 for end in span)
    assert last - first == pytest.approx(len(demos[0].poses), abs=25)
    assert faults([*demos[:2], cut(demos[2], slice(first, last + 1))]) == []


def test_a_second_route_agrees_but_a_shifted_one_does_not():
    demos = [replace(demo, name=f"{k}.csv") for k, demo in enumerate(cup_around_post(6))]
    assert faults(demos) == []
    backwards = replace(demos[0], poses=demos[0].poses[::-1], name="backwards.csv")
    lifted = replace(demos[1], poses=demos[1].poses + np.eye(7)[2] * 0.1, name="lifted.csv")
    found = faults([*demos, backwards, lifted])
    assert {name for fault in found for name in fault.recordings} == {"backwards.csv", "lifted.csv"}
    arch = np.outer(np.sin(np.linspace(0, np.pi, len(demos[1].poses))), np.eye(7)[2] * 0.15)
    (fault,) = faults([*demos, replace(lifted, poses=demos[1].poses + arch)])
    assert "lifted.csv disagrees with the rest" in fault.message
    assert fault.figure == pytest.approx(0.1, abs=0.02)


def test_findings_survive_json():
    for finding in check([*sound(2), junk_start("odd.csv")]):
        assert Finding.from_mapping(json.loads(json.dumps(finding.to_mapping()))) == finding


@given(st.text(min_size=1), st.text(min_size=1))
def test_any_name_is_one_word_of_the_command(folder, name):
    findings = [Finding("", Level.FAULT, mend=(("--drop", name), ("--trim", name, "1", "2")))] * 2
    assert shlex.split(edit_command(folder, findings))[2:] == [folder, "--drop", name]
