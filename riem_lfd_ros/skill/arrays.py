"""The arrays that the kernels read and write."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riem_lfd_ros.geometry.poses import Array

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]

HIDDEN_LAYERS = 3
POSE_FEATURES = 13
# A waypoint table has one row a waypoint, with these first columns.
TIME, POSE, VELOCITY, ACCELERATION, TABLE_WIDTH = 0, 1, 8, 14, 20
# An allowance has the corridor's radius, its angle and its floor's height.
RADIUS, ANGLE, FLOOR = range(3)


class Limits(NamedTuple):
    """The planning settings, in SI units."""

    speed: float
    acceleration: float
    angular_speed: float
    angular_acceleration: float
    pace: float
    radius: float
    angle: float
    floor: float
    reach: float
    clearance: float


class Shown(NamedTuple):
    """The demonstrated poses, stroke after stroke."""

    poses: Array  # (N, 7)
    columns: Floats  # (7, N): the same, laid out for vector instructions
    slowness: Array  # (N,) seconds per metre; 0 where there were no times


class Edges(NamedTuple):
    """The roadmap's edges; those of node i are `first[i]` up to `first[i + 1]`."""

    first: Indices
    target: Indices
    cost: Array
    distance: Array
    angle: Array


class Networks(NamedTuple):
    """Three perceptrons, each a flat array of one `(inputs + 1, outputs)` matrix a layer."""

    encoder: Floats
    decoder: Floats
    field: Floats
    width: int
    latent: int
    steps: int
    centre: tuple[float, float, float]
    scale: float  # metres per unit of the networks' positions and latent codes
