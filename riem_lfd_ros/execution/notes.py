"""The JSON that carries what the stock messages have no field for.

Its keys are a format that other people's followers read and write, so each is spelt out here.
A reader raises `KeyError`, `TypeError`, `ValueError` or `OverflowError` where notes are malformed.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from riem_lfd_ros.execution.protocol import (
    ExecutionRequest,
    Feedback,
    ForceRules,
    Hand,
    HandState,
    Need,
    RestingArm,
    Takeover,
    TakeoverPoint,
)
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.trajectory import MotionState, Stop

Notes = dict[str, Any]

REQUEST_KEYS = {"stops", "confirm", "takeover", "replan", "approved", "forces", "posture"}
ARM_ROWS = "lower", "upper", "joints", "posture"
SAME_TIME = 1e-6
LATEST_STAMP = 2**62


def write_request(request: ExecutionRequest) -> Notes:
    """Return a plan's notes. A key is left out where it has nothing to say."""
    takeover = request.takeover
    notes = {
        "stops": [_write_stop(stop) for stop in request.stops],
        "confirm": request.confirm,
        "takeover": takeover and {"plan_id": takeover.plan_id, "moment": takeover.moment},
        "replan": request.replan,
        "approved": request.approved,
        "forces": _write_forces(request.forces),
        "posture": list(request.posture),
    }
    return {key: value for key, value in notes.items() if value}


def read_request(notes: Notes, plain: ExecutionRequest) -> ExecutionRequest:
    """Return a plan with its notes. An unknown key is an error, since it may be a demand."""
    if unknown := notes.keys() - REQUEST_KEYS:
        raise ValueError(f"this version does not know: {', '.join(sorted(unknown))}")
    stops = tuple(_read_stop(entry, plain.trajectory.times) for entry in notes.get("stops", ()))
    if (np.diff([stop.time for stop in stops]) < 0).any():
        raise ValueError("the key poses are out of order")
    takeover = notes.get("takeover")
    if takeover is not None:
        takeover = Takeover(int(takeover["plan_id"]), int(takeover["moment"]))
        if not 0 <= min(takeover.plan_id, takeover.moment) <= takeover.moment < LATEST_STAMP:
            raise ValueError("the takeover's moment is no time")
    posture = tuple(map(float, notes.get("posture", ())))
    if not np.isfinite(posture).all():
        raise ValueError("the posture must be finite")
    return replace(
        plain,
        stops=stops,
        confirm=bool(notes.get("confirm")),
        takeover=takeover,
        replan=bool(notes.get("replan")),
        approved=bool(notes.get("approved")),
        forces=_read_forces(notes["forces"]) if "forces" in notes else ForceRules(),
        posture=posture,
    )


def write_feedback(feedback: Feedback) -> Notes:
    """Return the notes of `riem_lfd/commanded`."""
    point, hand = feedback.takeover_point, feedback.hand
    notes = {
        "plan_id": feedback.plan_id,
        "completed": feedback.completed,
        "completed_at_takeover": point and point.completed,
        "time_at_takeover": point and point.time,
        "hand": hand and _write_hand(hand),
        "time": feedback.time,
        "time_left": feedback.time_left,
        "last_stop": feedback.last_stop or None,
        "replan_point": feedback.replan_point and _write_point(feedback.replan_point),
        "arm": feedback.arm and _write_arm(feedback.arm),
    }
    return {key: value for key, value in notes.items() if value is not None}


def read_feedback(notes: Notes, stamp: int, states: list[tuple[int, MotionState]]) -> Feedback:
    """Return the follower's report. `states` are the message's points, each with its moment."""
    plan_id, point = int(notes["plan_id"]), None
    if len(states) > 1:
        moment, state = states[1]
        progress = str(notes["completed_at_takeover"]), float(notes["time_at_takeover"])
        point = TakeoverPoint(Takeover(plan_id, moment), state, *progress)
    return Feedback(
        stamp=stamp,
        plan_id=plan_id,
        completed=str(notes["completed"]),
        state=states[0][1] if states else None,
        takeover_point=point,
        hand=_read_hand(notes["hand"]) if "hand" in notes else None,
        time=_optional_number(notes, "time"),
        last_stop=int(notes.get("last_stop", 0)),
        time_left=_optional_number(notes, "time_left"),
        replan_point=_read_point(notes["replan_point"], plan_id)
        if "replan_point" in notes
        else None,
        arm=_read_arm(notes["arm"]) if "arm" in notes else None,
    )


