"""Obstacles, in the skill's base frame and in metres."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import UNIT_TOLERANCE, Array, conjugate, multiply

MAX_OBSTACLES = 1000
UPRIGHT = (0.0, 0.0, 0.0, 1.0)
SPHERE, BOX, CYLINDER = range(3)
# The columns of an obstacle's row, which is what the kernels read.
KIND, CENTRE, HALF_SIZE, AXES, ROW_LENGTH = 0, 1, 4, 7, 16


def _numbers(value: ArrayLike, shape: tuple[int, ...], what: str) -> Array:
    try:
        numbers = np.array(value, dtype=float)
    except (TypeError, ValueError):
        numbers = np.array(np.nan)
    if numbers.shape != shape or not (np.abs(numbers) < 1e6).all():
        wanted = f"{shape[0]} finite numbers" if shape else "a finite number"
        raise PlanError(Code.INVALID_REQUEST, f"{what} must be {wanted}, got {value!r}")
    return numbers


@dataclass(frozen=True, eq=False, init=False)
class Obstacle:
    """A solid that the tool must clear. Make one with `Sphere`, `Box` or `Cylinder`.

    Attributes:
        centre: (3,) metres.
        half_size: (3,) half its extent along each of its own axes.
        orientation: (4,) `qx qy qz qw`.
        name: What a refusal calls it.
        row: Its kind, centre, half size and axes, for the kernels.
    """

    centre: Array
    half_size: Array
    orientation: Array
    name: str
    row: Array

    def __init__(
        self, kind: int, centre: ArrayLike, half_size: Array, orientation: ArrayLike, name: str
    ) -> None:
        label = name or type(self).__name__.lower()
        centre = _numbers(centre, (3,), f"the centre of {label}")
        turn = _numbers(orientation, (4,), f"the orientation of {label}")
        if not (half_size > 0).all():
            raise PlanError(Code.INVALID_REQUEST, f"the size of {label} must be above 0")
        if abs(np.linalg.norm(turn) - 1) > UNIT_TOLERANCE:
            raise PlanError(
                Code.INVALID_REQUEST,
                f"the orientation of {label} must be a unit quaternion, got {turn}",
            )
        turn /= np.linalg.norm(turn)
        axes = multiply(multiply(turn, np.eye(3, 4)), conjugate(turn))[:, :3]
        vars(self).update(
            centre=centre,
            half_size=half_size,
            orientation=turn,
            name=name or f"the {label} at {', '.join(f'{x:.3f}' for x in centre)}",
            row=np.r_[kind, centre, half_size, axes.ravel()],
        )


class Sphere(Obstacle):
    """A ball of `radius` metres around the (3,) `centre`, in the base frame.

    A refusal repeats its `name`. A size or a place that is not valid raises `PlanError`.
    """

    def __init__(self, centre: ArrayLike, radius: float, *, name: str = "") -> None:
        half_size = np.full(3, _numbers(radius, (), "a sphere's radius"))
        super().__init__(SPHERE, centre, half_size, UPRIGHT, name)


class Box(Obstacle):
    """A box, whose (3,) `size` holds its full edge lengths in metres.

    `orientation` is `qx qy qz qw`. `centre`, `name` and the errors are as for `Sphere`.
    """

    def __init__(
        self,
        centre: ArrayLike,
        size: ArrayLike,
        orientation: ArrayLike = UPRIGHT,
        *,
        name: str = "",
    ) -> None:
        super().__init__(BOX, centre, _numbers(size, (3,), "a box's size") / 2, orientation, name)


class Cylinder(Obstacle):
    """A cylinder of `radius` and `height` metres along its own z axis; `centre` is halfway up.

    `orientation`, `name` and the errors are as for `Box`.
    """

    def __init__(
        self,
        centre: ArrayLike,
        radius: float,
        height: float,
        orientation: ArrayLike = UPRIGHT,
        *,
        name: str = "",
    ) -> None:
        half_size = _numbers([radius, radius, height], (3,), "a cylinder's radius and height")
        super().__init__(CYLINDER, centre, half_size * [1, 1, 0.5], orientation, name)


def checked_obstacles(given: Iterable[Obstacle]) -> tuple[Obstacle, ...]:
    """Return a caller's obstacles, or raise `PlanError` for too many or for anything else."""
    if isinstance(given, tuple) and not given:
        return ()
    if not isinstance(given, Iterable):
        raise PlanError(
            Code.INVALID_REQUEST, f"obstacles must be a list, got {type(given).__name__}"
        )
    obstacles = tuple(islice(given, MAX_OBSTACLES + 1))
    if len(obstacles) > MAX_OBSTACLES:
        raise PlanError(Code.INVALID_REQUEST, f"more than the limit of {MAX_OBSTACLES} obstacles")
    for obstacle in obstacles:
        if not isinstance(obstacle, Obstacle):
            raise PlanError(
                Code.INVALID_REQUEST,
                f"an obstacle must be a Sphere, Box or Cylinder, got {obstacle!r}",
            )
    return obstacles


def obstacle_rows(obstacles: Iterable[Obstacle]) -> Array:
    """Return the (K, 16) table that the kernels read."""
    return np.array([obstacle.row for obstacle in obstacles]).reshape(-1, ROW_LENGTH)


def distances(points: Array, rows: Array) -> Array:
    """Return the (P, K) signed distances from (P, 3) points to the obstacles' rows."""
    half, kind = rows[:, HALF_SIZE:AXES], rows[:, KIND]
    offsets = points[:, None] - rows[:, CENTRE:HALF_SIZE]
    local = np.abs(np.einsum("kij,pkj->pki", rows[:, AXES:].reshape(-1, 3, 3), offsets))
    beyond = local - half
    round_sides = kind != BOX
    beyond[:, round_sides, 0] = (np.hypot(local[..., 0], local[..., 1]) - half[:, 0])[
        :, round_sides
    ]
    beyond[:, round_sides, 1] = -np.inf
    flat = np.linalg.norm(np.maximum(beyond, 0), axis=2) + np.minimum(beyond.max(axis=2), 0)
    return np.where(kind == SPHERE, np.linalg.norm(local, axis=2) - half[:, 0], flat)
