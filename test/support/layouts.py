"""Lay the simulation's block and target out anew, and judge where the block ends."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation
from support.gazebo import Simulation, put
from support.ros import wait_until

from riem_lfd_ros.demonstrations.synthetic import BLOCK_SIZE
from riem_lfd_ros.execution.status import Status

TOLERANCE = 0.005


class Placing(NamedTuple):
    """The block's metres and degrees from lying square on its target, by the simulator."""

    outcome: Status
    metres: float
    degrees: float

    @property
    def placed(self):
        return self.outcome.succeeded and self.metres < TOLERANCE


class Table(Simulation):
    """A simulation of the bundled pick and place."""

    def __init__(self, layout="random", **arguments):
        super().__init__(layout=layout, **arguments)

    def __enter__(self):
        super().__enter__()
        self.block, self.target = (self.watch(f"riem_lfd/objects/{n}") for n in ("block", "target"))
        return self

    def lay_out(self, layout):
        """Put block and target at (2, 3) `x y yaw`, and wait until that has been published."""
        self.lay("block", layout[0], BLOCK_SIZE / 2)
        self.lay("target", layout[1], 0.0)
        self.robot.wait(0.3)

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
        return Placing(outcome, float(metres), float(degrees))

    def perform(self):
        """Make a bare service call, and return how the task ended."""
        return self.judge(self.follow_replans(self.request())[1])
