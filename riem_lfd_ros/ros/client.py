"""A blocking client, so that a script can put motions in sequence."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Self, TypeVar

import numpy as np
import rclpy
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticStatus
from nav_msgs.srv import GetPlan
from numpy.typing import ArrayLike
from rcl_interfaces.srv import SetParameters
from rclpy.exceptions import InvalidNamespaceException
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future
from std_srvs.srv import Trigger
from trajectory_msgs.msg import MultiDOFJointTrajectory

from riem_lfd_ros.errors import Code, PlanError, RiemLfdError
from riem_lfd_ros.execution.outcomes import Outcomes
from riem_lfd_ros.execution.protocol import FOLLOWER_SILENCE, Hand, find_id, format_id
from riem_lfd_ros.execution.status import State, Status
from riem_lfd_ros.geometry.solids import UPRIGHT
from riem_lfd_ros.ros.common.gripper import CLOSE_SERVICE, OPEN_SERVICE
from riem_lfd_ros.ros.common.run_options import RunOptions
from riem_lfd_ros.ros.common.running import waiting_messages
from riem_lfd_ros.ros.common.status import STATUS_QOS, STATUS_TOPIC, from_status
from riem_lfd_ros.ros.messages import (
    APPROVE_TOPIC,
    COMMANDED_TOPIC,
    EXECUTE_SERVICE,
    HOME_SERVICE,
    KEY_POSE_FRAME,
    PLAN_SERVICE,
    SKILLS_SERVICE,
    STOP_SERVICE,
    TO_START_SERVICE,
    TRAJECTORY_TOPIC,
    from_commanded,
    nanoseconds,
    to_pose,
    to_stamp,
)

PARAMETER_SERVICE = "planner/set_parameters"
FOLLOWER_SERVICES = EXECUTE_SERVICE, STOP_SERVICE, HOME_SERVICE, OPEN_SERVICE, CLOSE_SERVICE
SERVICE_TYPES = {PLAN_SERVICE: GetPlan, PARAMETER_SERVICE: SetParameters} | dict.fromkeys(
    (TO_START_SERVICE, SKILLS_SERVICE, *FOLLOWER_SERVICES), Trigger
)
SPIN_SECONDS = 0.05
Found = TypeVar("Found")


class ConnectionLostError(RiemLfdError):
    """The planner or the follower is not there, or does not answer."""

    code = Code.CONNECTION_LOST


class Client:
    """Plans, executes and returns the outcome. Use it in a `with` block.

    It has a ROS context of its own, so it works with or without `rclpy.init`. A refusal or a stop
    is a returned `Status`, not an exception: check `succeeded` before the next motion, and `code`
    for the cause. If a wait for a motion ends any other way, such as Ctrl-C, the arm is stopped.
    Every method raises `ConnectionLostError` where a node is missing, silent or ends.
    """

    def __init__(self, namespace: str = "", patience: float = 30.0) -> None:
        """`patience` is how many seconds a node may take to appear or to answer."""
        self._patience = patience
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        try:
            self._node = rclpy.create_node(
                f"riem_lfd_client_{os.getpid()}", context=self._context, namespace=namespace
            )
        except InvalidNamespaceException as error:
            self._context.try_shutdown()
            raise RiemLfdError(f"{namespace!r} is not a valid ROS namespace") from error
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self._node)
        self._outcomes = Outcomes()
        self._asked: Future | None = None
        self._feedback: MultiDOFJointTrajectory | None = None
        self._heard = np.inf
        self._statuses = self._node.create_subscription(
            DiagnosticStatus, STATUS_TOPIC, self._on_status, STATUS_QOS
        )
        self._feedbacks = self._node.create_subscription(
            MultiDOFJointTrajectory, COMMANDED_TOPIC, self._on_feedback, 1
        )
        self._approvals = self._node.create_publisher(Time, APPROVE_TOPIC, 10)
        self._services = {
            name: self._node.create_client(kind, name) for name, kind in SERVICE_TYPES.items()
        }

    def run(
        self,
        goal: ArrayLike | None = None,
        *,
        after: str = "",
        retries: int = 0,
        objects: Mapping[str, ArrayLike] | None = None,
        speed: float = 1.0,
        timeout: float | None = None,
    ) -> Status:
        """Plan, move the arm, and return the outcome, with `attempts`, `verified` and `errors`.

        Args:
            goal: `x y z qx qy qz qw` or `x y z`, in metres in the base frame, or a key pose's
                name. With none, do the rest of the skill.
            after: The last key pose done, in place of what the planner knows; "start" starts over.
            retries: How often the arm may try again after a missed grasp or a misplaced part.
            objects: `x y z qx qy qz qw` in the base frame, which stand instead of what is seen.
            speed: A factor from 0.05 to 4. Holds keep their length, and no limit is raised
                beyond the planner's `limit_headroom`.
            timeout: The seconds of wall time after which the arm is stopped.

        Raises:
            PlanError: An argument is malformed, or `after` is no key pose.
        """
        plan = self.plan(goal, after=after, retries=retries, objects=objects, speed=speed)
        return self.execute(plan, timeout=timeout)

    def go_to_start(self, *, straight: bool = False, timeout: float | None = None) -> Status:
        """Go to the nearest demonstrated start. The gripper stays as it is.

        From beyond the skill's reach, or with objects, that is a straight line which nobody has
        shown. It runs only with `straight=True`; otherwise it is returned as held, for `execute`.
        """
        return self._go(TO_START_SERVICE, straight, timeout)

    def go_home(self, *, straight: bool = False, timeout: float | None = None) -> Status:
        """Take the joints to the follower's posture, along a line that nobody has shown.

        It runs only with `straight=True`; otherwise it is returned as held, for `execute`.
        """
        return self._go(HOME_SERVICE, straight, timeout)

    def plan(
        self,
        goal: ArrayLike | None = None,
        *,
        after: str = "",
        retries: int = 0,
        objects: Mapping[str, ArrayLike] | None = None,
        speed: float = 1.0,
    ) -> Status:
        """Ask as `run` does, and return the plan as held, refused or already running."""
        request = GetPlan.Request()
        if isinstance(goal, str):
            request.goal.header.frame_id = KEY_POSE_FRAME + goal
        elif goal is not None:
            request.goal.pose = to_pose(_goal_pose(goal))
        if after and goal is not None:
            raise PlanError(Code.INVALID_REQUEST, "give a goal or `after`, not both")
        options = RunOptions.checked(after, retries, objects, speed)
        request.start.header.frame_id = options.to_frame()
        self._find_follower()
        with self._stopping_on_error():
            status = self._report_on(self._call(PLAN_SERVICE, request))
        if after and status.code is Code.INVALID_REQUEST:
            raise PlanError(status.code, status.reason)
        return status

    def execute(self, plan: Status, *, timeout: float | None = None) -> Status:
        """Run a plan from `plan` if it is held, and wait for its outcome, through any replans."""
        if plan.final:
            return plan
        plan_id, outcomes = plan.plan_id, self._outcomes

        def is_held() -> bool:
            held = (outcomes.latest(plan_id) or plan).state is State.HOLDING
            return held and outcomes.current_id(plan_id) == plan_id and not self._is_lost(plan_id)

        with self._stopping_on_error():
            complaint = f"the follower did not take up plan {format_id(plan_id)}"
            self._wait(lambda: self._approvals.get_subscription_count() or not is_held(), complaint)
            if is_held():
                self._approvals.publish(to_stamp(plan_id))
                self._wait(lambda: not is_held(), complaint)
            return self._outcome(plan_id, timeout)

    def stop(self) -> None:
        """Brake the arm, and drop a held plan."""
        self._call(STOP_SERVICE)

    def open_gripper(self) -> Status:
        """Open the gripper of an arm at rest, whatever it holds, and return the outcome."""
        return self._work_gripper(OPEN_SERVICE)

    def close_gripper(self) -> Status:
        """Close the gripper of an arm at rest, and return the outcome. See `hand` for its catch."""
        return self._work_gripper(CLOSE_SERVICE)

    def hand(self) -> Hand | None:
        """Return what the hand holds now, or None for a follower that has no gripper."""
        self._follower_is_silent()
        self._feedback = None
        return from_commanded(self._wait(lambda: self._feedback, "no follower reported")).hand

    def skills(self) -> list[str]:
        """Return the names of the skills that the planner serves."""
        return str(self._call(SKILLS_SERVICE).message).splitlines()

    def select(self, skill: str) -> None:
        """Make a name from `skills`, or a folder, the loaded skill, or raise `PlanError`."""
        request = SetParameters.Request(
            parameters=[Parameter("skill", value=skill).to_parameter_msg()]
        )
        (result,) = self._call(PARAMETER_SERVICE, request).results
        if not result.successful:
            raise PlanError(Code.INVALID_REQUEST, result.reason)

    def close(self) -> None:
        """Leave the ROS graph."""
        self._executor.shutdown()
        self._node.destroy_node()
        self._context.try_shutdown()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _go(self, service: str, straight: bool, timeout: float | None) -> Status:
        self._find_follower()
        with self._stopping_on_error():
            status = self._report_on(self._call(service))
        if "confirm" in status.values and not straight:
            return status
        return self.execute(status, timeout=timeout)

    def _on_status(self, message: DiagnosticStatus) -> None:
        if (status := from_status(message)) is not None:
            self._outcomes.hear(status)

    def _on_feedback(self, message: MultiDOFJointTrajectory) -> None:
        self._feedback, self._heard = message, time.monotonic()

    def _follower_is_silent(self) -> bool:
        """DDS goes on listing a process that was killed, for 20 s."""
        for message, _ in waiting_messages(self._feedbacks):
            self._on_feedback(message)
        return time.monotonic() - self._heard > FOLLOWER_SILENCE

    def _is_lost(self, plan_id: int) -> bool:
        return self._outcomes.is_orphaned(plan_id) or self._follower_is_silent()

    def _wait(self, find: Callable[[], Found | None], complaint: str) -> Found:
        deadline = time.monotonic() + self._patience
        while not (found := find()):
            if time.monotonic() > deadline:
                raise ConnectionLostError(f"{complaint} in {self._patience:g} s")
            self._executor.spin_once(timeout_sec=SPIN_SECONDS)
        return found

    def _call(self, name: str, request: Any = None) -> Any:
        client, full_name = self._services[name], self._node.resolve_service_name(name)
        self._wait(client.service_is_ready, f"no node offered {full_name}")
        answer = client.call_async(request or Trigger.Request())
        if name in (PLAN_SERVICE, TO_START_SERVICE):
            self._asked = answer

        def is_over() -> bool:
            return answer.done() or (self._follower_is_silent() and name in FOLLOWER_SERVICES)

        self._wait(is_over, f"{full_name} did not answer")
        if not answer.done():
            raise ConnectionLostError(f"the follower ended before {full_name} answered")
        return answer.result()

    def _work_gripper(self, service: str) -> Status:
        self._find_follower()
        for message, _ in waiting_messages(self._statuses):
            self._on_status(message)
        before, answer = self._outcomes.latest(0), self._call(service)
        if answer.success:
            return Status(State.SUCCEEDED, answer.message, source="follower")
        # A `Trigger` has no field for the code, so the status brings it.
        self._wait(
            lambda: self._outcomes.latest(0) is not before, f"{answer.message}; no status came"
        )
        return self._first_report(0)

    def _find_follower(self) -> None:
        """A plan is not latched, so the follower must be listening before it is asked for."""
        topic = self._node.resolve_topic_name(TRAJECTORY_TOPIC)
        services = [self._services[name] for name in (EXECUTE_SERVICE, STOP_SERVICE)]
        self._wait(
            lambda: (
                all(service.service_is_ready() for service in services)
                and self._node.count_subscribers(topic)
                and not self._follower_is_silent()
            ),
            f"no follower offered {self._node.resolve_service_name(EXECUTE_SERVICE)}",
        )

    def _report_on(self, answer: GetPlan.Response | Trigger.Response) -> Status:
        if isinstance(answer, GetPlan.Response):
            plan_id = nanoseconds(answer.plan.header.stamp)
            # Only the planner's status tells whether the follower's success is the last word.
            self._wait(lambda: self._outcomes.is_answered(plan_id), "the planner gave no status")
            return self._first_report(plan_id)
        if plan_id := find_id(answer.message):
            return self._first_report(plan_id)
        return Status(State.REFUSED, answer.message, source="planner")

    def _first_report(self, plan_id: int) -> Status:
        def find() -> Status | None:
            status = self._outcomes.latest(plan_id)
            lost = self._is_lost(plan_id) or not self._services[STOP_SERVICE].service_is_ready()
            if lost and not (status and status.final):
                current = format_id(self._outcomes.current_id(plan_id))
                raise ConnectionLostError(f"the follower ended during plan {current}")
            return status

        return self._wait(find, f"neither node had the next word on plan {format_id(plan_id)}")

    def _outcome(self, plan_id: int, timeout: float | None) -> Status:
        deadline = time.monotonic() + (np.inf if timeout is None else timeout)
        while not (status := self._first_report(plan_id)).final:
            if time.monotonic() > deadline:
                deadline = np.inf
                self.stop()
            self._executor.spin_once(timeout_sec=SPIN_SECONDS)
        return status

    @contextmanager
    def _stopping_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            # An interrupt may have left the executor in the middle of a wait.
            self._executor.shutdown(timeout_sec=0)
            self._executor = SingleThreadedExecutor(context=self._context)
            self._executor.add_node(self._node)
            asked, self._asked = self._asked, None
            pending = not (asked is None or asked.done() or isinstance(error, ConnectionLostError))
            if self._services[STOP_SERVICE].service_is_ready():
                with suppress(ConnectionLostError):
                    self.stop()
                    if asked is not None and pending:  # a stop does not bar a plan made after it
                        self._wait(asked.done, "the planner did not answer")
                        self._report_on(asked.result())
                        self.stop()
            raise


def _goal_pose(goal: ArrayLike) -> np.ndarray:
    """The planner reads an untouched orientation as none, so a real identity goes as −q."""
    try:
        numbers = np.array(goal, dtype=float)
    except (TypeError, ValueError):
        numbers = np.empty(0)
    if numbers.shape not in ((3,), (7,)) or not np.isfinite(numbers).all():
        raise PlanError(
            Code.INVALID_REQUEST, f"a goal is x y z, or x y z qx qy qz qw, got {goal!r}"
        )
    if numbers.shape == (7,):
        return np.r_[numbers[:3], -numbers[3:] if tuple(numbers[3:]) == UPRIGHT else numbers[3:]]
    if not numbers.any():
        raise PlanError(
            Code.INVALID_REQUEST,
            "the position 0 0 0 needs an orientation; a message reads it as no goal",
        )
    return np.r_[numbers, UPRIGHT]
