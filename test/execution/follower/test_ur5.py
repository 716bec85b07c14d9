"""The preset ur5e on the UR5 of example-robot-data: six joints, and none to spare."""

from dataclasses import fields

import numpy as np
import pytest
import yaml
from support.arm import ELBOW_UP, MILLISECOND, line, panda_urdf, pick_and_place, ur5_urdf
from support.bench import Bench
from support.skills import example_skill

from riem_lfd_ros.errors import Code
from riem_lfd_ros.files import share_directory
from riem_lfd_ros.geometry.poses import pose_distance
from riem_lfd_ros.robot.arm import Arm
from riem_lfd_ros.robot.inverse_kinematics import reach
from riem_lfd_ros.robot.settings import FollowerSettings

PRESET = yaml.safe_load((share_directory() / "config/follower/ur5e.yaml").read_text())
PRESET = PRESET["/**"]["ros__parameters"]


@pytest.fixture(scope="module")
def ur5():
    return Arm(ur5_urdf(), PRESET["base_frame"], PRESET["tool_frame"], panda_urdf().parents)


def bench_at(ur5, joints):
    settings = {f.name: PRESET[f.name] for f in fields(FollowerSettings) if f.name in PRESET}
    limits = {"acceleration": PRESET["joint_acceleration"], "jerk": [2500.0]}
    return Bench(arm=ur5, joints=joints, cycle=2 * MILLISECOND, **limits, **settings)


@pytest.mark.slow
def test_the_bundled_skill_runs_on_a_ur5(ur5):
    plan = example_skill().plan()
    bench = bench_at(ur5, reach(ur5, plan.poses[0], ELBOW_UP))
    assert bench.outcome(bench.submit(plan, stops=plan.stops)).succeeded
    assert pose_distance(bench.pose, plan.poses[-1]) < 1e-5
    planned = plan.at(np.linspace(0, plan.duration, 4000)).poses
    assert max(pose_distance(planned, pose).min() for pose in bench.path()[::10]) < 0.001
    bench.controller.check_smooth(PRESET["joint_acceleration"][0], 2500.0, ur5.max_velocity)


def test_it_picks_and_places_and_refuses_to_straighten_its_elbow(ur5):
    bench = bench_at(ur5, ELBOW_UP)
    plan, stops = pick_and_place(bench.pose)
    assert bench.outcome(bench.submit(plan, stops=stops)).succeeded
    assert bench.outcome(bench.submit(line(bench.pose, (0.6, 0, 0), 4.0))).code is Code.KINEMATICS
