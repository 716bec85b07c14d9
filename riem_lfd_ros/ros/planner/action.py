"""Serve the action `riem_lfd/perform`, where its type is built."""

import time
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.node import Node
from rclpy.task import Future

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.coordinator.connections import Connections
from riem_lfd_ros.execution.coordinator.coordinator import Coordinator
from riem_lfd_ros.execution.coordinator.performance import Goal, Performance
from riem_lfd_ros.execution.coordinator.task import Purpose, Request
from riem_lfd_ros.execution.executive import MOST_RETRIES
from riem_lfd_ros.execution.status import State
from riem_lfd_ros.ros.common.running import SERVICE_QOS, steady_clock
from riem_lfd_ros.ros.messages import nanoseconds
from riem_lfd_ros.ros.planner.requests import RequestReader, is_untouched
from riem_lfd_ros.ros.planner.skills import SkillParameters

ACTION = "riem_lfd/perform"
FEEDBACK_SECONDS = 0.1
SHUTDOWN_SECONDS = 0.5


class PerformServer:
    """One goal at a time, each carried through by a `Performance`."""

    def __init__(
        self,
        node: Node,
        coordinator: Coordinator,
        connections: Connections,
        skills: SkillParameters,
        reader: RequestReader,
    ) -> None:
        self._node, self._skills, self._reader = node, skills, reader
        self._begin: Callable[[Callable[[], Goal]], Performance] = partial(
            Performance, coordinator, connections
        )
        self._busy = False
        self._running: tuple[Performance, ServerGoalHandle, Future] | None = None
        try:
            from riem_lfd_interfaces.action import PerformSkill
        except ImportError as error:
            node.get_logger().info(
                f"the action {ACTION} is off ({error}): build the package riem_lfd_interfaces, "
                "which is in interfaces/, and source it"
            )
            return
        self._type = PerformSkill
        node.create_timer(FEEDBACK_SECONDS, self._tick, clock=steady_clock())
        self._server = ActionServer(
            node,
            PerformSkill,
            ACTION,
            self._perform,
            goal_callback=self._on_goal,
            cancel_callback=self._on_cancel,
            goal_service_qos_profile=SERVICE_QOS,
        )

    def step(self) -> None:
        """Act on a new status of the follower."""
        if self._running is not None:
            performance, _, ended = self._running
            performance.step()
            if performance.result is not None and not ended.done():
                ended.set_result(None)

    def close(self) -> None:
        """Stop the arm and end the goal, since nobody will see it through."""
        if self._running is None or (executor := self._node.executor) is None:
            return
        self._busy = True
        self._running[0].abandon(Code.STOPPED, "the planner is shutting down")
        self.step()
        deadline = time.monotonic() + SHUTDOWN_SECONDS
        while time.monotonic() < deadline:
            executor.spin_once(timeout_sec=0.01)
            self._busy = True

    def _on_goal(self, _: Any) -> GoalResponse:
        if self._busy:
            self._node.get_logger().warning(f"{ACTION} rejects a goal while another runs")
            return GoalResponse.REJECT
        self._busy = True
        return GoalResponse.ACCEPT

    def _on_cancel(self, handle: ServerGoalHandle) -> CancelResponse:
        if self._running is not None and self._running[1] == handle:
            self._running[0].cancel()
        return CancelResponse.ACCEPT

    async def _perform(self, handle: ServerGoalHandle) -> Any:
        try:
            performance = self._begin(partial(self._read, handle))
            if performance.result is None:
                self._running = performance, handle, Future(executor=self._node.executor)
                await self._running[2]
        finally:
            self._running, self._busy = None, False
        result = performance.result
        assert result is not None
        if result.code in (State.SUCCEEDED, State.PLANNED):
            handle.succeed()
        elif handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.abort()
        return self._type.Result(**asdict(result))

    def _read(self, handle: ServerGoalHandle) -> Goal:
        if handle.is_cancel_requested:
            raise PlanError(Code.STOPPED, "the goal was cancelled")
        message, reader = handle.request, self._reader
        speed = message.speed_factor or 1.0
        served = self._skills.choose(message.skill).at_speed(speed, self._reader.headroom)
        goal = message.key_pose or None
        if not is_untouched(message.goal):
            if goal is not None:
                raise PlanError(Code.INVALID_REQUEST, "give a goal or a key pose, not both")
            goal = reader.read_goal(message.goal, served)
        if message.after and (goal is not None or message.go_to_start):
            raise PlanError(
                Code.INVALID_REQUEST,
                "`after` resumes the skill, so it goes with neither a goal nor go_to_start",
            )
        objects = {}
        for entry in message.objects:
            what, header = f"object {entry.name!r:.100}", entry.pose.header
            if entry.name in objects or is_untouched(entry.pose):
                raise PlanError(Code.INVALID_REQUEST, f"{what} needs one pose", object=entry.name)
            seen = nanoseconds(header.stamp)
            objects[entry.name] = reader.read(entry.pose.pose, header.frame_id, served, what, seen)
        request = Request(
            served,
            Purpose.SKILL if goal is None else Purpose.GOAL,
            goal=goal,
            after=message.after or self._skills.resume_after,
            objects=objects,
            confirm=message.plan_only,
            retries=min(message.retries, MOST_RETRIES),
            auto_retries=reader.retries,
        )
        return Goal(request, message.go_to_start, message.allow_straight_line)

    def _tick(self) -> None:
        self.step()
        if self._running is not None and self._running[0].result is None:
            progress = self._running[0].progress
            feedback = self._type.Feedback(
                state=progress.phase.value,
                next_key_pose=progress.next_key_pose,
                progress=progress.share,
                time_left=progress.time_left,
            )
            self._running[1].publish_feedback(feedback)
