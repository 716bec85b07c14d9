"""Convert between arrays and stock ROS messages.

A trajectory's first joint is the tool. What the stock type has no field for (key poses, a takeover)
is JSON in the name of a second joint, which stands still. A plain plan has no second joint.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from builtin_interfaces.msg import Duration, Time
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion, Transform, Twist, Vector3
from nav_msgs.msg import Path
from std_msgs.msg import Header
from trajectory_msgs.msg import MultiDOFJointTrajectory, MultiDOFJointTrajectoryPoint

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.notes import read_feedback, read_request, write_feedback, write_request
from riem_lfd_ros.execution.protocol import (
    NANOSECONDS,
    ExecutionRequest,
    Feedback,
)
from riem_lfd_ros.geometry.poses import Array, continuous
from riem_lfd_ros.geometry.trajectory import MotionState, Trajectory
from riem_lfd_ros.ros.common.waypoints import pack

PLAN_SERVICE, TO_START_SERVICE = "plan_geodesic", "riem_lfd/plan_to_start"
EXECUTE_SERVICE, STOP_SERVICE = "riem_lfd/execute", "riem_lfd/stop"
# A `Trigger` has no field for a plan's id, so an approval that names one is a message.
APPROVE_TOPIC = "riem_lfd/approve"
SKILLS_SERVICE, HOME_SERVICE = "riem_lfd/list_skills", "riem_lfd/plan_home"
TRAJECTORY_TOPIC = "riem_lfd/trajectory"
COMMANDED_TOPIC = "riem_lfd/commanded"
# A goal has no field for a name, so a key pose is asked for as a frame: "key_pose:grasp".
KEY_POSE_FRAME = "key_pose:"
# Likewise, a start names the last key pose done: "after:grasp".
AFTER_FRAME = "after:"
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
    plan, header = request.trajectory, to_header(request.plan_id, request.base_frame)
    states = map(MotionState, plan.poses, plan.velocities, plan.accelerations)
    timed = list(zip(plan.times, states, strict=True))
    return _message(header, request.tool_frame, timed, write_request(request))


def serialize_trajectory(request: ExecutionRequest) -> bytes:
    """Return what `to_trajectory` gives, ready to publish and far sooner."""
    plan, header = request.trajectory, to_header(request.plan_id, request.base_frame)
    head = _message(header, request.tool_frame, [], write_request(request))
    return pack(head, np.c_[plan.times, plan.poses, plan.velocities, plan.accelerations])


def from_trajectory(
    message: MultiDOFJointTrajectory, rows: Array | None = None
) -> ExecutionRequest:
    """Return the plan in a message, or raise `PlanError` where it is malformed.

    `rows` stand for its points, where `ros.common.waypoints.unpack` has read them.
    """
    count = len(message.points if rows is None else rows)
    if not 2 <= count <= MAX_WAYPOINTS:
        raise PlanError(
            Code.INVALID_REQUEST, f"a plan needs 2 to {MAX_WAYPOINTS} waypoints, got {count}"
        )
    with _reading_notes():
        notes = _notes(message)
        times, poses, velocities, accelerations = _checked(_rows(message) if rows is None else rows)
        if times[0] != 0 or not (np.diff(times) > 0).all():
            raise PlanError(Code.INVALID_REQUEST, "a plan's times must rise strictly from 0")
        plain = ExecutionRequest(
            nanoseconds(message.header.stamp),
            message.header.frame_id,
            message.joint_names[0],
            Trajectory(times, continuous(poses), velocities, accelerations),
        )
        return read_request(notes, plain)


def to_commanded(feedback: Feedback, base_frame: str, tool_frame: str) -> MultiDOFJointTrajectory:
    """Return the message for `riem_lfd/commanded`: a point for now, and the takeover point."""
    timed = [] if feedback.state is None else [(0.0, feedback.state)]
    if (point := feedback.takeover_point) is not None:
        timed.append(((point.takeover.moment - feedback.stamp) / NANOSECONDS, point.state))
    header = to_header(feedback.stamp, base_frame)
    return _message(header, tool_frame, timed, write_feedback(feedback))


def from_commanded(message: MultiDOFJointTrajectory) -> Feedback:
    """Return the follower's report, or raise `PlanError` where it is malformed."""
    with _reading_notes():
        notes, stamp = _notes(message), nanoseconds(message.header.stamp)
        moments = [stamp + nanoseconds(point.time_from_start) for point in message.points]
        states = map(MotionState, *_checked(_rows(message))[1:])
        return read_feedback(notes, stamp, list(zip(moments, states, strict=True)))


@contextmanager
def _reading_notes() -> Iterator[None]:
    try:
        yield
    except (
        KeyError,
        TypeError,
        ValueError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise PlanError(Code.INVALID_REQUEST, f"the notes are malformed: {error}") from error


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
    return {**json.loads(names[1].removeprefix(NOTES_PREFIX))}


def _rows(message: MultiDOFJointTrajectory) -> Array:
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
    return rows


def _checked(rows: Array) -> tuple[Array, Array, Array, Array]:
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
