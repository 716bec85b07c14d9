"""The arrays that the kernels read and write."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riem_lfd_ros.geometry.poses import Array

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]

FAR_DEVIATION = 0.5  # metres: the decoder's deviation far from the demonstrations
HIDDEN_LAYERS = 3
POSE_FEATURES = 13
# A waypoint table has one row a waypoint, with these first columns.
TIME, POSE, VELOCITY, ACCELERATION, TABLE_WIDTH = 0, 1, 8, 14, 20
# A path has one row a point: its pose, the seconds per metre shown there, and the metres over which
# it may be smoothed.
PACE, DETAIL, PATH_WIDTH = 7, 8, 9

LEAST_WIDTH = 0.001  # metres of pose distance in every half-width
RECORDED_DEPTH = 0.85  # the greatest share of its cell at which a recording lies
COARSEST_SMOOTHING = 0.008
CHORD_OVERLAP = 2.0  # a cell reaches at most this many of its widest half-widths past its chord
SEGMENT_GAP = 1000.0  # what ARC adds between two segments

# The corridor's table has one row a cell. Lengths are pose distances, and a gain is 1 / length.
NODE, CENTRE = 0, 7  # the node's own pose, and the consensus
LINEAR_AXES, ANGULAR_AXES = 14, 23  # 3 × 3 and 3 × 4: from pose coordinates to lengths
GAINS, CHORD = 35, 42  # on those six axes, then 0: of the half-widths; the chord in half-widths
CHORD_GAIN, FIRST_SHARE, LAST_SHARE = 49, 50, 51  # 1 / ‖chord‖², and the part that the cell sweeps
RADIUS_GAIN, ANGLE_GAIN, STRETCH = (
    52,
    53,
    54,
)  # of the ball, and the share of a chord that it sweeps
NARROWEST_GAIN, FLOOR, ARC, SLOWNESS, SMOOTHING, WIDEST = range(55, 61)
WIDTHS, LEAST, CELL_WIDTH = 61, 68, 69  # the half-widths as shown, and the least that are allowed

ZONE_OBSTACLE, ZONE_CENTRE, ZONE_RADIUS, ZONE_SLACKS = 0, 1, 4, 5  # the columns of `Solids.zones`


class Limits(NamedTuple):
    """The planning settings, in SI units."""

    speed: float
    acceleration: float
    angular_speed: float
    angular_acceleration: float
    pace: float
    radius: float
    angle: float
    least_radius: float
    floor_margin: float
    reach: float


class Solids(NamedTuple):
    """The obstacles, and the spheres of the tool that must clear them.

    While the tool is within a zone's ball, each sphere may come nearer to one obstacle by a slack.
    """

    rows: Array  # (K, 16), as `geometry.solids` lays them out
    spheres: Array  # (S, 4): x y z in the tool's frame, and the radius with the margin
    zones: Array  # (Z, 5 + S)
    lever: float  # metres from the tool's origin to the furthest centre of a sphere
    tree: Array  # (M, 18): `Obstacles.tree`


class Corridor(NamedTuple):
    """Where plans may go: a cell for each node of the roadmap."""

    cells: Array  # (N, CELL_WIDTH)
    columns: Floats  # (7, N): the nodes' poses, laid out for vector instructions
    radius: float
    angle: float
    stretch: float  # metres: the most that a cell's ball is swept


class Edges(NamedTuple):
    """The roadmap's open edges; those of node i are `first[i]` up to `first[i + 1]`."""

    first: Indices
    target: Indices
    cost: Array
    distance: Array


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
