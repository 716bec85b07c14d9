"""A seven-joint arm does a task in the posture that it was shown in."""

from dataclasses import replace

import numpy as np
import pytest
from support.arm import HOME, panda
from support.workcell import Workcell, block_and_target, block_skill

from riem_lfd_ros import Skill
from riem_lfd_ros.execution import notes
from riem_lfd_ros.robot.inverse_kinematics import reach

pytestmark = pytest.mark.slow
SWING = np.array([0.6, 0, -0.6, 0, 0, 0, 0])


def shown_with(*postures):
    """The bundled pick and place, whose first recordings began with these joints."""
    model = block_skill().model
    recordings = list(model.recordings)
    for k, joints in enumerate(postures):
        named = dict(zip(panda().joint_names, joints, strict=True)) | {"finger": 0.04}
        recordings[k] = replace(recordings[k], start_joints=named)
    return Skill(replace(model, recordings=tuple(recordings)))


def twisted_cell(skill, **options):
    joints = reach(panda(), skill.key_poses[0].pose, HOME + SWING)
    cell = Workcell(skill, objects=block_and_target(), joints=joints, **options)
    cell.run(1.0)
    return cell


def elbow_after_the_task(cell):
    assert cell.do().succeeded
    return cell.bench.sense().joints[2]


def test_a_twisted_arm_goes_over_to_the_typical_posture_of_a_saved_skill(tmp_path):
    shown_with(HOME + SWING, HOME - SWING, HOME - 1.1 * SWING).save(tmp_path / "skill")
    cell = twisted_cell(Skill.load(tmp_path / "skill"))
    assert elbow_after_the_task(twisted_cell(block_skill())) < 0
    assert elbow_after_the_task(cell) == pytest.approx(0.6, abs=0.15)
    request = cell.sent[0]
    received = notes.read_request(notes.write_request(request), replace(request, posture=()))
    assert received.posture == tuple(HOME - SWING)


def test_a_stated_posture_overrules_it():
    cell = twisted_cell(shown_with(HOME - SWING), posture=HOME + SWING)
    assert elbow_after_the_task(cell) < 0 and not cell.sent[0].posture
