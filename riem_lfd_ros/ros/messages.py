"""Convert between arrays and stock ROS messages.

A trajectory's first joint is the tool. What the stock type has no field for (key poses, a takeover)
is JSON in the name of a second joint, which stands still. A plain plan has no second joint.
"""

import json
from dataclasses import asdict
from typing import Any

import numpy as np
from builtin_interfaces.msg import Duration, Time
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion, Transform, Twist, Vector3
from nav_msgs.msg import Path
from std_msgs.msg import Header
from trajectory_msgs.msg import MultiDOFJointTrajectory, MultiDOFJointTrajectoryPoint

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.protocol import (
    NANOSECONDS,
    ExecutionRequest,
    Feedback,
    Hand,
    HandState,
    Takeover,
    TakeoverPoint,
)
from riem_lfd_ros.geometry.poses import Array, continuous
from riem_lfd_ros.geometry.trajectory import MotionState, Stop, Trajectory

TRAJECTORY_TOPIC = "riem_lfd/trajectory"
COMMANDED_TOPIC = "riem_lfd/commanded"
# A goal has no field for a name, so a key pose is asked for as a frame: "key_pose:grasp".
KEY_POSE_FRAME = "key_pose:"
NOTES_PREFIX = "riem_lfd:"
MAX_WAYPOINTS = 20_000
MAX_NOTES_LENGTH = 100_000


def nanoseconds(stamp: Time | Duration) -> int:
    """Return a stamp or a duration as a whole number."""
    return int(stamp.sec) * NANOSECONDS + int(stamp.nanosec)


