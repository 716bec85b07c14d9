"""A tool and its load as a few spheres: rows of `x y z radius`, in metres in the tool's frame."""

import re
from collections.abc import Iterable
from typing import Literal

import numpy as np

from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.transforms import rotate

ToolShape = Literal["auto", "ball", "franka_hand"] | tuple[tuple[float, ...], ...]

USUAL_TOOL_RADIUS = 0.02
FRANKA_FRAME = re.compile(r"(panda|fr3\w*|fer|fp3)_(?P<link>hand|hand_tcp|EE)$")
FRANKA_TOOL_POINT, FRANKA_OPEN = 0.1034, 0.08
# In the frame between the fingertips. No part of the hand or the flange is over 2 mm outside them.
PALM = [*([0, y, -0.08, 0.05] for y in (-0.072, -0.024, 0.024, 0.072)), [0, 0, -0.13, 0.054]]
FINGER = np.array([[0, 0.007, -0.003, 0.016], [0, 0.013, -0.03, 0.021]])  # from its inner face
ANY_WIDTH = (0.03, FRANKA_OPEN)  # fingers at these two widths hold those at any other
USUAL_GRASP = 0.04  # metres between the fingers, where the recordings do not tell
# A sphere stands out from the hand by at most this share of its radius, and these metres.
LOOSE_SHARE, LOOSEST = 0.6, 0.018
SIZE_ERROR = 0.005  # metres by which an obstacle or a load may differ from what is known of it


def tool_point(tool_frame: str) -> Array:
    """Return (3,) where the fingers meet, in the tool's frame."""
    franka = FRANKA_FRAME.search(tool_frame)
    return np.array([0, 0, FRANKA_TOOL_POINT if franka and franka["link"] == "hand" else 0.0])


def tool_spheres(
    shape: ToolShape, radius: float, tool_frame: str, widths: Iterable[float] = ANY_WIDTH
) -> Array:
    """Return the (S, 4) spheres of an empty tool.

    Args:
        shape: The setting `tool_shape`.
        radius: The setting `tool_radius`. The Franka hand has that ball between its fingers.
        tool_frame: The name of the frame, which tells whether it is a Franka hand's.
        widths: The metres between the fingers; it gets a pair for each.
    """
    if not isinstance(shape, str):
        return np.array(shape)
    is_franka = FRANKA_FRAME.search(tool_frame) and radius == USUAL_TOOL_RADIUS
    if shape == "ball" or (shape == "auto" and not is_franka):
        return np.array([[0, 0, 0, radius]])
    left = [FINGER + np.eye(4)[1] * min(width, FRANKA_OPEN) / 2 for width in widths]
    spheres = np.vstack([[0, 0, 0, radius], *PALM, *left, *(f * [1, -1, 1, 1] for f in left)])
    return spheres + np.r_[tool_point(tool_frame), 0]


def load_radius(width: float) -> float:
    """Return the radius that holds a cube of a grasp's width; 0 stands for an unknown width."""
    return float(np.sqrt(3) / 2 * (width or USUAL_GRASP))


def is_the_load(half_size: Array, apart: float, width: float, radius: float) -> bool:
    """Return whether an obstacle is what lies between the fingers.

    Args:
        half_size: The obstacle's (3,).
        apart: Its signed distance from where the fingers meet.
        width: The grasp's; 0 if that is unknown.
        radius: The load's.
    """
    fits = half_size.min() <= (width or USUAL_GRASP) / 2 + SIZE_ERROR
    return bool(apart < SIZE_ERROR and fits and half_size.max() <= 2 * radius)


def core_radii(spheres: Array, tool_frame: str) -> Array:
    """Return (S,) how much of each sphere is solid; none of one that spans the fingers' gap."""
    radii = spheres[:, 3]
    spans_gap = np.linalg.norm(spheres[:, :3] - tool_point(tool_frame), axis=1) <= radii
    return np.where(spans_gap, 0.0, radii - np.minimum(LOOSE_SHARE * radii, LOOSEST))


def sphere_centres(poses: Array, spheres: Array) -> Array:
    """Return (N, S, 3) where the spheres lie, with the tool at each of (N, 7) poses."""
    return poses[:, None, :3] + rotate(poses[:, None, 3:], spheres[:, :3])
