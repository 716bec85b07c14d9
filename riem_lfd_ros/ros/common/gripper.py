"""The parameters that describe a gripper, which the recorder and the follower share."""

from collections.abc import Sequence
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String

from riem_lfd_ros.demonstrations.gripper import (
    NOMINAL_STROKE,
    STATE_IT,
    WIDEST_GRIPPER,
    GripperDescription,
)
from riem_lfd_ros.errors import SettingsError
from riem_lfd_ros.ros.common.parameters import declare

KINDS = ("none", "topic", "franka", "gripper_command", "parallel_gripper_command", "switch")
OPEN_SERVICE, CLOSE_SERVICE = "riem_lfd/gripper/open", "riem_lfd/gripper/close"
# An on/off tool has no joint, so the follower reports one for the recorder: 0 is off, 1 is on.
SWITCH_TOPIC = "riem_lfd/gripper/joint_states"
SWITCH = GripperDescription(("switch",), 0.0, 1.0, NOMINAL_STROKE)
# Each parameter's default and description.
GRIPPER_PARAMETERS: dict[str, tuple[Any, str]] = {
    "gripper": ("none", "The kind of gripper"),
    "gripper_topic": ("", "Its topic, action, service or node"),
    "gripper_sensor_topic": ("", "A Bool topic: whether an on/off tool holds something"),
    "finger_joints": ([""], "The joints that its driver moves"),
    "finger_states_topic": ("", "Their joint states; if empty, the arm's topic"),
    "gripper_open": (0.0, "Their position when it is open"),
    "gripper_closed": (0.0, "Their position when it is closed"),
    "gripper_stroke": (0.0, "Its width when it is open, m; if 0, from the URDF"),
}


class GripperParameters:
    """Declares them on a node, and completes them from the URDF once that is known.

    Attributes:
        kind: One of `KINDS`.
        command_name, sensor_topic: The parameters `gripper_topic` and `gripper_sensor_topic`.
        joints: The driven joints; empty if none are named.
        topic: The `JointState` topic that has them; "" for the arm's.
        description: None while `problem` says why not.
    """

    def __init__(self, node: Node, joints: Sequence[str] = (), guess: bool = False) -> None:
        """`joints` overrule the parameter `finger_joints`. Raises `SettingsError`.

        With `guess`, a lone joint that nothing describes is taken for the width.
        """

        def read(name: str, **checks: Any) -> Any:
            return declare(node, name, *GRIPPER_PARAMETERS[name], **checks)

        self.kind: str = read("gripper", choices=KINDS)
        self.command_name: str = read("gripper_topic")
        self.sensor_topic: str = read("gripper_sensor_topic")
        self.topic: str = read("finger_states_topic")
        named, opened, closed = map(read, ("finger_joints", "gripper_open", "gripper_closed"))
        self._stroke = read("gripper_stroke", limits=(0.0, WIDEST_GRIPPER))
        self._node, self._guess, self._stated = node, guess, opened != closed
        self.joints = tuple(joints or filter(None, named))
        self.description: GripperDescription | None = None
        self.problem = ""
        if self.kind == "switch":
            self.joints, self.topic, self._stated = SWITCH.joints, SWITCH_TOPIC, True
            self.description = SWITCH
        elif not self._stated:
            self._infer(None)
        elif self.joints and self._stroke:
            self.description = GripperDescription(self.joints, opened, closed, self._stroke)
        else:
            raise SettingsError(
                "gripper_open and gripper_closed also need finger_joints and gripper_stroke"
            )

    def read_urdf(self, urdf: str | bytes | None = None) -> None:
        """Take what was not stated from this URDF text, or else from `robot_description`."""
        if self._stated or not self.joints:
            return
        if urdf is None:
            latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)

            def on_description(message: String) -> None:
                self.read_urdf(message.data)

            self._node.create_subscription(String, "robot_description", on_description, latched)
            return
        try:
            self._infer(GripperDescription.from_urdf(self.joints, urdf))
        except SettingsError as error:
            self.description, self.problem = None, str(error)

    def _infer(self, found: GripperDescription | None) -> None:
        franka = GripperDescription.franka(self.joints)
        found = found or (franka if franka and set(franka.joints) == set(self.joints) else None)
        if found is None and len(self.joints) > (0 if self._guess else 1):
            found = GripperDescription.sliding(self.joints, len(self.joints))
        if found is not None and self._stroke:
            found = GripperDescription.sliding(self.joints, found.stroke / found.open, self._stroke)
        self.description, self.problem = found, ""
        if found is None and self.joints:
            self.problem = f"no URDF says how many fingers {self.joints[0]} moves; {STATE_IT}"
