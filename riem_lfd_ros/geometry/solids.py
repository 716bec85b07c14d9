"""Obstacles, in the skill's base frame and in metres."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike, NDArray

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import UNIT_TOLERANCE, Array, conjugate, multiply

MAX_OBSTACLES = 20_000
FURTHEST = 1e6  # metres
UPRIGHT = (0.0, 0.0, 0.0, 1.0)
SPHERE, BOX, CYLINDER = range(3)
# The columns of an obstacle's row, which is what the kernels read.
KIND, CENTRE, HALF_SIZE, AXES, ROW_LENGTH = 0, 1, 4, 7, 16
OBSTACLE, AFTER = ROW_LENGTH, ROW_LENGTH + 1  # the further columns of a row of the tree
BRANCHES = 8  # rows in a group of the tree
NEAR = 0.02  # metres beyond which `Obstacles.nearest` may give too low a gap


def _numbers(value: ArrayLike, shape: tuple[int, ...], what: str) -> Array:
    try:
        numbers = np.array(value, dtype=float)
    except (TypeError, ValueError):
        numbers = np.array(np.nan)
    if numbers.shape != shape or not (np.abs(numbers) < FURTHEST).all():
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

    def copies_at(self, centres: Array) -> list[Obstacle]:
        """Return this solid at each of (N, 3) centres, far sooner than by making each anew."""
        rows = np.tile(self.row, (len(centres), 1))
        rows[:, CENTRE:HALF_SIZE] = centres
        for centre in centres[~(np.abs(centres) < FURTHEST).all(axis=1)]:
            _numbers(centre, (3,), f"the centre of {self.name}")
        copies = [object.__new__(type(self)) for _ in rows]
        for copy, row in zip(copies, rows, strict=True):
            vars(copy).update(vars(self), centre=row[CENTRE:HALF_SIZE], row=row)
        return copies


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


class Obstacles(tuple[Obstacle, ...]):
    """Obstacles that keep their tables, so that many checks of one scene build them once."""

    @classmethod
    def of(cls, obstacles: Iterable[Obstacle]) -> Obstacles:
        """Return the very same obstacles if they are of this class already."""
        return obstacles if isinstance(obstacles, cls) else cls(obstacles)

    @cached_property
    def rows(self) -> Array:
        """The (K, 16) table of the obstacles, in their order."""
        return np.array([obstacle.row for obstacle in self]).reshape(-1, ROW_LENGTH)

    @cached_property
    def tree(self) -> Array:
        """A bounding volume hierarchy: the obstacles' rows, and a box around each group of them.

        A group's members follow its box, and the column `AFTER` gives the row after the last. So
        a search that finds a box too far away goes on there. `OBSTACLE` is an index into `rows`;
        a box has that of one obstacle within it.
        """
        if len(self) <= BRANCHES:
            table = np.empty((len(self), AFTER + 1))
            table[:, :ROW_LENGTH], table[:, OBSTACLE] = self.rows, range(len(self))
            table[:, AFTER] = table[:, OBSTACLE] + 1
            return table
        order = _kd_order(self.rows[:, CENTRE:HALF_SIZE])
        rows, size = self.rows[order], 1
        axes = np.abs(rows[:, AXES:].reshape(-1, 3, 3))
        reach = np.einsum("ki,kij->kj", rows[:, HALF_SIZE:AXES], axes)
        low, high = rows[:, CENTRE:HALF_SIZE] - reach, rows[:, CENTRE:HALF_SIZE] + reach
        levels = [np.c_[rows, np.arange(len(rows)), np.ones(len(rows))]]
        while (size := size * BRANCHES) < len(rows):
            firsts = np.arange(0, len(rows), size)
            least, most = np.minimum.reduceat(low, firsts), np.maximum.reduceat(high, firsts)
            boxes = np.tile(np.r_[BOX, np.zeros(6), np.eye(3).ravel(), 0, size], (len(firsts), 1))
            boxes[:, CENTRE:AXES] = np.c_[most + least, most - least] / 2
            boxes[:, OBSTACLE] = firsts
            levels.insert(0, boxes)
        # So far, the last two columns give each row's first place in `order`, and how many it has.
        table = np.concatenate(levels)
        table = table[np.argsort(table[:, OBSTACLE], kind="stable")]
        firsts = table[:, OBSTACLE].astype(int)
        table[:, AFTER] = np.searchsorted(firsts, firsts + table[:, AFTER])
        table[:, OBSTACLE] = order[firsts]
        return table

    def nearest(self, gaps: Callable[[Array], Array]) -> tuple[float, int, Obstacle]:
        """Return a body's least gap, the part of it that has that, and the obstacle.

        `gaps` maps (K, 16) rows to the (P, K) gaps of the body's P parts.
        """
        queue: list[tuple[float, int, float, int, int]] = []
        tree, row, end = self.tree, 0, len(self.tree)
        while True:
            members = []
            while row < end:
                members.append(row)
                row = int(tree[row, AFTER])
            found = gaps(tree[members, :ROW_LENGTH])
            for row, gap, part in zip(members, found.min(0).tolist(), found.argmin(0), strict=True):
                # Among equal gaps, as over a flat table, the smallest group comes first.
                heapq.heappush(queue, (round(gap, 5), int(tree[row, AFTER]) - row, gap, part, row))
            _, size, gap, part, row = heapq.heappop(queue)
            if size == 1 or gap > NEAR:
                return gap, int(part), self[int(tree[row, OBSTACLE])]
            row, end = row + 1, row + size


_NONE = Obstacles()


def _kd_order(points: Array) -> NDArray[np.intp]:
    """Return an order of (N, 3) points in which each block of 8, 16, 32 ... lies close together."""
    order, size = np.arange(len(points)), 2 ** len(points).bit_length()
    while size > BRANCHES:
        placed, firsts = points[order], np.arange(0, len(points), size)
        extents = np.maximum.reduceat(placed, firsts) - np.minimum.reduceat(placed, firsts)
        block = np.arange(len(points)) // size
        along_widest = np.choose(extents.argmax(axis=1)[block], placed.T)
        order, size = order[np.lexsort((along_widest, block))], size // 2
    return order


def checked_obstacles(given: Iterable[Obstacle]) -> Obstacles:
    """Return a caller's obstacles, or raise `PlanError` for too many or for anything else."""
    if isinstance(given, Obstacles):
        return given
    if isinstance(given, tuple) and not given:
        return _NONE
    if not isinstance(given, Iterable):
        raise PlanError(
            Code.INVALID_REQUEST, f"obstacles must be a list, got {type(given).__name__}"
        )
    obstacles = Obstacles(islice(given, MAX_OBSTACLES + 1))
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
    return Obstacles.of(obstacles).rows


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
