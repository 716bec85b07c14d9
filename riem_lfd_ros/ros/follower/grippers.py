"""The grippers that the follower can work: fingers on a topic, or the hand of `franka_ros2`."""

from collections.abc import Sequence
from typing import Any

from rclpy.action import ActionClient
from rclpy.node import Node
from rclpy.task import Future
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from riem_lfd_ros.errors import Code, PlanError, SettingsError
from riem_lfd_ros.execution.follower.drive import to_nanoseconds
from riem_lfd_ros.execution.follower.gripper import Gripper, PositionGripper, narrowest
from riem_lfd_ros.robot.settings import FollowerSettings
from riem_lfd_ros.ros.follower.links import JointStates, unheard
from riem_lfd_ros.ros.messages import to_duration

# The Franka hand reports at only 15 Hz.
FINGER_TIMEOUT = 1.0


class Fingers:
    """The gripper's width, which is the sum of its finger joints."""

    def __init__(self, states: JointStates, names: Sequence[str]) -> None:
        self.names, self._states = list(names), states

    def read(self) -> tuple[int, float] | None:
        """Return the stamp and the width, if known."""
        try:
            stamp, positions = self._states.read(self.names)
        except PlanError:
            return None
        return stamp, float(positions.sum())

    def problem(self, now: int) -> str:
        """Say why the width is not known, or return ""."""
        measured = self.read()
        if measured is None or now - measured[0] > to_nanoseconds(FINGER_TIMEOUT):
            return f"{self._states.topic} has no fresh state of {' and '.join(self.names)}"
        return ""


def topic_gripper(node: Node, topic: str, fingers: Fingers, settings: FollowerSettings) -> Gripper:
    """Return a gripper whose fingers take a `JointTrajectory` of one point."""
    publisher = node.create_publisher(JointTrajectory, topic, 1)

    def send(width: float) -> None:
        _, before = fingers.read() or (0, width)
        point = JointTrajectoryPoint(
            positions=[width / len(fingers.names)] * len(fingers.names),
            time_from_start=to_duration(max(0.1, abs(width - before) / settings.gripper_speed)),
        )
        publisher.publish(JointTrajectory(joint_names=fingers.names, points=[point]))

    return PositionGripper(
        send, fingers.read, lambda now: unheard(publisher) or fingers.problem(now), settings
    )


class FrankaHand:
    """The `grasp` and `move` actions of `franka_gripper`, which judge a grasp themselves."""

    def __init__(self, node: Node, name: str, fingers: Fingers, settings: FollowerSettings) -> None:
        try:
            from franka_msgs.action import Grasp, Move
        except ImportError as error:
            raise SettingsError(
                "gripper 'franka' needs franka_msgs; source the franka_ros2 workspace, "
                "or set gripper to none"
            ) from error
        self._name, self._fingers, self._settings = node.resolve_topic_name(name), fingers, settings
        self._goal_types = {True: Grasp.Goal, False: Move.Goal}
        self._clients = {
            True: ActionClient(node, Grasp, f"{name}/grasp"),
            False: ActionClient(node, Move, f"{name}/move"),
        }
        self._accepted: Future | None = None
        self._result: Future | None = None

    def problem(self, now: int) -> str:
        """Say why it cannot be worked, or return ""."""
        if all(client.server_is_ready() for client in self._clients.values()):
            return ""
        return f"the actions {self._name}/grasp and {self._name}/move are not offered"

    def width(self) -> float | None:
        """Return the last measured width."""
        measured = self._fingers.read()
        return None if measured is None else measured[1]

    def command(self, width: float, grasp: bool, now: int) -> None:
        """Send the goal."""
        goal: Any = self._goal_types[grasp](width=float(width), speed=self._settings.gripper_speed)
        if grasp:
            goal.force = self._settings.grasp_force
            goal.epsilon.outer = self._settings.grasp_tolerance
            goal.epsilon.inner = goal.width - narrowest(goal.width, goal.epsilon.outer)
        self._accepted, self._result = self._clients[grasp].send_goal_async(goal), None

    def finished(self, now: int) -> bool:
        """Whether the action has succeeded. Raises `PlanError` where it has failed."""
        if self._accepted is None or not self._accepted.done():
            return False
        if self._result is None:
            handle = self._accepted.result()
            if not handle.accepted:
                raise PlanError(Code.GRIPPER, "the hand rejected the goal")
            self._result = handle.get_result_async()
        if not self._result.done():
            return False
        result = self._result.result().result
        if not result.success:
            raise PlanError(
                Code.GRIPPER, result.error or "the hand did not end at the width that was shown"
            )
        return True
