"""The follower's force sensor."""

from rclpy.node import Node

from riem_lfd_ros.demonstrations.wrenches import in_base_axes
from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.follower.cell import Measured
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.ros.common.frames import Frames
from riem_lfd_ros.ros.follower.parameters import FollowerParameters
from riem_lfd_ros.ros.recorder.recording import Sample
from riem_lfd_ros.ros.recorder.wrench import WrenchSource


class Wrenches:
    """The newest wrench on the tool, read as the recorder reads it."""

    def __init__(self, node: Node, frames: Frames, options: FollowerParameters) -> None:
        self._node, self._options = node, options
        self._source = WrenchSource(node, frames, options.wrench_topic, options.wrench_acts_on, 1)
        self._latest: tuple[int, Array] | None = None

    def read(self, measured: Measured) -> tuple[int, Array]:
        """Return its stamp, and the wrench in the base frame's axes, or raise `PlanError`."""
        tool = Sample(tuple(measured.pose), self._options.base_frame, measured.stamp, 0, None)
        for stamp, wrench in self._source.catch_up(tool, self._options.tool_frame):
            now = int(self._node.get_clock().now().nanoseconds)
            self._latest = min(stamp or now, now), in_base_axes(measured.pose, wrench)
        if self._latest is None:
            cure = "to run without the sensor, empty the follower's wrench_topic"
            raise PlanError(Code.NO_STATE, f"{self._source.problem()}; {cure}")
        return self._latest
