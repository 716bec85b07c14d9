"""Report Gazebo's bodies as obstacles, as a camera would."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from visualization_msgs.msg import Marker, MarkerArray

from riem_lfd_ros.ros.common.obstacle_markers import OBSTACLES_TOPIC
from riem_lfd_ros.ros.messages import from_pose
from riem_lfd_ros.sim.bodies import Body

MARKER_TYPES = {"box": Marker.CUBE, "cylinder": Marker.CYLINDER, "sphere": Marker.SPHERE}
# The least change of a coordinate or a quaternion's part that is reported.
RESOLUTION = 0.001


class ObstacleSensor:
    """Publishes a marker for each body, from sim/NAME_pose, whenever one of them has moved."""

    def __init__(self, node: Node, bodies: Sequence[Body]) -> None:
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._publisher = node.create_publisher(MarkerArray, OBSTACLES_TOPIC, latched)
        self._bodies = bodies
        self._markers: dict[str, Marker] = {}
        for body in bodies:
            topic = f"sim/{body.name}_pose"
            node.create_subscription(PoseStamped, topic, partial(self._on_pose, body), 1)

    @property
    def complete(self) -> bool:
        """Whether every body has been reported."""
        return len(self._markers) == len(self._bodies)

    def _on_pose(self, body: Body, message: PoseStamped) -> None:
        before = self._markers.get(body.name)
        if before and np.abs(from_pose(message.pose) - from_pose(before.pose)).max() < RESOLUTION:
            return
        marker = Marker(header=message.header, ns=body.name, pose=message.pose)
        marker.type = MARKER_TYPES[body.shape]
        marker.scale.x, marker.scale.y, marker.scale.z = body.size
        marker.color.r, marker.color.g, marker.color.b, marker.color.a = *body.colour, 0.8
        self._markers[body.name] = marker
        # A node that starts later gets only the last message, so that holds them all.
        self._publisher.publish(MarkerArray(markers=list(self._markers.values())))
