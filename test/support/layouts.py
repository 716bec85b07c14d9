"""Lay the simulation's block and target out anew, and judge where the block ends."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation
from support.gazebo import Simulation, put
from support.ros import wait_until

from riem_lfd_ros.demonstrations.synthetic import BLOCK_SIZE
from riem_lfd_ros.execution.status import Status
from riem_lfd_ros.ros import messages

TOLERANCE = 0.005


class Placing(NamedTuple):
    """How a task ended, by the simulator's poses.

    Attributes:
        metres: How far the block lies from its target.
        degrees: How far it is turned from lying square on it.
        slip: The metres by which it was ever off the tool point while off the table.
    """

    outcome: Status
    metres: float
    degrees: float
    slip: float

    @property
    def held(self):
        return self.slip < TOLERANCE

    @property
    def placed(self):
        return self.outcome.succeeded and self.metres < TOLERANCE


class Table(Simulation):
    """A simulation of the bundled pick and place."""

    def __init__(self, layout="random", **arguments):
        super().__init__(layout=layout, **arguments)

    def __enter__(self):
        super().__enter__()
        self.block, self.target = map(self.watch, ("sim/block_pose", "riem_lfd/objects/target"))
        return self

    def lay_out(self, layout):
        """Put block and target at (2, 3) `x y yaw`, and wait until that has been published."""
        self.lay("block", layout[0], BLOCK_SIZE / 2)
        self.lay("target", layout[1], 0.0)
        self.robot.wait(0.3)
        for seen in (self.block.seen, self.target.seen, self.robot.poses, self.robot.joint_states):
            del seen[:-1]

    def lay(self, name, place, height):
        put(name, [*place[:2], height], place[2])
        body = getattr(self, name)
        wait_until(lambda: np.allclose(body.position[:2], place[:2], atol=1e-4), 60, f"the {name}")

    def judge(self, outcome):
        self.robot.wait(0.1)
        block, target = self.block.pose, self.target.pose
        turn = Rotation.from_quat(target[3:]).inv() * Rotation.from_quat(block[3:])
        degrees = abs((np.degrees(turn.as_rotvec()[2]) + 45) % 90 - 45)
        metres = np.linalg.norm(block[:3] - target[:3] - [0, 0, BLOCK_SIZE / 2])
        return Placing(outcome, float(metres), float(degrees), self._slip())

    def _slip(self):
        lifted = [seen for seen in list(self.block.seen) if seen.pose.position.z > BLOCK_SIZE]
        if not lifted:
            return np.inf
        stamps = np.array([messages.nanoseconds(seen.header.stamp) / 1e9 for seen in lifted])
        times, poses = self.robot.trace(stamps[0] - 0.1)
        tool = np.transpose([np.interp(stamps, times, axis) for axis in poses.T[:3]])
        block = np.array([messages.from_pose(seen.pose)[:3] for seen in lifted])
        return float(np.linalg.norm(block - tool, axis=1).max())

    def perform(self):
        """Make a bare service call, and return how the task ended."""
        return self.judge(self.follow_replans(self.request())[1])

    def suffer(self, mishap, run):
        """Return how the task ended, where `run()` does it and `mishap(self)` happens meanwhile."""
        self.has_ended = False
        with ThreadPoolExecutor(1) as pool:
            happening = pool.submit(mishap, self)
            try:
                outcome = run()
            finally:
                self.has_ended = True
        happening.result()
        return self.judge(outcome)
