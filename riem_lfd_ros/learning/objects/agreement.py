"""How well the recordings agree at one place of the task, in one frame.

The cost is the negative log-likelihood of one recording, in nats: that of a normal spread in
position, tilt and turn once a symmetry is folded away, plus the logarithm of its variants.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from riem_lfd_ros.geometry.poses import Array, angle_between, conjugate, pose_distance
from riem_lfd_ros.geometry.transforms import compose, invert, rotate, typical
from riem_lfd_ros.planning.scene.kernels import products
from riem_lfd_ros.skill.anchors import ANY_TURN, UP, Symmetry

# Nobody repeats a pose more finely than this, so that agreeing better tells nothing.
POSITION_NOISE, TILT_NOISE, TURN_NOISE = 0.002, np.radians(2), np.radians(4)
# What each order of symmetry costs beyond its variants. Rare ones fit by chance too easily.
PRIOR = {1: 0.0, 2: 0.0, 4: 0.0, 3: 0.4, 6: 0.4, ANY_TURN: 0.3}
ROUND_LEAD = 2.5  # nats over all recordings: a thing wrongly taken for round is gripped askew
UNIFORM_TURN = 2 * np.pi / np.sqrt(2 * np.pi * np.e)  # the normal spread with as much entropy
TIE, FREE_TURN_RATIO = 0.02, 1.2
UPRIGHT = np.radians(20)


class Sightings(NamedTuple):
    """One place of the task in each of D recordings, as (D, 7) poses.

    `tools_in_carried` is None where the hand carries nothing. `tools_before` is the tool at the
    place before, where that is known.
    """

    objects: Array
    tools: Array
    tools_in_carried: Array | None
    tools_before: Array | None = None

    @property
    def effectors(self) -> Array:
        """The carried object, or else the tool."""
        if self.tools_in_carried is None:
            return self.tools
        return compose(self.tools, invert(self.tools_in_carried))


class Agreement(NamedTuple):
    """A symmetry, and how the recordings agree with it folded away.

    Attributes:
        object_turns: (D, 7) the rotation of each recording's object that folds it.
        effector_turns: (D, 7) the same for its effector.
        folded: (D, 7) the effector in the object's frame, after both.
        spread: The root mean square metres of those from their mean.
    """

    cost: float
    object_symmetry: Symmetry
    effector_symmetry: Symmetry
    object_turns: Array
    effector_turns: Array
    folded: Array
    spread: float


def turning_axis(poses: Array) -> Array:
    """Return the direction in their own frame about which (D, 7) poses turn: up, if it stays up."""
    ups = rotate(conjugate(poses[:, 3:]), UP)
    axis = ups.mean(0) / (np.linalg.norm(ups.mean(0)) + 1e-12)
    if np.median(ups @ axis) >= np.cos(UPRIGHT):
        return axis
    return np.linalg.svd(Rotation.from_quat(poses[:, 3:]).as_matrix().mean(0))[2][0]


def best_agreement(seen: Sightings, symmetric: bool, turns: int | None = None) -> Agreement:
    """Return the symmetry that explains the recordings best.

    Args:
        seen: The recordings.
        symmetric: Whether the frame is an object's, which may be symmetric.
        turns: The number of variants, where a setting states it.
    """
    fits = [_fit(seen, *pair) for pair in _symmetries(seen, symmetric, turns)]
    # Of symmetries that differ only in whose they are, take the first.
    return next(fit for fit in fits if fit.cost <= min(other.cost for other in fits) + TIE)


def _symmetries(
    seen: Sightings, symmetric: bool, turns: int | None
) -> Iterator[tuple[Symmetry, Symmetry]]:
    own_axis, carries = turning_axis(seen.objects), seen.tools_in_carried is not None
    # A two-finger hand is the same turned by half about the way that it points.
    effector_axis = turning_axis(seen.effectors) if carries else UP
    orders = list(PRIOR) if turns is None else [1, turns]
    for own, effector in product(orders if symmetric else [1], orders):
        if turns is None:
            usual = own == 1 or effector == 1 if carries else effector in (1, 2)
        else:
            usual = (own == 1 or effector == 1) and own * effector == turns
            usual &= effector == 1 or carries or turns == 2 or not symmetric
        if usual:
            yield Symmetry(own_axis, own), Symmetry(effector_axis, effector)


def _fit(seen: Sightings, own: Symmetry, effector: Symmetry) -> Agreement:
    relative = compose(invert(seen.objects), seen.effectors)
    variants = np.stack(
        [products(products(own.rotations, pose[None]), effector.rotations) for pose in relative]
    )
    mean, every = relative[0], np.arange(len(relative))
    for _ in range(2):
        chosen = pose_distance(variants, mean).argmin(1)
        mean = typical(variants[every, chosen])
    folded = variants[every, chosen]

    def deviation(misses: Array) -> float:
        return float(np.abs(misses).mean() * np.sqrt(len(misses) / max(len(misses) - 1, 1)))

    metres = np.linalg.norm(folded[:, :3] - mean[:3], axis=1)
    errors = (Rotation.from_quat(folded[:, 3:]) * Rotation.from_quat(mean[3:]).inv()).as_rotvec()
    turn = errors @ own.axis
    tilt = np.linalg.norm(errors - np.outer(turn, own.axis), axis=1)
    cost = 3 * np.log(np.hypot(deviation(metres) / np.sqrt(3) / POSITION_NOISE, 1))
    cost += 2 * np.log(np.hypot(deviation(tilt) / np.sqrt(2) / TILT_NOISE, 1))
    cost += PRIOR[own.turns] + PRIOR[effector.turns]
    cost += np.log(max(own.turns, 1) * max(effector.turns, 1))
    if own.is_round or effector.is_round:
        cost += ROUND_LEAD / max(len(relative) - 1, 1)
        # A person who need not turn the wrist for a round thing does not.
        turn = _scatter(seen.tools)
        if seen.tools_before is not None:
            turn = min(
                turn, _scatter(compose(invert(seen.tools_before), seen.tools)), key=deviation
            )
        beside = _scatter(compose(invert(seen.objects), seen.tools))
        if effector.is_round and deviation(beside) > FREE_TURN_RATIO * deviation(turn):
            cost += 2 * TIE  # the hand ignored the object's yaw, so prefer to call that round
    cost += np.log(np.hypot(min(deviation(turn), UNIFORM_TURN) / TURN_NOISE, 1))

    own_turn, effector_turn = np.divmod(chosen, len(effector.rotations))
    turns = invert(own.rotations[own_turn]), invert(effector.rotations[effector_turn])
    return Agreement(float(cost), own, effector, *turns, folded, float(np.sqrt(np.mean(metres**2))))


def _scatter(poses: Array) -> Array:
    """Return the angle of each pose from the typical one."""
    return angle_between(poses[:, 3:], typical(poses)[3:])
