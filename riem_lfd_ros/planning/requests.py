"""Check what a caller asks for, once, and turn it into poses."""

import math
from collections.abc import Iterable, Iterator, Sequence, Sized
from itertools import islice
from numbers import Real
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import (
    UNIT_TOLERANCE,
    Array,
    angle_between,
    format_pose,
    pose_distance,
)
from riem_lfd_ros.planning.clearance import Clearance
from riem_lfd_ros.planning.kernels.geometry import Pose
from riem_lfd_ros.planning.kernels.solids import push_out
from riem_lfd_ros.skill.arrays import Limits
from riem_lfd_ros.skill.model import Model

# A pose, a bare position, or the name of a key pose.
Place = ArrayLike | str

MAX_VIA_POSES, MAX_BATCH = 256, 200_000
FURTHEST = 1e6
SAME_POSITION = 0.01  # orientations shown this much further off than the nearest count as there
MOVED_GOAL_TARGETS, MOVED_GOAL_STEPS, MOVED_GOAL_ROOM = 24, 12, 0.002
MOVED_GOAL_PUSHES = 4  # each clears one sphere of the tool


def key_index(model: Model, name: object) -> int:
    """Return which key pose has a name."""
    names = [key.name for key in model.task.stages]
    if not (isinstance(name, str) and name in names):
        raise PlanError(
            Code.INVALID_REQUEST,
            f"no key pose is named {name!r:.60}; choose from: {', '.join(names) or 'none'}",
        )
    return names.index(name)


def checked_via(via: Iterable[Place], tolerance: float) -> list[Place]:
    """Return the via poses as a list, once they and the goal's tolerance have passed."""
    if not isinstance(via, Iterable) or isinstance(via, str):
        raise PlanError(Code.INVALID_REQUEST, f"via must be a list of poses, got {via!r:.60}")
    via = list(islice(via, MAX_VIA_POSES + 1))
    if len(via) > MAX_VIA_POSES:
        raise PlanError(Code.INVALID_REQUEST, f"more than the limit of {MAX_VIA_POSES} via poses")
    if not (isinstance(tolerance, float | Real) and 0 <= tolerance < math.inf):
        raise PlanError(
            Code.INVALID_REQUEST, f"the tolerance must be 0 or more metres, got {tolerance!r:.60}"
        )
    return via


def full_pose(pose: ArrayLike, role: str) -> list[float]:
    """Return a checked pose with a unit quaternion, where a name or a position will not do."""
    return _checked(pose, role, "x y z qx qy qz qw", (7,))


def _numbers(model: Model, place: Place, role: str) -> list[float]:
    """Return a checked position, or a pose with a unit quaternion."""
    if isinstance(place, str):
        place = model.task.stages[key_index(model, place)].pose
    return _checked(place, role, "x y z qx qy qz qw, or x y z", (7, 3))


def _checked(place: ArrayLike, role: str, form: str, sizes: tuple[int, ...]) -> list[float]:
    try:
        array = np.asarray(place, dtype=float)
    except (TypeError, ValueError, OverflowError):
        array = np.empty(0)
    if array.ndim != 1 or array.size not in sizes:
        counted = f"{array.size} numbers" if array.ndim == 1 else f"an array of shape {array.shape}"
        given = counted if array.size > 1 else f"{place!r:.80}"
        raise PlanError(Code.INVALID_REQUEST, f"the {role} must be {form}, got {given}")
    numbers = array.tolist()
    if not math.hypot(*numbers) < FURTHEST:
        raise PlanError(
            Code.INVALID_REQUEST,
            f"the {role} must be finite and within {FURTHEST:g} m, got {numbers}",
        )
    if len(numbers) == 3:
        return numbers
    x, y, z, a, b, c, d = numbers
    norm = math.hypot(a, b, c, d)
    if abs(norm - 1) > UNIT_TOLERANCE:
        raise PlanError(
            Code.INVALID_REQUEST,
            f"the {role}'s quaternion {format_pose(numbers[3:])} has length {norm:.3f}, not 1",
        )
    return [x, y, z, a / norm, b / norm, c / norm, d / norm]


