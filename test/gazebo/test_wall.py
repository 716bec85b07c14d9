"""An arm that an unknown wall has stopped stays where it is when the wall goes."""

import numpy as np
import pytest
from support.gazebo import Simulation, errors_at, require_gazebo, standing
from support.skills import example_skill

from riem_lfd_ros.errors import Code
from riem_lfd_ros.execution.status import State
from riem_lfd_ros.sim.bodies import Body

pytestmark = pytest.mark.gazebo

START, END = (example_skill().key_poses[index].pose for index in (0, -1))


@pytest.fixture(scope="module")
def sim():
    require_gazebo()
    with Simulation() as simulation:
        yield simulation


@pytest.mark.parametrize("degrees", [0, 50, -50], ids=["head-on", "left", "right"])
def test_the_tool_springs_5_mm_at_most(sim, degrees):
    if errors_at(sim.robot.pose, START)[0] > 0.001:
        over_the_post = [[*pose[:2], 0.33, *START[3:]] for pose in (sim.robot.pose, START)]
        sim.robot.guide([*over_the_post, START], 2.0)
        sim.robot.wait_for_rest()
    plan = example_skill().plan(sim.robot.pose, END)
    pose, velocity, _ = plan.state_at(0.55 * plan.duration)
    yaw = np.arctan2(velocity[1], velocity[0]) + np.radians(degrees)
    with standing(Body("wall", "box", (0.02, 0.3, 0.16), pose[:3], yaw=yaw)):
        outcome = sim.outcome(sim.request(END))
        held, since = sim.robot.pose, sim.robot.time
    assert (outcome.state, outcome.code) == (State.STOPPED, Code.TRACKING), str(outcome)
    sim.robot.wait(1.0)
    spring = max(errors_at(pose, held)[0] for pose in sim.robot.trace(since)[1])
    assert spring < 0.005, str(outcome)
