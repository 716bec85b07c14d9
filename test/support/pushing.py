"""Teach the simulated Panda to push the block onto its target with its fingertips."""

import numpy as np
from support.gazebo import down
from support.layouts import Table
from support.teaching import Classroom

from riem_lfd_ros.demonstrations.synthetic import BLOCK_SIZE

CENTRE, LENGTHS = np.array([0.5, 0.0]), (0.08, 0.13)
# From the block's centre: where the fingertips touch it, and where they come down.
TOUCHING, BEHIND = BLOCK_SIZE / 2 + 0.009, 0.06
APART = 0.015  # so that two fingertips push, which keeps the block straight
LOW, HIGH = 0.015, 0.1
SHOWN_HEADINGS = np.radians([-50, 10, 60])
HOME = down(0.42, 0.0, 0.2)


class PushingTable(Classroom, Table):
    """A simulation with the block, its target and the recorder."""

    def go_home(self):
        self.robot.guide_joints([self.robot.joints, self.home], 2.0)


def push_layout(random, heading):
    """Return (2, 3) `x y yaw`: a target that lies that way from the block, which faces it."""
    half = random.uniform(*LENGTHS) / 2 * np.array([np.cos(heading), np.sin(heading)])
    middle = CENTRE + random.uniform(-0.03, 0.03, 2)
    block_yaw = heading + np.pi / 2 * random.integers(4)
    return np.array([[*middle - half, block_yaw], [*middle + half, random.uniform(-np.pi, np.pi)]])


def teach_push(table):
    """Show it three times, each in another direction, and load the skill."""
    robot, random = table.robot, np.random.default_rng(0)
    robot.set_hand(APART)
    robot.guide([HOME], 1.0)
    table.home = robot.joints
    for heading in SHOWN_HEADINGS:
        table.go_home()
        table.lay_out(layout := push_layout(random, heading))
        way = np.array([np.cos(heading), np.sin(heading)])
        first, last, away = layout[[0, 1, 1], :2] - np.outer([BEHIND, TOUCHING, BEHIND], way)
        with table.recording():
            robot.guide([down(*first, HIGH, heading), down(*first, LOW, heading)], 2.0)
            robot.guide([down(*last, LOW, heading)], 2.0)
            robot.guide([down(*away, LOW, heading), down(*away, HIGH, heading)], 1.2)
        missed = np.linalg.norm(table.block.position[:2] - layout[1, :2])
        assert missed < 0.003, f"the demonstration itself missed by {missed:.4f} m"
    return table.learn()


def push(table, layout):
    """Do the skill from its start, and return how it ended."""
    table.go_home()
    table.lay_out(layout)
    table.set_parameter("resume_after", "start")
    return table.perform()
