"""Check a plan against an arm, and say which object or stage is out of its reach."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import Array, format_pose
from riem_lfd_ros.geometry.trajectory import Plan
from riem_lfd_ros.robot.tracking import ArmState
from riem_lfd_ros.skill.stages import Stage

SAME_START = 0.1  # pose distance between the start and the tool at the given joints


def check_start(state: ArmState, start: Array) -> None:
    """Refuse joints that put the tool somewhere else than a plan's (7,) start."""
    if (distance := state.distance(start)) > SAME_START:
        raise PlanError(
            Code.INVALID_REQUEST,
            f"the joints put the tool {distance:.2f} m from the start, {format_pose(start)}; "
            "check the arm's base_frame and tool_frame",
            distance=distance,
        )


def within_reach(plan_for: Callable[[frozenset[str]], Plan]) -> Plan:
    """Return the plan for the fewest objects at the edge of the reach, or raise `PlanError`."""
    at_edge = frozenset[str]()
    while True:
        try:
            return plan_for(at_edge)
        except PlanError as refusal:
            name = refusal.details.get("object")
            if refusal.code is not Code.KINEMATICS or name is None or name in at_edge:
                raise
            at_edge |= {name}


def check_arm_follows(state: ArmState | None, plan: Plan, stages: Sequence[Stage]) -> None:
    """Raise `PlanError` where an arm would leave its reach, be singular or meet a joint limit."""
    if state is None or not (track := state.along(plan.poses)).fails.any():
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
    stage = next((stage for stage in stages if stop and stage.name == stop.name), None)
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
