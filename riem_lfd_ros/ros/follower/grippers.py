"""The follower's links to each kind of gripper, and the services that work it on request."""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from action_msgs.msg import GoalStatus
from rclpy.action import ActionClient
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool
from std_srvs.srv import SetBool, Trigger
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from riem_lfd_ros.demonstrations.gripper import WIDEST_GRIPPER, GripperDescription
from riem_lfd_ros.errors import Code, PlanError, SettingsError
from riem_lfd_ros.execution.follower.follower import Follower
from riem_lfd_ros.execution.follower.gripper import (
    Gripper,
    PositionGripper,
    SwitchGripper,
    narrowest,
)
from riem_lfd_ros.execution.follower.hand import GripperAction
from riem_lfd_ros.execution.follower.playback import to_nanoseconds
from riem_lfd_ros.execution.protocol import HandState
from riem_lfd_ros.execution.status import State, Status
from riem_lfd_ros.files import expand_home
from riem_lfd_ros.robot.settings import FollowerSettings
from riem_lfd_ros.ros.common.gripper import (
    CLOSE_SERVICE,
    OPEN_SERVICE,
    SWITCH,
    SWITCH_TOPIC,
    GripperParameters,
)
from riem_lfd_ros.ros.common.running import SERVICE_QOS
from riem_lfd_ros.ros.follower.links import JointStates, newest, unheard
from riem_lfd_ros.ros.messages import to_duration

STATE_TIMEOUT = 1.0  # seconds; the Franka hand reports at only 15 Hz
SWITCH_REPORT_SECONDS = 0.05


def connect_gripper(
    node: Node, states: Callable[[str], JointStates], urdf: str, settings: FollowerSettings
) -> Gripper | None:
    """Declare the gripper's parameters, and return it; None if there is none.

    Args:
        states: Gives the joint states of a topic, or the arm's for "".
        urdf: The path of the URDF, or "" for the topic `robot_description`.

    Raises:
        SettingsError: A parameter, or the package of the gripper's actions, is missing.
    """
    gripper = GripperParameters(node)
    name = gripper.command_name
    if gripper.kind == "none":
        return None
    needed = {"gripper_topic": name, "finger_joints": gripper.joints}
    if missing := [key for key, value in needed.items() if not value]:
        raise SettingsError(f"gripper {gripper.kind!r} needs the parameters {', '.join(missing)}")
    if gripper.kind == "switch":
        return _switch(node, name, gripper.sensor_topic, settings)
    path = expand_home(Path(urdf))
    gripper.read_urdf(path.read_bytes() if path.is_file() else None)
    fingers = Fingers(states(gripper.topic), gripper)
    if gripper.kind == "topic":
        return _topic_gripper(node, name, fingers, settings)
    if gripper.kind == "franka":
        return FrankaHand(node, name, fingers, settings)
    return CommandGripper(node, name, fingers, settings, gripper.kind != "gripper_command")


class Fingers:
    """The gripper's width, from its joints."""

    def __init__(self, states: JointStates, gripper: GripperParameters) -> None:
        self.names, self._states, self._gripper = list(gripper.joints), states, gripper

    @property
    def description(self) -> GripperDescription:
        """It is known whenever there is no `problem`."""
        assert self._gripper.description is not None
        return self._gripper.description

    def stroke(self) -> float | None:
        """Return the width when fully open, if known."""
        known = self._gripper.description
        return known.stroke if known and known.stroke_known else None

    def read(self) -> tuple[int, float] | None:
        """Return the stamp and the width, if known."""
        try:
            stamp, positions = self._states.read(self.names)
        except PlanError:
            return None
        known = self._gripper.description
        width = known.width(self.names, positions.tolist()) if known else None
        return None if width is None else (stamp, width)

    def problem(self, now: int) -> str:
        """Say why the width is not known, or return ""."""
        measured = self.read()
        if measured is None or now - measured[0] > to_nanoseconds(STATE_TIMEOUT):
            stale = f"{self._states.topic} has no fresh state of {' and '.join(self.names)}"
            return self._gripper.problem or stale
        return ""