def _oriented(model: Model, numbers: list[float], like: list[float]) -> list[float]:
    """Give a bare position the orientation shown there that is nearest to that of `like`."""
    if len(numbers) == 7:
        return numbers
    poses = model.roadmap.poses
    apart = np.linalg.norm(poses[:, :3] - numbers, axis=1)
    if len(like) == 7:
        turns = angle_between(poses[:, 3:], np.array(like[3:]))
        apart = np.where(apart <= apart.min() + SAME_POSITION, turns, np.inf)
    return numbers + poses[apart.argmin(), 3:].tolist()


def resolve(model: Model, places: list[Place], roles: list[str]) -> list[Pose]:
    """Return the poses of places in order. A bare position is oriented like the place before."""
    poses = [_numbers(model, place, role) for place, role in zip(places, roles, strict=True)]
    poses[0] = _oriented(model, poses[0], poses[min(1, len(poses) - 1)])
    for k in range(1, len(poses)):
        poses[k] = _oriented(model, poses[k], poses[k - 1])
    return [cast(Pose, tuple(pose)) for pose in poses]


def _rows(places: object) -> list[Place]:
    """Return places that a number indexes; a data frame's numbers would pick its columns."""
    rows = np.asarray(places) if hasattr(places, "__array__") else places
    if isinstance(rows, str) or not isinstance(rows, Sequence | np.ndarray):
        raise PlanError(
            Code.INVALID_REQUEST,
            f"starts and goals must be lists of poses, got {type(places).__name__}",
        )
    return cast(list[Place], rows)


def resolve_pairs(
    model: Model, starts: ArrayLike, goals: ArrayLike
) -> tuple[Array, Array, dict[int, PlanError]]:
    """Return (N, 7) starts and goals, without the malformed pairs, and the refusal of each such."""
    if not (isinstance(starts, Sized) and isinstance(goals, Sized) and len(starts) == len(goals)):
        raise PlanError(Code.INVALID_REQUEST, "starts and goals must be two lists of one length")
    if len(starts) > MAX_BATCH:
        raise PlanError(
            Code.INVALID_REQUEST, f"more than the limit of {MAX_BATCH} pairs in a batch"
        )
    firsts, lasts = _rows(starts), _rows(goals)
    pairs, refusals = np.zeros((2, len(firsts), 7)), {}
    if all(
        isinstance(a, np.ndarray) and a.shape[1:] == (7,) and a.dtype == float
        for a in (firsts, lasts)
    ):
        pairs[:] = np.array([firsts, lasts])
    with np.errstate(all="ignore"):
        # Round exactly as a single request does: a repair can magnify the last bit.
        norms = np.array([list(map(math.hypot, *ends[:, 3:].T.tolist())) for ends in pairs])
        sound = (np.abs(norms - 1) <= UNIT_TOLERANCE) & (np.linalg.norm(pairs, axis=2) < FURTHEST)
        pairs[..., 3:] /= norms[..., None]
    for k in np.flatnonzero(~sound.all(0)).tolist():
        try:
            pairs[:, k] = resolve(model, [firsts[k], lasts[k]], ["start", "goal"])
        except PlanError as refusal:
            refusals[k] = refusal.with_traceback(None)
    pairs = np.ascontiguousarray(np.delete(pairs, list(refusals), axis=1))
    return pairs[0], pairs[1], refusals


def moved_goals(
    model: Model, limits: Limits, goal: Pose, clearance: Clearance, tolerance: float
) -> Iterator[Pose]:
    """Yield the goal moved by up to `tolerance`, least first: to the shown poses, off obstacles."""
    poses, here = model.roadmap.poses, np.array(goal)
    apart = pose_distance(poses, here)
    near = np.argsort(apart)[: max(1, int((apart <= tolerance + limits.reach).sum()))]
    targets = near[np.unique(np.linspace(0, len(near) - 1, MOVED_GOAL_TARGETS).astype(int))]
    moves = []
    for offset in poses[targets, :3] - here[:3]:
        span = np.linalg.norm(offset) + 1e-12
        for metres in np.linspace(0, min(tolerance, span), MOVED_GOAL_STEPS + 1):
            moved = cast(Pose, (*(here[:3] + offset * metres / span).tolist(), *goal[3:]))
            for _ in range(MOVED_GOAL_PUSHES):
                moved = push_out(clearance.solids, moved, MOVED_GOAL_ROOM)
            moves.append(moved)
    for moved in sorted(set(moves), key=lambda moved: math.dist(moved, goal)):
        if 0 < math.dist(moved, goal) <= tolerance + 1e-12:
            yield moved
