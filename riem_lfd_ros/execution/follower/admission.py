"""The checks that a plan must pass before it is solved, and again before it moves the arm."""

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.follower.cell import Cell, Gap, Measured
from riem_lfd_ros.execution.follower.controller import scaling_refusal
from riem_lfd_ros.execution.follower.solver import AT_REST, Start
from riem_lfd_ros.execution.protocol import NANOSECONDS, ExecutionRequest
from riem_lfd_ros.geometry.poses import Array

# A joint further than this from where a motion begins would jump.
SAME_POSTURE = 0.02
SAME_TARGET = 1e-5
CLOCK_SLACK = 1.0


def check_frames(request: ExecutionRequest, cell: Cell) -> None:
    """Refuse a plan for other frames, or for none."""
    for role, theirs, ours in (
        ("base_frame", request.base_frame, cell.base_frame),
        ("tool_frame", request.tool_frame, cell.tool_frame),
    ):
        if not theirs:
            raise PlanError(
                Code.FRAME,
                f"the plan names no {role}, as its recordings name none; if they were made for "
                f"{ours!r}, say so with the planner's parameter {role}",
            )
        if theirs.lstrip("/") != ours.lstrip("/"):
            raise PlanError(
                Code.FRAME,
                f"the plan's {role} is {theirs!r}, but the follower's is {ours!r}",
                given=theirs,
                expected=ours,
            )


def check_age(request: ExecutionRequest, cell: Cell, now: int) -> None:
    """Refuse a plan that is old, or stamped by another clock."""
    age, limit = (now - request.plan_id) / NANOSECONDS, cell.settings.max_plan_age
    if age > limit:
        hint = "; do both nodes have the same use_sim_time?" if age > 1e6 else ""
        raise PlanError(
            Code.LATE,
            f"the plan is {age:.1f} s old, and max_plan_age is {limit} s{hint}",
            age=age,
            limit=limit,
        )
    if -age > max(CLOCK_SLACK, cell.settings.state_timeout):
        raise PlanError(
            Code.LATE,
            f"the plan is stamped {-age:.1f} s in the future; "
            "do both nodes have the same clock and use_sim_time?",
            age=age,
        )


def check_start(request: ExecutionRequest, cell: Cell, measured: Measured) -> None:
    """Refuse a plan that does not start where the arm is."""
    gap = Gap.between(measured.pose, request.trajectory.poses[0])
    allowed = Gap(cell.settings.start_tolerance, cell.settings.start_degrees)
    if not gap.within(*allowed):
        raise PlanError(
            Code.NOT_AT_START,
            f"the arm is {gap} from the plan's start, and {allowed} are allowed; plan from the "
            "current pose, or call riem_lfd/plan_to_start",
            **gap.details(),
        )


def resting_start(cell: Cell, now: int, last_command: Start | None) -> Start:
    """Return the controller's target, from which a motion begins so that a sag causes no step.

    If the controller does not report it, it is the last command while the arm is still there,
    and else the measured state.

    Raises:
        PlanError: The state is stale, or the controller is inactive, scaled or moving.
    """
    measured, state = cell.fresh_state(now), cell.controller_state(now)
    if state is None:
        if last_command is not None and _is_at(last_command, cell, measured):
            return last_command
        return Start.at_rest(measured.pose, measured.joints)
    if refusal := scaling_refusal(state):
        raise refusal
    if np.abs(state.velocity).max() > AT_REST:
        raise PlanError(Code.BUSY, "the controller is running a trajectory from another node")
    return cell.solver.at_joints(state.position)


def check_unmoved(start: Start, cell: Cell, now: int) -> None:
    """Refuse where commanding `start`, which `resting_start` gave earlier, would now be a jump."""
    if start.distance(resting_start(cell, now, start)) > SAME_TARGET:
        raise PlanError(Code.NOT_AT_START, "the arm moved while the plan was being checked")


def checked_posture(request: ExecutionRequest, measured: Measured) -> Array:
    """Return a plan's posture, or refuse one for another arm."""
    count = 0 if measured.joints is None else len(measured.joints)
    if len(request.posture) != count:
        raise PlanError(
            Code.INVALID_REQUEST,
            f"the plan's posture has {len(request.posture)} joints, and the follower moves {count}",
        )
    return np.array(request.posture)


def _is_at(start: Start, cell: Cell, measured: Measured) -> bool:
    gap = Gap.between(measured.pose, start.tool.pose)
    if not gap.within(cell.settings.start_tolerance, cell.settings.start_degrees):
        return False
    if start.joints is None or measured.joints is None:
        return True
    return bool(np.abs(start.joints.position - measured.joints).max() <= SAME_POSTURE)
