"""The least that must work wherever the package is installed. `.ci/jazzy` runs this by itself."""

import importlib
import pkgutil
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import riem_lfd_ros
from riem_lfd_ros.demonstrations.synthetic import block_on_target, cup_around_post
from riem_lfd_ros.files import example_skill_directory
from riem_lfd_ros.robot.arm import Arm
from riem_lfd_ros.robot.collisions import Links
from riem_lfd_ros.settings import Settings, TrainingSettings
from riem_lfd_ros.sim import panda
from riem_lfd_ros.sim.scene import pick_and_place_directory

pytestmark = pytest.mark.slow


def test_every_module_imports():
    names = [found.name for found in pkgutil.walk_packages(riem_lfd_ros.__path__, "riem_lfd_ros.")]
    assert "riem_lfd_ros.ros.follower.node" in names
    for name in names:
        if not name.endswith("__main__"):
            importlib.import_module(name)


def test_an_export_that_fails_to_load_shows_the_cause(monkeypatch, tmp_path):
    (tmp_path / "settings.py").write_text("import os; os.broken_dependency")
    monkeypatch.setattr(riem_lfd_ros, "__path__", [str(tmp_path)])
    monkeypatch.delitem(sys.modules, "riem_lfd_ros.settings")
    with pytest.raises(ImportError, match="broken_dependency"):
        from riem_lfd_ros import Settings  # noqa: F401


def test_a_skill_with_objects_trains_saves_and_plans(tmp_path):
    quick = TrainingSettings(
        vae_iterations=200, teacher_paths=300, regression_iterations=200, ode_iterations=5
    )
    skill = riem_lfd_ros.train(block_on_target(3), settings=Settings(quick), progress=False)
    skill.save(tmp_path / "skill")
    objects = {"block": [0.4, -0.1, 0.02, 0, 0, 0, 1], "target": [0.6, 0.1, 0, 0, 0, 0, 1]}
    for folder in (tmp_path / "skill", pick_and_place_directory()):
        plan = riem_lfd_ros.Skill.load(folder).plan(objects=objects)
        reached = {stop.name: plan.state_at(stop.time).pose[:3] for stop in plan.stops}
        assert reached["grasp"] == pytest.approx([0.4, -0.1, 0.02], abs=0.002)
        assert reached["release"] == pytest.approx([0.6, 0.1, 0.021], abs=0.002)


def test_the_bundled_example_plans_to_a_goal():
    start, goal = cup_around_post(1)[0].poses[[0, -1]]
    plan = riem_lfd_ros.Skill.load(example_skill_directory()).plan(start, goal)
    assert plan.positions[-1] == pytest.approx(goal[:3], abs=1e-6)


def test_the_simulated_pandas_collision_model_builds():
    urdf = ElementTree.tostring(panda.robot_description())
    gap = Links(Arm(urdf, panda.BASE_FRAME, panda.TOOL_FRAME)).gauge(
        [riem_lfd_ros.Sphere((0.0, 0.0, 0.33), 0.02)], 0.0
    )
    assert gap(np.array([0, -0.8, 0, -2.4, 0, 1.6, 0.8]))[0] <= 0
