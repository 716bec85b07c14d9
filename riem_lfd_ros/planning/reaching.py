"""Check a plan against an arm, and say which object or stage is out of its reach."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import Array, format_pose
from riem_lfd_ros.geometry.trajectory import Plan
from riem_lfd_ros.robot.tracking import ArmState, Track
from riem_lfd_ros.skill.stages import Stage

SAME_START = 0.1  # pose distance between the start and the tool at the given joints
NEAR_WORK = 0.2  # metres
AT_EDGE = 0.04  # a least singular value at which a compliant arm may sag into the singular pose


def check_start(state: ArmState, start: Array) -> None:
    """Refuse joints that put the tool somewhere else than a plan's (7,) start."""
    if (distance := state.distance(start)) > SAME_START:
        raise PlanError(
            Code.INVALID_REQUEST,
            f"the joints put the tool {distance:.2f} m from the start, {format_pose(start)}; "
            "check the arm's base_frame and tool_frame",
            distance=distance,
        )


def within_reach(
    plan_for: Callable[[frozenset[str]], Plan], state: ArmState | None, stages: Sequence[Stage]
) -> Plan:
    """Return a plan that the arm can follow, or raise `PlanError`.

    `plan_for` takes the names of the stages that are at the edge of the reach. Only one that brings
    a part somewhere has the room to keep off that edge.
    """
    at_edge, bringing = frozenset[str](), {stage.name for stage in stages if stage.controlled}
    while True:
        plan = plan_for(at_edge)
        if state is None:
            return plan
        track, placed = state.along(plan.poses), plan.scene.model.task.stages
        at_edge |= plan.scene.placement.request.at_edge
        rows = np.flatnonzero(track.values < AT_EDGE)
        first = _cause(plan, int(rows[0]), placed) if len(rows) else None
        if first is None or first.name not in bringing - at_edge:
            _check_track(state, track, plan, placed)
            return plan
        at_edge |= {first.name}


def _cause(plan: Plan, row: int, stages: Sequence[Stage]) -> Stage | None:
    """Return the stage for whose sake a plan passes a waypoint: the next, or one just left."""
    passed = {stop.name for stop in plan.stops if stop.time < plan.times[row]}
    left = next((each for each in reversed(stages) if each.name in passed and each.touches), None)
    ahead = {stop.name for stop in plan.stops} - passed
    following = next((stage for stage in stages if stage.name in ahead), None)
    work = next((stage for stage in stages if stage.name in ahead and stage.touches), None)
    here = plan.poses[row, :3]
    near = min(NEAR_WORK, math.dist(work.pose[:3], here)) if work else NEAR_WORK
    return left if left and math.dist(left.pose[:3], here) < near else following


def check_arm_follows(state: ArmState | None, plan: Plan, stages: Sequence[Stage]) -> None:
    """Raise `PlanError` where an arm would leave its reach, be singular or meet a joint limit."""
    if state is not None:
        _check_track(state, state.along(plan.poses), plan, stages)


def _check_track(state: ArmState, track: Track, plan: Plan, stages: Sequence[Stage]) -> None:
    if not track.fails.any():
        return
    row = int(track.fails.argmax())
    stop = next((stop for stop in plan.stops if stop.time >= plan.times[row]), None)
    # A joint often meets its limit first, on the way to what no joint could reach.
    ahead = track.values[row : None if stop is None else np.searchsorted(plan.times, stop.time) + 1]
    joint = int(track.gaps[row].argmin())
    if not ahead.all():
        row, cause = row + int(ahead.argmin()), "the arm gets no further than"
    elif track.gaps[row, joint] < state.settings.joint_margin:
        cause = f"{state.joint_names[joint]} would reach its limit at"
    else:
        cause = "the arm would be singular at"
    cause += f" {format_pose(plan.poses[row, :3])}"
    stage = _cause(plan, row, stages)
    if stage is None:
        raise PlanError(Code.KINEMATICS, f"the goal is out of the arm's reach: {cause}")
    details = {"key_pose": stage.name} | ({"object": stage.anchor} if stage.anchor else {})
    what = f"the object {stage.anchor!r}" if stage.anchor else "the key pose"
    raise PlanError(
        Code.KINEMATICS,
        f"{what} is out of the arm's reach in stage {stage.name}: on the way to "
        f"{format_pose(stage.pose[:3])}, {cause}",
        **details,
    )
