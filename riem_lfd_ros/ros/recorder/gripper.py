"""Where the recorder's gripper widths come from, and why none do."""

import math
import time

from rclpy.node import Node
from sensor_msgs.msg import JointState

from riem_lfd_ros.demonstrations.gripper import STATE_IT, WIDEST_GRIPPER, GripperDescription
from riem_lfd_ros.ros.common.gripper import GripperParameters
from riem_lfd_ros.ros.common.parameters import declare
from riem_lfd_ros.ros.common.running import PolledGroup, waiting_messages
from riem_lfd_ros.ros.recorder.sources import STALE_SECONDS, age, any_publisher
from riem_lfd_ros.text import listed

QUEUE = 200  # a hand at 15 Hz may share its topic with an arm at 1 kHz
OPEN_SHARE = 0.9  # of its stroke, above which a gripper counts as open
LEAST_WIDTH = -0.005  # metres; a closed hand may read a little below zero


class GripperSource:
    """The latest opening width in metres; None until there is one."""

    def __init__(self, node: Node, joints: str) -> None:
        """`joints` is `auto`, `none`, or names with commas between. Raises `SettingsError`."""
        named = [] if joints in ("auto", "none") else joints.replace(",", " ").split()
        self._gripper = gripper = GripperParameters(node, named, guess=True)
        scale = declare(
            node,
            "gripper_scale",
            1.0,
            "If not 1, the width is the sum of the gripper's joints times this",
            limits=(1e-6, 10.0),
        )
        self.width: float | None = None
        self._scale, self._heard = scale, -math.inf
        self._franka: GripperDescription | None = None
        self._seen: set[str] = set()
        self._subscription = None
        if joints != "none":
            gripper.read_urdf()
            self._subscription = node.create_subscription(
                JointState,
                gripper.topic or "joint_states",
                lambda _: None,
                any_publisher(QUEUE),
                callback_group=PolledGroup(),
            )

    @property
    def is_open(self) -> bool:
        """Whether it is open all the way, or nearly."""
        description = self._description()
        return bool(description and (self.width or 0.0) >= OPEN_SHARE * description.stroke)

    def problem(self) -> str:
        """Return why a gripper that is expected cannot be recorded, or nothing."""
        if self._subscription is None:
            return ""
        if (description := self._description()) is None:
            return self._gripper.problem
        if self.width is None or age(self._heard) > 2 * STALE_SECONDS:
            return (
                f"no position of {listed(dict.fromkeys(description.joints))} arrives on "
                f"{self._subscription.topic_name}; "
                f"joints seen: {listed(sorted(self._seen)) or 'none'}; "
                "set gripper_joints to none to record without a gripper"
            )
        if not LEAST_WIDTH <= self.width <= WIDEST_GRIPPER:
            return (
                f"the gripper's width reads {self.width:.3g} m, outside 0 to {WIDEST_GRIPPER} m; "
                + STATE_IT
            )
        return ""

    def catch_up(self) -> None:
        """Take in the joint states that have arrived."""
        if self._subscription is None:
            return
        for message, _ in waiting_messages(self._subscription):
            self._seen.update(message.name)
            if not (self._gripper.joints or self._franka):
                self._franka = GripperDescription.franka(message.name)
            description = self._description()
            width = description.width(message.name, message.position) if description else None
            if width is not None and math.isfinite(width):
                self.width, self._heard = width, time.monotonic()

    def _description(self) -> GripperDescription | None:
        joints = self._gripper.joints
        if self._scale != 1 and joints:
            return GripperDescription.sliding(joints, self._scale * len(joints))
        if self._scale != 1 and self._franka:
            return GripperDescription.sliding(self._franka.joints, 2 * self._scale)
        return self._gripper.description or self._franka