def to_stamp(count: int) -> Time:
    """Return nanoseconds as a stamp."""
    return Time(sec=count // NANOSECONDS, nanosec=count % NANOSECONDS)


def to_duration(seconds: float) -> Duration:
    """Return seconds as a duration."""
    whole, rest = divmod(round(float(seconds) * NANOSECONDS), NANOSECONDS)
    return Duration(sec=whole, nanosec=rest)


def to_header(stamp: int, frame: str) -> Header:
    """Return a header with a stamp in nanoseconds."""
    return Header(stamp=to_stamp(stamp), frame_id=frame)


def to_pose(pose: Array) -> Pose:
    """Return `x y z qx qy qz qw` as a message."""
    x, y, z, qx, qy, qz, qw = map(float, pose)
    return Pose(position=Point(x=x, y=y, z=z), orientation=Quaternion(x=qx, y=qy, z=qz, w=qw))


def to_pose_stamped(pose: Array, stamp: int, frame: str) -> PoseStamped:
    """Return a pose with a stamp in nanoseconds."""
    return PoseStamped(header=to_header(stamp, frame), pose=to_pose(pose))


def from_pose(pose: Pose) -> Array:
    """Return a message as `x y z qx qy qz qw`, unchecked."""
    return np.array([*_xyz(pose.position), *_xyz(pose.orientation), pose.orientation.w], float)


def from_twist(twist: Twist) -> Array:
    """Return a message as linear then angular, unchecked."""
    return np.array([*_xyz(twist.linear), *_xyz(twist.angular)], float)


def to_path(trajectory: Trajectory | None, plan_id: int, frame: str) -> Path:
    """Return a plan's waypoints, each stamped at the id plus its time. None gives a refusal."""
    path = Path(header=to_header(plan_id, frame))
    if trajectory is not None:
        path.poses = [
            to_pose_stamped(pose, plan_id + round(time * NANOSECONDS), frame)
            for time, pose in zip(trajectory.times.tolist(), trajectory.poses, strict=True)
        ]
    return path


def to_trajectory(request: ExecutionRequest) -> MultiDOFJointTrajectory:
    """Return the message for `riem_lfd/trajectory`."""
    notes: dict[str, Any] = {}
    if request.stops:
        notes["stops"] = [asdict(stop) for stop in request.stops]
    flags = {"confirm": request.confirm, "replan": request.replan, "approved": request.approved}
    notes |= {name: True for name, value in flags.items() if value}
    if request.takeover is not None:
        notes["takeover"] = asdict(request.takeover)
    plan = request.trajectory
    states = map(MotionState, plan.poses, plan.velocities, plan.accelerations)
    timed = list(zip(plan.times, states, strict=True))
    return _message(
        to_header(request.plan_id, request.base_frame), request.tool_frame, timed, notes
    )


def from_trajectory(message: MultiDOFJointTrajectory) -> ExecutionRequest:
    """Return the order in a message, or raise `PlanError` where it is malformed."""
    if not 2 <= len(message.points) <= MAX_WAYPOINTS:
        raise PlanError(
            Code.INVALID_REQUEST,
            f"a plan needs 2 to {MAX_WAYPOINTS} waypoints, got {len(message.points)}",
        )
    notes = _notes(message)
    times, poses, velocities, accelerations = _waypoints(message)
    if times[0] != 0 or not (np.diff(times) > 0).all():
        raise PlanError(Code.INVALID_REQUEST, "a plan's times must rise strictly from 0")
    try:
        stops = tuple(_stop(entry, times) for entry in notes.pop("stops", ()))
        takeover = notes.pop("takeover", None)
        if takeover is not None:
            takeover = Takeover(int(takeover["plan_id"]), int(takeover["moment"]))
            if not 0 <= min(takeover.plan_id, takeover.moment) <= takeover.moment < 2**62:
                raise ValueError("the takeover's moment is no time")
        confirm, replan, approved = (
            bool(notes.pop(name, False)) for name in ("confirm", "replan", "approved")
        )
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise PlanError(Code.INVALID_REQUEST, f"the plan's notes are malformed: {error}") from error
    if notes:
        raise PlanError(
            Code.INVALID_REQUEST,
            f"the plan has notes that this version does not know: {', '.join(notes)}",
        )
    if (np.diff([stop.time for stop in stops]) < 0).any():
        raise PlanError(Code.INVALID_REQUEST, "the plan's key poses are out of order")
    return ExecutionRequest(
        nanoseconds(message.header.stamp),
        message.header.frame_id,
        message.joint_names[0],
        Trajectory(times, continuous(poses), velocities, accelerations),
        stops,
        confirm,
        takeover,
        replan,
        approved,
    )


def to_commanded(commanded: Feedback, base_frame: str, tool_frame: str) -> MultiDOFJointTrajectory:
    """Return the message for `riem_lfd/commanded`: a point for now, and one for the offer."""
    notes: dict[str, Any] = {"plan_id": commanded.plan_id, "completed": commanded.completed}
    if (hand := commanded.hand) is not None:
        notes["hand"] = {
            "state": hand.state,
            "key_pose": hand.key_pose,
            "plan_id": hand.plan_id,
            "width": hand.width,
        }
    times = {"time": commanded.time, "time_left": commanded.time_left}
    notes |= {name: value for name, value in times.items() if value is not None}
    timed = [] if commanded.state is None else [(0.0, commanded.state)]
    if (point := commanded.takeover_point) is not None:
        timed.append(((point.takeover.moment - commanded.stamp) / NANOSECONDS, point.state))
        notes |= {"completed_at_takeover": point.completed, "time_at_takeover": point.time}
    return _message(to_header(commanded.stamp, base_frame), tool_frame, timed, notes)


def from_commanded(message: MultiDOFJointTrajectory) -> Feedback:
    """Return the follower's state, or raise `PlanError` where it is malformed."""
    notes, stamp = _notes(message), nanoseconds(message.header.stamp)
    states = list(map(MotionState, *_waypoints(message)[1:]))
    try:
        plan_id, completed, point = int(notes["plan_id"]), str(notes["completed"]), None
        if len(states) > 1:
            takeover = Takeover(plan_id, stamp + nanoseconds(message.points[1].time_from_start))
            progress = str(notes["completed_at_takeover"]), float(notes["time_at_takeover"])
            point = TakeoverPoint(takeover, states[1], *progress)
        if (hand := notes.get("hand")) is not None:
            width = None if hand.get("width") is None else float(hand["width"])
            hand = Hand(
                HandState(hand["state"]), str(hand["key_pose"]), int(hand["plan_id"]), width
            )
        time, left = (float(notes[key]) if key in notes else None for key in ("time", "time_left"))
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise PlanError(
            Code.INVALID_REQUEST, f"the commanded state's notes are malformed: {error}"
        ) from error
    return Feedback(
        stamp, plan_id, completed, states[0] if states else None, point, hand, time, left
    )


def _xyz(vector: Vector3 | Point | Quaternion) -> tuple[float, float, float]:
    return vector.x, vector.y, vector.z


def _twist(values: Array) -> Twist:
    x, y, z, rx, ry, rz = map(float, values)
    return Twist(linear=Vector3(x=x, y=y, z=z), angular=Vector3(x=rx, y=ry, z=rz))


def _message(
    header: Header, tool_frame: str, timed: list[tuple[float, MotionState]], notes: dict[str, Any]
) -> MultiDOFJointTrajectory:
    names = [tool_frame]
    if notes:
        names.append(NOTES_PREFIX + json.dumps(notes, default=lambda number: number.item()))
    fixed, still = ([Transform()], [Twist()]) if notes else ([], [])
    points = []
    for time, state in timed:
        x, y, z, qx, qy, qz, qw = map(float, state.pose)
        pose = Transform(
            translation=Vector3(x=x, y=y, z=z), rotation=Quaternion(x=qx, y=qy, z=qz, w=qw)
        )
        points.append(
            MultiDOFJointTrajectoryPoint(
                transforms=[pose, *fixed],
                velocities=[_twist(state.velocity), *still],
                accelerations=[_twist(state.acceleration), *still],
                time_from_start=to_duration(time),
            )
        )
    return MultiDOFJointTrajectory(header=header, joint_names=names, points=points)


def _notes(message: MultiDOFJointTrajectory) -> dict[str, Any]:
    names = message.joint_names
    if len(names) == 1:
        return {}
    if len(names) != 2 or not names[1].startswith(NOTES_PREFIX):
        raise PlanError(
            Code.INVALID_REQUEST,
            f"a plan moves one tool frame, but this one names {len(names)} joints",
        )
    if len(names[1]) > MAX_NOTES_LENGTH:
        raise PlanError(
            Code.INVALID_REQUEST,
            f"the plan's notes are over the limit of {MAX_NOTES_LENGTH} characters",
        )
    try:
        return {**json.loads(names[1].removeprefix(NOTES_PREFIX))}
    except (ValueError, TypeError, RecursionError) as error:
        raise PlanError(Code.INVALID_REQUEST, f"the plan's notes are malformed: {error}") from error


def _waypoints(message: MultiDOFJointTrajectory) -> tuple[Array, Array, Array, Array]:
    rows = np.empty((len(message.points), 20))
    for index, point in enumerate(message.points):
        if not (point.transforms and point.velocities and point.accelerations):
            raise PlanError(
                Code.INVALID_REQUEST,
                f"waypoint {index} lacks a pose, a velocity or an acceleration",
            )
        pose = point.transforms[0]
        rows[index, 0] = nanoseconds(point.time_from_start) / NANOSECONDS
        rows[index, 1:8] = *_xyz(pose.translation), *_xyz(pose.rotation), pose.rotation.w
        rows[index, 8:14] = from_twist(point.velocities[0])
        rows[index, 14:] = from_twist(point.accelerations[0])
    if (wild := ~(np.abs(rows) < 1e6).all(axis=1)).any():
        raise PlanError(
            Code.INVALID_REQUEST,
            f"waypoint {wild.argmax()} holds a number that is not finite or is huge",
        )
    if (skewed := np.abs(np.linalg.norm(rows[:, 4:8], axis=1) - 1) > 0.01).any():
        raise PlanError(
            Code.INVALID_REQUEST,
            f"the quaternion of waypoint {skewed.argmax()} is not of unit length",
        )
    times, *others = (np.ascontiguousarray(part) for part in np.split(rows, [1, 8, 14], axis=1))
    return times[:, 0], others[0], others[1], others[2]


def _stop(entry: dict[str, Any], times: Array) -> Stop:
    stop = Stop(**entry)
    time = float(times[np.abs(times - stop.time).argmin()])
    if not abs(time - stop.time) < 1e-6:
        raise ValueError(f"key pose {stop.name!r} is not at a waypoint")
    if not 0 <= stop.hold <= times[-1] - time + 1e-6:
        raise ValueError(f"the hold at {stop.name!r} does not fit in the plan")
    if stop.gripper is not None and not abs(stop.gripper) < 1:
        raise ValueError(f"the gripper width at {stop.name!r} is not in metres")
    return Stop(str(stop.name), time, float(stop.hold), stop.gripper, bool(stop.grasp))
