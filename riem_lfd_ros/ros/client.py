"""A blocking client, so that a script can put motions in sequence."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self, TypeVar

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from nav_msgs.srv import GetPlan
from numpy.typing import ArrayLike
from rclpy.exceptions import InvalidNamespaceException
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future
from std_srvs.srv import Trigger

from riem_lfd_ros.errors import Code, PlanError, RiemLfdError
from riem_lfd_ros.execution.protocol import format_id
from riem_lfd_ros.execution.status import State, Status
from riem_lfd_ros.geometry.solids import UPRIGHT
from riem_lfd_ros.ros.common.running import waiting_messages
from riem_lfd_ros.ros.common.status import STATUS_QOS, STATUS_TOPIC, find_id, from_status
from riem_lfd_ros.ros.messages import KEY_POSE_FRAME, TRAJECTORY_TOPIC, nanoseconds, to_pose

PLAN, TO_START = "plan_geodesic", "riem_lfd/plan_to_start"
EXECUTE, STOP = "riem_lfd/execute", "riem_lfd/stop"
REMEMBERED_PLANS = 1000
Found = TypeVar("Found")


class ConnectionLostError(RiemLfdError):
    """The planner or the follower is not there, or does not answer."""


class Client:
    """Plans, executes and returns the outcome. Use it in a `with` block.

    It has a ROS context of its own, so it works with or without `rclpy.init`. A refusal or a stop
    is a returned `Status`, not an exception: check `succeeded` before the next motion. If a wait
    for a motion ends any other way, such as Ctrl-C, the arm is stopped.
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
        self._reports: dict[int, Status] = {}
        self._orphans: set[int] = set()
        self._asked: Future | None = None
        self._statuses = self._node.create_subscription(
            DiagnosticStatus, STATUS_TOPIC, self._on_status, STATUS_QOS
        )
        self._services = {
            name: self._node.create_client(GetPlan if name == PLAN else Trigger, name)
            for name in (PLAN, TO_START, EXECUTE, STOP)
        }

    def run(self, goal: ArrayLike | None = None, *, timeout: float | None = None) -> Status:
        """Go to a pose, a position or a key pose's name; with no goal, do the rest of the skill.

        After `timeout` seconds of wall time, the arm is stopped.
        """
        return self.execute(self.plan(goal), timeout=timeout)

    def go_to_start(self, *, straight: bool = False, timeout: float | None = None) -> Status:
        """Go to the nearest demonstrated start.

        From beyond the skill's reach, that is a straight line which nobody has shown. It runs
        only with `straight=True`; otherwise it is returned as held, for `execute`.
        """
        self._find_follower()
        with self._stopping_on_error():
            status = self._report_on(self._call(TO_START, Trigger.Request()))
        if "confirm" in status.values and not straight:
            return status
        return self.execute(status, timeout=timeout)

    def plan(self, goal: ArrayLike | None = None) -> Status:
        """Ask for a plan, and return it as held, as refused, or with `auto_execute`, as running."""
        request = GetPlan.Request()
        if isinstance(goal, str):
            request.goal.header.frame_id = KEY_POSE_FRAME + goal
        elif goal is not None:
            request.goal.pose = to_pose(_goal_pose(goal))
        self._find_follower()
        with self._stopping_on_error():
            return self._report_on(self._call(PLAN, request))

    def execute(self, plan: Status, *, timeout: float | None = None) -> Status:
        """Run a plan from `plan` if it is held, and wait for its outcome, through any replans."""
        if plan.final:
            return plan

        def is_held() -> bool:
            state = self._reports.get(plan.plan_id, plan).state
            return state is State.HOLDING and plan.plan_id not in self._orphans

        with self._stopping_on_error():
            # The service runs whichever plan is held, and that may be someone else's by now.
            for message, _ in waiting_messages(self._statuses):
                self._on_status(message)
            if is_held():
                answer = self._call(EXECUTE, Trigger.Request(), plan.plan_id)
                if answer and answer.success and find_id(answer.message) != plan.plan_id:
                    self.stop()
                complaint = f"the follower did not take up plan {format_id(plan.plan_id)}"
                self._wait(lambda: not is_held(), complaint)
            last = self._outcome(plan.plan_id, timeout)
        if not last.final:
            raise ConnectionLostError(f"the follower ended during plan {format_id(last.plan_id)}")
        return last

    def stop(self) -> None:
        """Brake the arm, and drop a held plan."""
        self._call(STOP, Trigger.Request())

    def close(self) -> None:
        """Leave the ROS graph."""
        self._executor.shutdown()
        self._node.destroy_node()
        self._context.try_shutdown()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _on_status(self, message: DiagnosticStatus) -> None:
        status = from_status(message)
        if status is not None and (status.source, status.state) == ("follower", State.READY):
            # A follower that has just started knows none of the plans from before.
            self._orphans = set(self._reports)
        elif status is not None and status.state is not State.PLANNED:
            self._reports[status.plan_id] = status
            if len(self._reports) > REMEMBERED_PLANS:
                del self._reports[next(iter(self._reports))]

    def _wait(self, find: Callable[[], Found | None], complaint: str) -> Found:
        deadline = time.monotonic() + self._patience
        while not (found := find()):
            if time.monotonic() > deadline:
                raise ConnectionLostError(f"{complaint} in {self._patience:g} s")
            self._executor.spin_once(timeout_sec=0.05)
        return found

    def _call(self, name: str, request: Any, plan_id: int | None = None) -> Any:
        """Return the answer, or None if the follower that held `plan_id` is gone."""
        client, full_name = self._services[name], self._node.resolve_service_name(name)
        self._wait(client.service_is_ready, f"no node offered {full_name}")
        answer = client.call_async(request)
        if name in (PLAN, TO_START):
            self._asked = answer
        self._wait(lambda: answer.done() or plan_id in self._orphans, f"{full_name} did not answer")
        return answer.result()

    def _find_follower(self) -> None:
        """A plan is not latched, so the follower must be listening before it is asked for."""
        topic = self._node.resolve_topic_name(TRAJECTORY_TOPIC)
        self._wait(
            lambda: (
                all(self._services[name].service_is_ready() for name in (EXECUTE, STOP))
                and self._node.count_subscribers(topic)
            ),
            f"no follower offered {self._node.resolve_service_name(EXECUTE)}",
        )

    def _report_on(self, answer: GetPlan.Response | Trigger.Response) -> Status:
        if isinstance(answer, GetPlan.Response):
            return self._first_report(nanoseconds(answer.plan.header.stamp))
        if plan_id := find_id(answer.message):
            return self._first_report(plan_id)
        return Status(State.REFUSED, answer.message, source="planner")

    def _first_report(self, plan_id: int) -> Status:
        complaint = f"the follower said nothing of plan {format_id(plan_id)}"
        return self._wait(lambda: self._reports.get(plan_id), complaint)

    def _outcome(self, plan_id: int, timeout: float | None) -> Status:
        """Return the last word on a plan, which is final unless the follower has ended."""
        deadline = time.monotonic() + (np.inf if timeout is None else timeout)
        stop = self._services[STOP]
        while True:
            status = self._first_report(plan_id)
            if successor := find_id(status.values.get("successor", "")):
                plan_id = successor
            elif status.final or plan_id in self._orphans or not stop.service_is_ready():
                return status
            elif time.monotonic() > deadline:
                deadline = np.inf
                self.stop()
            self._executor.spin_once(timeout_sec=0.05)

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
            if self._services[STOP].service_is_ready():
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