def _topic_gripper(node: Node, topic: str, fingers: Fingers, settings: FollowerSettings) -> Gripper:
    publisher = node.create_publisher(JointTrajectory, topic, 1)

    def send(width: float) -> None:
        _, before = fingers.read() or (0, width)
        point = JointTrajectoryPoint(
            positions=[fingers.description.position(width)] * len(fingers.names),
            time_from_start=to_duration(max(0.1, abs(width - before) / settings.gripper_speed)),
        )
        publisher.publish(JointTrajectory(joint_names=fingers.names, points=[point]))

    def problem(now: int) -> str:
        return unheard(publisher) or fingers.problem(now)

    return PositionGripper(send, fingers.read, problem, settings, fingers.stroke)


class _Action:
    """An action client that is polled. Its type is imported only if it is used."""

    def __init__(self, node: Node, package: str, kind: str, name: str) -> None:
        try:
            action = getattr(importlib.import_module(f"{package}.action"), kind)
        except (ImportError, AttributeError) as error:
            raise SettingsError(
                f"this gripper needs {kind} of {package}; install or source that package, "
                "or set gripper to none"
            ) from error
        self.goal_type, self._client = action.Goal, ActionClient(node, action, name)
        self._missing = f"the action {node.resolve_topic_name(name)} ({kind}) is not offered"
        self._accepted: Future | None = None
        self._result: Future | None = None

    def problem(self) -> str:
        return "" if self._client.server_is_ready() else self._missing

    def send(self, goal: Any) -> None:
        self._accepted, self._result = self._client.send_goal_async(goal), None

    def cancel(self) -> None:
        """Cancel the last goal, now or once its driver has taken it."""

        def cancel_if_taken(answer: Future) -> None:
            if answer.result().accepted:
                answer.result().cancel_goal_async()

        if self._accepted is not None:
            self._accepted.add_done_callback(cancel_if_taken)

    def outcome(self) -> Any:
        """Return the last goal's status and result once there is one, or raise `PlanError`."""
        if self._accepted is None or not self._accepted.done():
            return None
        if self._result is None:
            handle = self._accepted.result()
            if not handle.accepted:
                raise PlanError(Code.GRIPPER, "its driver rejected the goal; is it active?")
            self._result = handle.get_result_async()
        return self._result.result() if self._result.done() else None


class CommandGripper(PositionGripper):
    """The `GripperCommand` or `ParallelGripperCommand` action of `control_msgs`."""

    def __init__(
        self, node: Node, name: str, fingers: Fingers, settings: FollowerSettings, parallel: bool
    ) -> None:
        kind = "ParallelGripperCommand" if parallel else "GripperCommand"
        self._action = action = _Action(node, "control_msgs", kind, name)

        def send(width: float) -> None:
            goal, position = action.goal_type(), fingers.description.position(width)
            if parallel:
                goal.command.name, goal.command.position = fingers.names[:1], [position]
                goal.command.effort = [settings.grasp_force]
            else:
                goal.command.position, goal.command.max_effort = position, settings.grasp_force
            action.send(goal)

        def problem(now: int) -> str:
            return action.problem() or fingers.problem(now)

        super().__init__(send, fingers.read, problem, settings, fingers.stroke)

    def finished(self, now: int) -> bool:
        """Go by the fingers: a driver that reports no velocity stalls while they still move."""
        outcome = self._action.outcome()
        if outcome and outcome.status != GoalStatus.STATUS_SUCCEEDED and not outcome.result.stalled:
            raise PlanError(Code.GRIPPER, "its driver gave up the goal, or took another")
        return super().finished(now)

    def cancel(self) -> None:
        """Cancel the goal."""
        self._action.cancel()


