"""Stand in for a person's hands in the simulation of docs/tutorial.md.

python examples/sim_teacher.py show                      record three synthetic demonstrations
python examples/sim_teacher.py put block 0.45 -0.1 30    lay a body at x y, turned by degrees
python examples/sim_teacher.py snatch                    take the block from the hand, once lifted

GZ_PARTITION must be the same as the simulation's.
"""

import os
import subprocess
import sys
import time
from functools import partial
from xml.etree import ElementTree

import numpy as np
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from riem_lfd_ros import Arm
from riem_lfd_ros.robot.inverse_kinematics import reach
from riem_lfd_ros.ros import messages
from riem_lfd_ros.ros.client import Client
from riem_lfd_ros.ros.common.running import own_node
from riem_lfd_ros.ros.recorder.client import RecorderClient
from riem_lfd_ros.sim import panda
from riem_lfd_ros.sim.gazebo import find_gazebo
from riem_lfd_ros.sim.world import WORLD_NAME

HEIGHTS = {"block": 0.02, "target": 0.0}
# For each demonstration, `x y degrees` of the block and of the target.
LAYOUTS = [
    ((0.40, -0.12, 20), (0.55, 0.12, -15)),
    ((0.58, -0.08, -25), (0.42, 0.10, 10)),
    ((0.50, 0.13, 0), (0.46, -0.10, 30)),
]
HOME, ABOVE, RATE, PATIENCE = (0.42, 0.0, 0, 0.3), 0.13, 100, 120.0


def put(body, x, y, degrees):
    """Set a body down on the table, with Gazebo's own command."""
    gazebo, half = find_gazebo(), np.radians(degrees) / 2
    pose = (
        f'name: "{body}", position: {{x: {x}, y: {y}, z: {HEIGHTS[body]}}}, '
        f"orientation: {{z: {np.sin(half)}, w: {np.cos(half)}}}"
    )
    command = [gazebo.executable, "service", "-s", f"/world/{WORLD_NAME}/set_pose", "--req", pose]
    command += ["--reqtype", "gz.msgs.Pose", "--reptype", "gz.msgs.Boolean", "--timeout", "30000"]
    reply = subprocess.check_output(command, env=gazebo.environment(os.environ), text=True)
    if "true" not in reply:
        sys.exit("Gazebo did not answer. Is GZ_PARTITION the same as the simulation's?")


class Teacher:
    """Moves the arm through its controller, past the planner, as hand guiding would."""

    def __init__(self, node, executor):
        self.executor, self.state, self.seen = executor, None, {}
        urdf = ElementTree.tostring(panda.robot_description())
        self.arm = Arm(urdf, panda.BASE_FRAME, panda.TOOL_FRAME)
        self.commands = node.create_publisher(JointTrajectory, "sim/arm/joint_trajectory", 1)
        node.create_subscription(JointState, "joint_states", self.on_state, 1)
        for body in HEIGHTS:
            topic = f"riem_lfd/objects/{body}"
            node.create_subscription(PoseStamped, topic, partial(self.on_body, body), 1)
        self.wait_for(lambda: self.state and len(self.seen) == len(HEIGHTS))
        self.wait_for(self.commands.get_subscription_count)

    def on_state(self, message):
        self.state = message

    def on_body(self, body, message):
        self.seen[body] = message.pose.position

    def lay(self, body, x, y, degrees):
        """Put a body down, and wait until it is seen there."""
        put(body, x, y, degrees)
        self.wait_for(lambda: np.hypot(self.seen[body].x - x, self.seen[body].y - y) < 1e-3)

    def wait_for(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if time.monotonic() > deadline:
                sys.exit("Nothing happens. Is the simulation running, with a layout?")
            self.executor.spin_once(timeout_sec=0.1)

    def guide(self, x, y, degrees, z, seconds=1.2):
        """Take the hand, pointing down, to a place, and wait until it rests there."""
        half, first = np.radians(degrees) / 2, np.array(self.state.position[:7])
        last = reach(self.arm, np.array([x, y, z, np.cos(half), np.sin(half), 0, 0]), first)
        points = [
            JointTrajectoryPoint(
                positions=(first + (last - first) * u * u * (3 - 2 * u)).tolist(),
                velocities=((last - first) * 6 * u * (1 - u) / seconds).tolist(),
                time_from_start=messages.to_duration(u * seconds),
            )
            for u in np.linspace(0, 1, round(RATE * seconds) + 1)
        ]
        self.commands.publish(JointTrajectory(joint_names=list(panda.ARM_JOINTS), points=points))
        self.wait_for(
            lambda: (
                np.abs(self.state.position[:7] - last).max() < 2e-3
                and np.abs(self.state.velocity[:7]).max() < 5e-3
            )
        )


def show(teacher, recorder, robot):
    """Put the block on the target in each layout, while the recorder runs."""
    for block, target in LAYOUTS:
        teacher.guide(*HOME)
        teacher.lay("block", *block)
        teacher.lay("target", *target)
        require(*recorder.call("start"))
        for place, work_gripper in ((block, robot.close_gripper), (target, robot.open_gripper)):
            teacher.guide(*place, ABOVE, seconds=1.6)
            teacher.guide(*place, HEIGHTS["block"] + 0.001)
            status = work_gripper()
            require(status.succeeded, status)
            teacher.guide(*place, ABOVE)
        print(require(*recorder.call("stop")))
    teacher.guide(*HOME)


def require(worked, answer):
    if not worked:
        sys.exit(str(answer))
    return answer


def main():
    match sys.argv[1:]:
        case ["put", body, x, y, degrees] if body in HEIGHTS:
            put(body, float(x), float(y), float(degrees))
        case ["show"]:
            with own_node("teacher", "/") as (node, executor), Client() as robot:
                recorder = RecorderClient(node, executor)
                recorder.wait_for_recorder(PATIENCE)
                show(Teacher(node, executor), recorder, robot)
        case ["snatch"]:
            with own_node("teacher", "/") as (node, executor):
                teacher = Teacher(node, executor)
                teacher.wait_for(lambda: teacher.seen["block"].z > 2 * HEIGHTS["block"])
            put("block", 0.4, -0.15, -10)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
