"""A camera for the stand-in robot."""

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.qos import qos_profile_sensor_data
from support.arm import BASE

from riem_lfd_ros.ros import messages


class Camera:
    """Publishes the poses in `objects` at 30 Hz, with 0.3 mm of noise. Delete one to hide it."""

    def __init__(self, robot, objects):
        self.objects, self._robot, self._random = objects, robot, np.random.default_rng(0)
        node = robot.probe.node
        self._topics = {
            name: node.create_publisher(
                PoseStamped, f"riem_lfd/objects/{name}", qos_profile_sensor_data
            )
            for name in objects
        }
        node.create_timer(1 / 30, self._publish)

    def _publish(self):
        for name, pose in dict(self.objects).items():
            seen = pose + np.r_[self._random.normal(0, 3e-4, 3), np.zeros(4)]
            self._topics[name].publish(messages.to_pose_stamped(seen, self._robot.now, BASE))
