"""A camera for the stand-in robot."""

import threading
from collections import deque

import numpy as np
from geometry_msgs.msg import PoseArray, PoseStamped
from rclpy.qos import qos_profile_sensor_data
from support.arm import BASE

from riem_lfd_ros.geometry.transforms import compose, invert
from riem_lfd_ros.ros import messages

FRAME_RATE, LATE_FRAMES = 30, 4


class Camera:
    """Publishes the poses in `objects` at 30 Hz, with 0.3 mm of noise. Delete one to hide it.

    As with a real detector, a pose comes a few frames late, and has its image's stamp. An object
    that is (K, 7) is several parts of a kind, which come in any order. The hand carries any "block"
    that it closes on.
    """

    def __init__(self, robot, objects):
        self.objects, self._robot, self._random = objects, robot, np.random.default_rng(0)
        node = robot.probe.node
        self._topics = {
            name: node.create_publisher(
                PoseArray if objects[name].ndim == 2 else PoseStamped,
                f"riem_lfd/objects/{name}",
                qos_profile_sensor_data,
            )
            for name in objects
        }
        self._images, self._held, self._lock = deque(), None, threading.Lock()
        self._timer = node.create_timer(1 / FRAME_RATE, self._on_timer)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._lock:
            self._timer.cancel()
            while self._topics:  # so that the next camera may publish another type
                self._robot.probe.node.destroy_publisher(self._topics.popitem()[1])

    def _on_timer(self):
        with self._lock:
            if self._topics:
                self._publish()

    def _publish(self):
        self._carry()
        scene = {name: poses.copy() for name, poses in dict(self.objects).items()}
        self._images.append((self._robot.now, scene))
        if len(self._images) <= LATE_FRAMES:
            return
        stamp, scene = self._images.popleft()
        for name, poses in scene.items():
            poses[..., :3] += self._random.normal(0, 3e-4, poses[..., :3].shape)
            if poses.ndim == 2:
                parts = list(map(messages.to_pose, self._random.permutation(poses)))
                message = PoseArray(header=messages.to_header(stamp, BASE), poses=parts)
            else:
                message = messages.to_pose_stamped(poses, stamp, BASE)
            self._topics[name].publish(message)

    def _carry(self):
        hand, tool = self._robot.hand, self._robot.pose
        blocks = self.objects.get("block", np.empty(0)).reshape(-1, 7)
        if hand.width > hand.object_width + 0.001:
            self._held = None
        elif self._held is not None:
            row, in_tool = self._held
            blocks[row] = compose(tool, in_tool)
        else:
            for row in np.flatnonzero(np.linalg.norm(blocks[:, :3] - tool[:3], axis=1) < 0.01):
                self._held = row, compose(invert(tool), blocks[row])