class FrankaHand(PositionGripper):
    """The `grasp` and `move` actions of `franka_gripper`."""

    def __init__(self, node: Node, name: str, fingers: Fingers, settings: FollowerSettings) -> None:
        self._grasping = _Action(node, "franka_msgs", "Grasp", f"{name}/grasp")
        self._moving = self._action = _Action(node, "franka_msgs", "Move", f"{name}/move")

        def problem(now: int) -> str:
            return self._grasping.problem() or self._moving.problem() or fingers.problem(now)

        super().__init__(lambda _: None, fingers.read, problem, settings, fingers.stroke)

    def command(self, width: float, grasp: bool, now: int) -> float:
        """Send the goal. A grasp closes until it meets something, whatever its width."""
        super().command(width, grasp, now)
        settings, self._action = self._settings, self._grasping if grasp else self._moving
        goal = self._action.goal_type(width=float(width), speed=settings.gripper_speed)
        if grasp:
            # The hand lets go of an object whose width is outside these bounds.
            least = narrowest(width, settings.grasp_tolerance, settings)
            goal.force = settings.grasp_force
            goal.epsilon.inner = width - least if width else WIDEST_GRIPPER
            goal.epsilon.outer = settings.grasp_tolerance if width else WIDEST_GRIPPER
        self._action.send(goal)
        return 0.0 if grasp else width

    def finished(self, now: int) -> bool:
        """Whether the action has succeeded, and the measured width has caught up."""
        still, outcome = super().finished(now), self._action.outcome()
        if outcome and not outcome.result.success:
            reason = outcome.result.error or "the hand did not end at the width that was shown"
            raise PlanError(Code.GRIPPER, reason)
        return still and outcome is not None

    def cancel(self) -> None:
        """Cancel the goal, which stops the hand. A blocked move would else hang."""
        self._action.cancel()


def _switch(node: Node, service: str, sensor_topic: str, settings: FollowerSettings) -> Gripper:
    client = node.create_client(SetBool, service)
    call: Future | None = None
    holds: bool | None = False if sensor_topic else None
    heard: int | None = None

    def send(on: bool) -> None:
        nonlocal call
        call = client.call_async(SetBool.Request(data=on))

    def confirmed() -> bool:
        if call is not None and call.done() and not call.result().success:
            raise PlanError(Code.GRIPPER, call.result().message or "its driver refused")
        return call is not None and bool(call.done())

    def on_sensor(message: Bool) -> None:
        nonlocal holds, heard
        holds, heard = message.data, node.get_clock().now().nanoseconds

    def problem(now: int) -> str:
        if not client.service_is_ready():
            return f"the service {node.resolve_service_name(service)} (SetBool) is not offered"
        if sensor_topic and (heard is None or now - heard > to_nanoseconds(STATE_TIMEOUT)):
            return f"{node.resolve_topic_name(sensor_topic)} has no fresh reading"
        return ""

    if sensor_topic:
        node.create_subscription(Bool, sensor_topic, on_sensor, newest())
    switch = SwitchGripper(send, confirmed, lambda: holds, problem, settings)
    states = node.create_publisher(JointState, SWITCH_TOPIC, 1)
    node.create_timer(
        SWITCH_REPORT_SECONDS,
        lambda: states.publish(JointState(name=SWITCH.joints, position=[float(bool(switch.on))])),
    )
    return switch


class GripperServices:
    """`riem_lfd/gripper/open` and `/close`, which answer once the gripper has stopped."""

    def __init__(
        self, node: Node, follower: Callable[[], Follower], report: Callable[[Status], None]
    ) -> None:
        """`follower` raises `PlanError` while there is none."""
        self._node, self._follower, self._report = node, follower, report
        self._waiting: list[tuple[GripperAction, Future]] = []
        group = ReentrantCallbackGroup()  # everything else runs while a call waits
        for name, answer in ((OPEN_SERVICE, self._on_open), (CLOSE_SERVICE, self._on_close)):
            node.create_service(
                Trigger, name, answer, qos_profile=SERVICE_QOS, callback_group=group
            )

    def answer_finished(self) -> bool:
        """Let the calls whose action is over be answered, and say whether there are any."""
        over = [entry for entry in self._waiting if entry[0].over]
        for entry in over:
            self._waiting.remove(entry)
            entry[1].set_result(None)
        return bool(over)

    async def _on_open(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        return await self._work(False, response)

    async def _on_close(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        return await self._work(True, response)

    async def _work(self, close: bool, response: Trigger.Response) -> Trigger.Response:
        try:
            follower, over = self._follower(), Future(executor=self._node.executor)
            action = follower.work_gripper(close, self._node.get_clock().now().nanoseconds)
            self._waiting.append((action, over))
            await over
            if action.error:
                raise action.error
        except PlanError as error:
            status = Status.from_error(State.REFUSED, error)
            self._report(status)
            response.success, response.message = False, str(status)
            return response
        hand = follower.hand.state
        held = "an object" if hand and hand.state is HandState.HOLDING else "nothing"
        response.success, response.message = True, f"closed on {held}" if close else "open"
        return response
