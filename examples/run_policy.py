"""Run the bundled pick and place through `Policy`, on a robot that is a few lines of arithmetic.

Replace `Robot` with your simulator or your driver. An argument names another skill's folder.
"""

import sys

import numpy as np

from riem_lfd_ros import Observation, Policy, Skill
from riem_lfd_ros.files import example_skill_directory


class Robot:
    """Its tool goes exactly where it is told, and takes the block along while it grasps."""

    def __init__(self):
        self.tool, self.width, self.holds = np.array([0.42, 0, 0.3, 1, 0, 0, 0]), 0.08, False
        self.objects = {
            "block": np.array([0.5, -0.1, 0.02, 0, 0, 0, 1]),
            "target": np.array([0.4, 0.12, 0, 0, 0, 0, 1]),
        }

    def follow(self, command):
        if self.holds:
            self.objects["block"][:3] += command.pose[:3] - self.tool[:3]
        if command.gripper is not None:
            self.width, self.holds = command.gripper, command.grasp
        self.tool = command.pose


robot, time = Robot(), 0.0
folder = sys.argv[1] if len(sys.argv) > 1 else example_skill_directory("block_on_target")
policy = Policy(Skill.load(folder))
while policy.status == "running":
    robot.follow(policy.step(Observation(time, robot.tool, robot.width, robot.objects)))
    time += 0.02

print(f"{policy.status} after {time:.1f} s: {policy.result.message}")
for name, metres in policy.result.errors.items():
    print(f"{name} is {1000 * metres:.1f} mm from its place")
raise SystemExit(policy.status != "succeeded")
