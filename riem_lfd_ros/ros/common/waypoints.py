"""The points of a serialised `MultiDOFJointTrajectory` as one array.

rclpy takes 0.2 ms to build, write and read each point, which for a pick and place is most of the
time that a replan has. So rclpy handles only the head. The points are little-endian CDR, in which
each number is aligned to its size, counted from the end of a 4-byte prefix.

A row is the seconds from the start, then the first joint's pose, velocity and acceleration.
"""

import struct

import numpy as np
from rclpy.serialization import deserialize_message, serialize_message
from trajectory_msgs.msg import MultiDOFJointTrajectory

from riem_lfd_ros.execution.protocol import NANOSECONDS
from riem_lfd_ros.geometry.poses import Array

LITTLE_ENDIAN_CDR = b"\x00\x01"
PREFIX, STAMP, COUNT = 4, 8, 4  # bytes
COLUMNS = {"transforms": slice(1, 8), "velocities": slice(8, 14), "accelerations": slice(14, 20)}


def pack(head: MultiDOFJointTrajectory, rows: Array) -> bytes:
    """Serialise a message that has no points yet, with (N, 20) rows. Other joints stand still."""
    data, joints = serialize_message(head), len(head.joint_names)
    points = np.zeros(len(rows), _point(joints))
    points["transforms"][..., 6] = 1.0
    for name, columns in COLUMNS.items():
        points[f"{name}_count"], points[name][:, 0] = joints, rows[:, columns]
    stamps = np.rint(rows[:, 0] * NANOSECONDS).astype(np.int64)
    points["sec"], points["nanosec"] = np.divmod(stamps, NANOSECONDS)
    # Only the first point's padding depends on what comes before it.
    data = data[: _end_of_names(data)] + struct.pack("<II", len(rows), joints)
    return data + bytes((PREFIX - len(data)) % 8) + points.tobytes()[8:]


def unpack(data: bytes) -> tuple[MultiDOFJointTrajectory, Array | None]:
    """Return a message without its points, and (N, 20) rows. Or, with uneven points, all of it."""
    try:
        end = _end_of_names(data)
        head = deserialize_message(data[:end] + bytes(COUNT), MultiDOFJointTrajectory)
        (count,), joints = struct.unpack_from("<I", data, end), len(head.joint_names)
        first = end + 2 * COUNT
        body = data[first - COUNT : first] + bytes(4) + data[first + (PREFIX - first) % 8 :]
        points = np.frombuffer(body, _point(joints), count)
        if joints and all((points[f"{name}_count"] == joints).all() for name in COLUMNS):
            times = (points["sec"].astype(np.int64) * NANOSECONDS + points["nanosec"]) / NANOSECONDS
            return head, np.column_stack([times, *(points[name][:, 0] for name in COLUMNS)])
    except (ValueError, struct.error):
        pass
    return deserialize_message(data, MultiDOFJointTrajectory), None


def _point(joints: int) -> np.dtype:
    fields: list[tuple] = []
    for name, columns in COLUMNS.items():
        fields += [(f"{name}_count", "<u4"), (name, "<f8", (joints, columns.stop - columns.start))]
    return np.dtype([*fields, ("sec", "<i4"), ("nanosec", "<u4")], align=True)


def _end_of_names(data: bytes) -> int:
    """Return where the count of the points stands: after the stamp, the frame and the names."""
    if not data.startswith(LITTLE_ENDIAN_CDR):
        raise ValueError("the message is not little-endian CDR")

    def after_text(offset: int) -> int:
        end = offset + COUNT + struct.unpack_from("<I", data, offset)[0]
        return int(end + -end % COUNT)

    offset = after_text(PREFIX + STAMP)
    (names,), offset = struct.unpack_from("<I", data, offset), offset + COUNT
    for _ in range(names):
        offset = after_text(offset)
    return offset
