"""sim_franka starts only where that is safe, and leaves nothing behind."""

import os
import re
import signal
from pathlib import Path

import pytest
from sensor_msgs.msg import JointState
from support.gazebo import PATIENCE, Simulation, children, require_gazebo
from support.ros import Probe, start_node, unique_namespace, wait_until

pytestmark = pytest.mark.gazebo


@pytest.fixture(autouse=True)
def gazebo():
    require_gazebo()


def test_ctrl_c_in_mid_motion_brakes_and_leaves_no_process_or_file():
    with Simulation() as sim:
        started, plan_id = children(sim.process), sim.request()
        world = Path(re.search(r"/\S*?world\.sdf", " ".join(started.values()))[0])
        assert world.exists()
        sim.process.wait_for_output("executing")
        assert len(started) >= 4
        assert sim.process.stop(signal.SIGINT) == 0
        assert sim.outcome(plan_id).state == "stopped"
        assert "Traceback" not in sim.process.output
    assert not [pid for pid in started if Path(f"/proc/{pid}").exists()]
    assert not world.parent.exists()


def test_the_end_of_one_program_ends_all_and_is_named():
    with Simulation() as sim:
        started = children(sim.process)
        os.kill(next(pid for pid in started if "world.sdf" in started[pid]), signal.SIGKILL)
        sim.process.wait_for_output("error: Gazebo ended with status -9")
        assert sim.process.popen.wait(30) == 1
    assert not [pid for pid in started if Path(f"/proc/{pid}").exists()]


def refusal(arguments, namespace=""):
    arguments = {"headless": True, **arguments}
    with start_node("riem_lfd_ros.ros.sim_franka", arguments, namespace) as process:
        wait_until(lambda: not process.alive or "is ready" in process.output, PATIENCE)
        assert process.popen.returncode == 1, process.output
        return process.output


def test_it_does_not_start_beside_a_robot():
    namespace = unique_namespace()
    with Probe(namespace) as robot:
        robot.node.create_publisher(JointState, "joint_states", 1)
        assert f"already publishes {namespace}/joint_states" in refusal({}, namespace)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"skill": "/no/such/skill"}, "/no/such/skill"),
        ({"block": "0,4 0,1"}, "block must be 'X Y'"),
    ],
)
def test_a_bad_argument_is_one_line(arguments, reason):
    (line,) = refusal(arguments).splitlines()
    assert reason in line
