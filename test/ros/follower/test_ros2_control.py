"""The follower on the real `joint_trajectory_controller`."""

import numpy as np
import pytest
import yaml
from support.arm import ELBOW_UP, line, panda_urdf, pick_and_place, ur5_urdf
from support.ros import wait_until
from support.ros2_control import RealController

from riem_lfd_ros.errors import Code
from riem_lfd_ros.execution.status import State
from riem_lfd_ros.files import share_directory
from riem_lfd_ros.robot.arm import Arm

pytestmark = pytest.mark.upstream

PATIENT = {"max_stall": 30, "state_timeout": 0.5}  # a loaded machine may hold up the follower
KNUCKLE = "robotiq_85_left_knuckle_joint"


@pytest.fixture
def robot(request):
    with RealController(gripper="none", **PATIENT, **getattr(request, "param", {})) as robot:
        yield robot.start_follower()


def under_way(robot):
    plan_id = robot.send(line(robot.pose, (0, 0.2, 0), 2.0))
    robot.wait_for(plan_id, State.EXECUTING)
    robot.wait(0.9)
    return plan_id


def test_an_inactive_controller_is_refused_and_one_that_goes_ends_the_plan(robot):
    plan = line(robot.pose, (0, 0.2, 0))
    robot.switch(False)
    robot.wait(0.6)
    assert robot.wait_for(robot.send(plan), State.REFUSED).code is Code.CONTROLLER
    robot.switch(True)
    plan_id = under_way(robot)
    robot.switch(False)
    since = robot.now
    robot.wait(0.1)
    robot.switch(True)
    assert robot.wait_for(plan_id, State.STOPPED).code is Code.CONTROLLER
    robot.wait(0.5)
    assert np.ptp(robot.commands(since)[1], axis=0).max() < 1e-9


def test_speed_scaling_stops_a_plan_and_refuses_the_next(robot):
    plan_id = under_way(robot)
    robot.scale(0.5)
    assert "speed scaling is 0.5" in robot.wait_for(plan_id, State.STOPPED).reason
    since, plan = robot.now, line(robot.pose, (0, 0.02, 0))
    assert robot.wait_for(robot.send(plan), State.REFUSED).code is Code.CONTROLLER
    robot.scale(1.0)
    robot.wait(0.5)
    assert np.ptp(robot.commands(since)[1], axis=0).max() < 1e-9


def test_a_pause_ends_the_plan_and_nothing_moves_when_it_is_over(robot):
    plan_id = under_way(robot)
    robot.scale(0.0)
    assert "paused" in robot.wait_for(plan_id, State.STOPPED).reason
    since = robot.now
    robot.scale(1.0)
    robot.wait(1.0)
    assert np.ptp(robot.commands(since)[1], axis=0).max() < 1e-9


def test_the_ur5e_preset_picks_and_places_through_the_parallel_gripper_controller(tmp_path):
    # The manager enforces this limit, so the fingers stall there as on an object of 40 mm.
    knuckle = f"""<link name="knuckle"/><joint name="{KNUCKLE}" type="revolute">
    <parent link="tool0"/><child link="knuckle"/>
    <limit lower="0" upper="0.42" velocity="2" effort="50"/></joint>"""
    (urdf := tmp_path / "ur5.urdf").write_text(ur5_urdf(knuckle))
    folders = [str(folder) for folder in panda_urdf().parents]
    names = Arm.load(urdf, "base_link", "tcp", folders).joint_names
    controllers = yaml.safe_load((share_directory() / "config/controllers/ur5e.yaml").read_text())
    with RealController(
        "ur5e",
        "scaled_joint_trajectory_controller",
        dict(zip(names, ELBOW_UP, strict=True)) | {KNUCKLE: 0.0},
        manager={"enforce_command_limits": True},
        others={name: own["ros__parameters"] for name, own in controllers.items()},
        urdf=urdf,
        package_paths=folders,
        base_frame="base_link",
        tool_frame="tcp",
        **PATIENT,
    ) as robot:
        plan, stops = pick_and_place(robot.start_follower().pose)
        wait_until(lambda: robot.call("gripper/open").success)
        plan_id = robot.send(plan, stops=stops)
        robot.wait_for(plan_id, State.HOLDING)
        assert robot.call("execute").success
        wait_until(lambda: robot.commanded.completed == "grasp", what=lambda: robot.reports)
        assert robot.commanded.hand.width == pytest.approx(0.04, abs=0.001)
        status = robot.wait_for(plan_id, State.SUCCEEDED)
        assert float(status.values["position_error"]) < 1e-5
        assert robot.call("gripper/close").message == "closed on an object"