def _write_stop(stop: Stop) -> Notes:
    return {
        "name": stop.name,
        "time": stop.time,
        "hold": stop.hold,
        "gripper": stop.gripper,
        "grasp": stop.grasp,
    } | ({"passes": True} if stop.passes else {})


def _read_stop(entry: Notes, times: Array) -> Stop:
    if unknown := set(entry) - _write_stop(Stop("", 0.0, passes=True)).keys():
        raise ValueError(f"this version does not know a key pose's {sorted(unknown)}")
    name, stated, hold = str(entry["name"]), float(entry["time"]), float(entry.get("hold", 0))
    time, width = float(times[np.abs(times - stated).argmin()]), _optional_number(entry, "gripper")
    if not abs(time - stated) < SAME_TIME:
        raise ValueError(f"key pose {name!r} is not at a waypoint")
    if not 0 <= hold <= times[-1] - time + SAME_TIME:
        raise ValueError(f"the hold at {name!r} does not fit in the plan")
    if width is not None and not abs(width) < 1:
        raise ValueError(f"the gripper width at {name!r} is not in metres")
    return Stop(name, time, hold, width, bool(entry.get("grasp")), bool(entry.get("passes")))


def _write_forces(rules: ForceRules) -> Notes:
    """The defaults need no note, so a follower that knows nothing of force runs such a plan."""
    if rules == ForceRules():
        return {}
    return {
        "limits": [list(step) for step in rules.limits],
        "set_downs": list(rules.set_downs),
        "reach": rules.reach,
        "need": rules.need.value,
    }


def _read_forces(entry: Notes) -> ForceRules:
    limits = tuple((float(time), float(newtons)) for time, newtons in entry["limits"])
    reach = float(entry["reach"])
    if not (np.isfinite(limits).all() and 0.002 <= reach <= 0.05):
        raise ValueError("the limits of force must be finite, and the reach 0.002 to 0.05 m")
    return ForceRules(limits, tuple(map(str, entry["set_downs"])), reach, Need(entry["need"]))


def _write_arm(arm: RestingArm) -> Notes:
    return {
        "joint_names": list(arm.joint_names),
        "placements": arm.placements.round(9).tolist(),
        "sliding": arm.sliding.tolist(),
        **{name: getattr(arm, name).tolist() for name in ARM_ROWS},
        "joint_margin": arm.joint_margin,
        "min_singular_value": arm.min_singular_value,
        "takes_posture": arm.takes_posture,
    }


def _read_arm(entry: Notes) -> RestingArm:
    names = tuple(map(str, entry["joint_names"]))
    count = len(names)
    placements = np.array(entry["placements"], dtype=float).reshape(count + 1, 4, 4)
    sliding = np.array(entry["sliding"], dtype=bool).reshape(count)
    rows = np.array([entry[name] for name in ARM_ROWS], dtype=float).reshape(len(ARM_ROWS), count)
    if not (count and np.isfinite(placements).all() and np.isfinite(rows).all()):
        raise ValueError("an arm must have joints, and finite numbers")
    margins = float(entry["joint_margin"]), float(entry["min_singular_value"])
    lower, upper, joints, posture = rows
    takes = bool(entry.get("takes_posture"))
    return RestingArm(names, placements, sliding, lower, upper, joints, posture, *margins, takes)


def _write_point(point: TakeoverPoint) -> Notes:
    return {
        "moment": point.takeover.moment,
        "completed": point.completed,
        "time": point.time,
        "state": np.concatenate(point.state).tolist(),
    }


def _read_point(entry: Notes, plan_id: int) -> TakeoverPoint:
    numbers = np.array(entry["state"], dtype=float)
    if numbers.shape != (19,) or not np.isfinite(numbers).all():
        raise ValueError("a state is 19 numbers: a pose, its velocity and its acceleration")
    state, takeover = (
        MotionState(*np.split(numbers, [7, 13])),
        Takeover(plan_id, int(entry["moment"])),
    )
    return TakeoverPoint(takeover, state, str(entry["completed"]), float(entry["time"]))


def _write_hand(hand: Hand) -> Notes:
    return {
        "state": hand.state.value,
        "key_pose": hand.key_pose,
        "plan_id": hand.plan_id,
        "width": hand.width,
    }


def _read_hand(entry: Notes) -> Hand:
    state, key_pose = HandState(entry["state"]), str(entry.get("key_pose", ""))
    return Hand(state, key_pose, int(entry.get("plan_id", 0)), _optional_number(entry, "width"))


def _optional_number(notes: Notes, key: str) -> float | None:
    return None if notes.get(key) is None else float(notes[key])
