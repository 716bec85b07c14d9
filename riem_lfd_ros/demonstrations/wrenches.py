"""A force sensor's readings, put beside a recording's poses."""

from typing import Any

import numpy as np

from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.transforms import rotate

WRENCH_COLUMNS = ("fx", "fy", "fz", "tx", "ty", "tz")
WRENCH_SIGNS = {"tool": 1.0, "environment": -1.0}  # by what a sensor's wrench acts on
FRANKA_TOPICS = ("external_wrench_in_stiffness_frame", "external_wrench_in_base_frame", "/F_ext")
READING_HOLDS_SECONDS = 0.1


def acts_on(topic: str) -> str:
    """Return what a topic's wrench acts on, unless the user says: Franka's drivers differ."""
    return "environment" if topic.endswith(FRANKA_TOPICS) else "tool"


def message_wrench(message: Any) -> tuple[float, ...]:
    """Return fx fy fz tx ty tz of a `WrenchStamped`, whether from rclpy or from a bag."""
    force, torque = message.wrench.force, message.wrench.torque
    return force.x, force.y, force.z, torque.x, torque.y, torque.z


def about_tool(sensor_in_tool: Array, wrenches: Array) -> Array:
    """Return wrenches (..., 6) of a sensor's frame in the tool's axes, about the tool point."""
    forces = rotate(sensor_in_tool[..., 3:], wrenches[..., :3])
    torques = rotate(sensor_in_tool[..., 3:], wrenches[..., 3:])
    return np.concatenate([forces, torques + np.cross(sensor_in_tool[..., :3], forces)], axis=-1)


def in_base_axes(tool_poses: Array, wrenches: Array) -> Array:
    """Return wrenches (..., 6) of the tool's frame in the base's axes, about the same point."""
    parts = wrenches[..., :3], wrenches[..., 3:]
    return np.concatenate([rotate(tool_poses[..., 3:], part) for part in parts], axis=-1)


def nearest_readings(at: Array, times: Array, wrenches: Array) -> Array:
    """Return the reading nearest to each of the seconds `at`; NaN where the sensor was silent."""
    found = np.full((len(at), 6), np.nan)
    if len(times):
        order = np.argsort(times, kind="stable")
        places = np.interp(np.nan_to_num(at), times[order], np.arange(len(times)))
        nearest = order[np.rint(places).astype(int)]
        heard = np.abs(times[nearest] - at) <= READING_HOLDS_SECONDS
        found[heard] = wrenches[nearest[heard]]
    return found
