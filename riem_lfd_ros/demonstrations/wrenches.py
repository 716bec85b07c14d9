"""A force sensor's readings, put beside a recording's poses."""

from typing import Any

import numpy as np

from riem_lfd_ros.geometry.poses import Array, conjugate
from riem_lfd_ros.geometry.transforms import rotate

WRENCH_COLUMNS = ("fx", "fy", "fz", "tx", "ty", "tz")
WRENCH_SIGNS = {"tool": 1.0, "environment": -1.0}  # by what a sensor's wrench acts on
FRANKA_TOPICS = ("external_wrench_in_stiffness_frame", "external_wrench_in_base_frame", "/F_ext")
READING_HOLDS_SECONDS = 0.1
FIRST_READINGS, FITS = 5, 4
LEAST_NOISE = 0.5  # newtons within which a reading counts as free motion, however quiet the sensor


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


def contact_forces(poses: Array, wrenches: Array) -> Array:
    """Return (N, 3) a recording's forces without the sensor's offset; NaN where it said nothing.

    The offset is a bias that turns with the tool, and a weight that does not. It is fitted to the
    free motion: the first readings, and all that the fit so far explains.
    """
    heard = np.flatnonzero(np.isfinite(wrenches[:, 0]) & wrenches.any(1))
    found = np.full((len(poses), 3), np.nan)
    if not len(heard):
        return found
    forces, terms = wrenches[heard, :3], np.zeros((len(heard), 3, 4))
    terms[..., :3] = rotate(conjugate(poses[heard, None, 3:]), np.eye(3))
    terms[:, 2, 3] = 1
    noise = np.median(np.linalg.norm(np.diff(forces, axis=0, prepend=forces[:1]), axis=1))
    free = np.arange(len(heard)) < FIRST_READINGS
    for _ in range(FITS):
        fit = np.linalg.lstsq(terms[free].reshape(-1, 4), forces[free].ravel(), rcond=0.01)[0]
        found[heard] = forces - terms @ fit
        free |= np.linalg.norm(found[heard], axis=1) <= max(LEAST_NOISE, 3 * noise)
    return found
