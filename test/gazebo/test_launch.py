"""sim_franka.launch.py and the `ros2` command, as the manual gives them."""

import shlex
import subprocess

import pytest
from support.gazebo import PATIENCE, require_gazebo
from support.ros import Process

pytestmark = [pytest.mark.gazebo, pytest.mark.upstream]

CALL = "ros2 service call /plan_geodesic nav_msgs/srv/GetPlan"
GOAL = (
    "ros2 action send_goal --feedback /riem_lfd/perform "
    'riem_lfd_interfaces/action/PerformSkill "{}"'
)


def launch(*arguments):
    require_gazebo()
    pytest.importorskip("ros2launch", reason="ros2launch comes only with a ROS install")
    return Process(
        ["ros2", "launch", "riem_lfd_ros", "sim_franka.launch.py", "headless:=true", *arguments]
    )


def shell(command):
    return subprocess.check_output(shlex.split(command), text=True, timeout=PATIENCE)


def test_a_bare_call_puts_the_block_on_its_target():
    with launch("layout:=0.4 -0.1 20 0.6 0.1 -30") as simulation:
        simulation.wait_for_output("the arm is ready", PATIENCE)
        assert "PoseStamped" in shell(CALL)
        simulation.wait_for_output("succeeded", PATIENCE)
        assert simulation.stop() == 0


def test_an_untouched_goal_performs_the_skill():
    pytest.importorskip("riem_lfd_interfaces", reason="colcon builds it, in a ROS install")
    with launch() as simulation:
        simulation.wait_for_output("the arm is ready", PATIENCE)
        printed = shell(GOAL)
    assert "state: executing" in printed
    assert "code: succeeded" in printed
    assert "Goal finished with status: SUCCEEDED" in printed
