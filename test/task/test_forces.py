"""What is learnt from the recordings' wrenches."""

from dataclasses import replace

import numpy as np
import pytest
from support.skills import QUICK
from support.wiping import SHOWN, SURFACE, wipe, wiping
from support.workcell import block_skill

from riem_lfd_ros import Skill, train
from riem_lfd_ros.demonstrations.wrenches import contact_forces
from riem_lfd_ros.execution.force.expecting import expected_along
from riem_lfd_ros.geometry.transforms import compose
from riem_lfd_ros.task.forces import set_downs


def test_the_offset_is_taken_out_and_a_blind_sensor_shows_nothing():
    demo = wipe()
    demo.wrenches[10], demo.wrenches[20] = 0.0, np.nan
    forces = contact_forces(demo.poses, demo.wrenches)
    assert np.isnan(forces[[10, 20]]).all()
    assert np.nanmax(np.abs(forces[demo.poses[:, 2] > SURFACE])) < 0.1
    assert forces[150] == pytest.approx([-0.3 * SHOWN, 0, SHOWN], abs=0.1)


def test_a_saved_skill_presses_across_its_way_and_only_on_the_surface(tmp_path):
    wiping().save(tmp_path / "wipe")
    skill = Skill.load(tmp_path / "wipe")
    plan = skill.plan()
    limits, presses = expected_along(skill.model, plan)
    wipes, is_clear = np.abs(plan.poses[:, 0] - 0.5) < 0.08, plan.poses[:, 2] > SURFACE + 0.05
    assert np.abs(presses[wipes] - [0, 0, SHOWN]).max() < 1
    assert not presses[is_clear].any()
    assert limits[is_clear].max() < 21 < 1.5 * SHOWN < limits[wipes].min()


def test_the_press_turns_with_the_scene():
    tilt, skill = np.radians(10), wiping()
    turn = np.array([0, 0, 0, np.sin(tilt / 2), 0, 0, np.cos(tilt / 2)])
    plan = skill.plan(at={stage.name: compose(turn, stage.pose) for stage in skill.stages})
    presses = expected_along(skill.model, plan).presses
    usual = np.median(presses[presses.any(1)], axis=0)
    assert usual == pytest.approx(SHOWN * np.array([0, -np.sin(tilt), np.cos(tilt)]), abs=1)


@pytest.mark.parametrize("newtons", [(-30, -30, -30), (2, 30, 90)], ids=["a load", "no agreement"])
def test_not_every_force_is_a_press(newtons):
    skill = train([wipe(each) for each in newtons], settings=QUICK, progress=False)
    assert skill.model.forces.shows_contact
    assert not skill.model.forces.press.any()


@pytest.mark.parametrize(("fall", "names"), [(0, {"release"}), (0.006, {"release"}), (0.02, set())])
def test_a_part_is_set_down_unless_it_clearly_falls_when_it_is_let_go(fall, names):
    model = block_skill().model
    raised = [replace(stage, pose=stage.pose + fall * np.eye(7)[2]) for stage in model.task.stages]
    assert set_downs(model.with_stages(raised)) == names
