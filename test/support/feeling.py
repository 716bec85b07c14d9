"""Trials of the simulated Panda's wrist sensor."""

from pathlib import Path

import numpy as np
from geometry_msgs.msg import WrenchStamped
from support.gazebo import put, standing
from support.layouts import Table
from support.ros import wait_until

from riem_lfd_ros.demonstrations.synthetic import BLOCK_SIZE
from riem_lfd_ros.demonstrations.wrenches import message_wrench
from riem_lfd_ros.ros import messages
from riem_lfd_ros.sim.bodies import Body

NO_RETRIES = Path(__file__).with_name("no_retries.yaml")


class FeelingTable(Table):
    """The bundled pick and place with a sensor. `newtons` are the forces since a trial began."""

    def __init__(self, **arguments):
        super().__init__(force_sensor=True, config=str(NO_RETRIES), **arguments)

    def __enter__(self):
        super().__enter__()
        self._wrenches = self.probe.collect(WrenchStamped, "sim/wrench")
        wait_until(lambda: self._wrenches, 60, "the wrench")
        self.set_parameter("floor_margin", 0.02)  # else a target below the table is refused
        return self

    @property
    def newtons(self):
        return np.linalg.norm([message_wrench(m)[:3] for m in list(self._wrenches)], axis=1)

    def set_down(self, layout, error):
        """Place the block on a target that is seen `error` metres too high.

        Return the outcome, and the metres that the block was above the table when it was let go.
        """
        self.lay_out(layout)
        put("target", [*layout[1, :2], error], layout[1, 2])
        wait_until(lambda: abs(self.target.position[2] - error) < 1e-4, 60, "the target")
        self.robot.wait(0.6)
        plan_id = self.request()
        wait_until(lambda: self.block.position[2] > BLOCK_SIZE, 180, lambda: self.process.output)
        del self._wrenches[:-1], self.robot.joint_states[:-1]
        outcome, widths = self.follow_replans(plan_id)[1], list(self.robot.joint_states)
        opens = next((s for s in widths if sum(s.position[7:]) > BLOCK_SIZE + 0.001), widths[-1])
        before = messages.nanoseconds(opens.header.stamp) - 100_000_000
        held = [m for m in list(self.block.seen) if messages.nanoseconds(m.header.stamp) <= before]
        return outcome, held[-1].pose.position.z - BLOCK_SIZE / 2

    def meet_wall(self, layout):
        """Run into a wall on the way to the block, and return the outcome and the last force."""
        self.lay_out(layout)
        top = (self.robot.pose[2] + BLOCK_SIZE) / 2
        with standing(Body("wall", "box", (0.3, 0.3, 0.02), (*layout[0, :2], top))):
            del self._wrenches[:-1]
            outcome = self.follow_replans(self.request())[1]
            self.robot.wait(0.2)
            return outcome, self.newtons[-1]
