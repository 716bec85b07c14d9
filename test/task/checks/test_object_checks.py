"""The verdict on recordings with objects, which are judged in the reference scene."""

from dataclasses import replace

import numpy as np
import pytest
from support.scenes import HOME, RATE, beside, fetch, layout, part_into_slot, recording

from riem_lfd_ros.cli.inspect import inspect_demonstrations
from riem_lfd_ros.demonstrations.findings import Level, remarks
from riem_lfd_ros.settings import Settings
from riem_lfd_ros.task.checks.recordings import check_before_training

SOUND = [part_into_slot(seed) for seed in range(4)]


def told(demos):
    return remarks(check_before_training(demos, Settings())[0])


def faults(demos):
    return [finding for finding in told(demos) if finding.level is Level.FAULT]


def steps(seed, handle=0.03):
    places = layout(seed)
    grasp, release = beside(places["part"], handle), beside(places["slot"], handle, z=0.01)
    return [HOME, *fetch("part", grasp, release)]


def test_layouts_may_differ_only_if_the_objects_were_recorded(capsys):
    inspect_demonstrations(SOUND, None)
    output = capsys.readouterr().out
    assert "bring part into place, and open to 80 mm; on slot" in output
    assert output.endswith("The recordings are ready to train on.\n")
    blind = faults([replace(demo, objects={}) for demo in SOUND])
    assert (blind[0].key_pose, "record its pose too" in blind[0].message) == ("grasp", True)


def test_a_grasp_elsewhere_on_the_part_is_measured_on_the_part():
    fault = faults([*SOUND, recording(steps(4, handle=0.08), layout(4), 4)])[0]
    assert (fault.key_pose, fault.recordings) == ("grasp", ("demo_4.csv",))
    assert fault.figure == pytest.approx(0.05, abs=0.003)


def test_a_part_that_falls_behind_is_lost_though_the_width_is_only_a_command():
    demos = [replace(demo, gripper=np.where(demo.gripper < 0.06, 0.0, 0.08)) for demo in SOUND]
    assert faults(demos) == []
    part, lost = demos[0].objects["part"].copy(), round(4.3 * RATE)
    part[lost:] = np.r_[part[lost, :2], part[0, 2:]]  # it falls on the table
    demos[0] = replace(demos[0], objects=demos[0].objects | {"part": part})
    (fault,) = (finding for finding in faults(demos) if "leaves part" in finding.message)
    assert (fault.key_pose, fault.mend) == ("release", (("--drop", "demo_0.csv"),))


def test_a_trim_is_on_the_recording_s_own_clock():
    corners = [HOME, beside(HOME, y=0.06), beside(HOME, x=-0.06, z=0.05)]
    (fault,) = told([*SOUND, recording([*corners, *corners, *steps(4)], layout(4), 4)])
    ((option, name, first, last),) = fault.mend
    assert (option, name) == ("--trim", "demo_4.csv")
    assert (float(first), float(last)) == pytest.approx((6, 14 - 1 / RATE), abs=0.3)
    assert float(last) == pytest.approx(14 - 1 / RATE, abs=0.011)


def test_the_work_on_an_object_that_never_varied_is_no_fault():
    assert told([recording(steps(0), layout(0), seed) for seed in range(3)]) == []


def test_an_object_that_one_recording_never_saw_is_the_one_fault():
    (fault,) = faults([*SOUND[1:], replace(SOUND[0], objects={})])
    assert "demo_0.csv: the object 'part' is never seen" in fault.message
