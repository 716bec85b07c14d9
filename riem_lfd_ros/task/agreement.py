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
from riem_lfd_ros.skill.frames import ANY_TURN, NO_SYMMETRY, UP, Symmetry

# Nobody repeats a pose more finely than this, so that agreeing better tells nothing.
POSITION_NOISE, TILT_NOISE, TURN_NOISE = 0.002, np.radians(2), np.radians(4)
# What each order of symmetry costs beyond its variants. Rare ones fit by chance too easily.
PRIOR = {1: 0.0, 2: 0.0, 4: 0.0, 3: 0.4, 6: 0.4, ANY_TURN: 0.3}
ROUND_LEAD = 2.5  # nats over all recordings: a thing wrongly taken for round is gripped askew
UNIFORM_TURN = 2 * np.pi / np.sqrt(2 * np.pi * np.e)  # the normal spread with as much entropy
TIE, FREE_TURN_RATIO = 0.02, 1.2
FEWEST_FOR_SYMMETRY = 3
OTHER_SIDE = np.radians(20)  # a fold by less is scatter
UPRIGHT = np.radians(20)


class Shown(NamedTuple):
    """One place of the task in each of D recordings, as (D, 7) poses.

    `tools_in_carried` is None where the hand carries nothing. `tools_before` is the tool at the
    place before, where that is known. `carried_symmetry` is the carried object's, as far as its
    grasp has shown it.
    """

    objects: Array
    tools: Array
    tools_in_carried: Array | None
    tools_before: Array | None = None
    carried_symmetry: Symmetry = NO_SYMMETRY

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
    """Return the direction in their own frame about which (D, 7) poses turn.

    That is up, unless they clearly turn about another, as they do for a base on a wall.
    """
    ups = rotate(conjugate(poses[:, 3:]), UP)
    up = ups.mean(0) / (np.linalg.norm(ups.mean(0)) + 1e-12)
    turns = Rotation.from_quat(poses[:, 3:]).as_matrix()
    axis = np.linalg.svd(turns.mean(0))[2][0]
    up_wobble, wobble = (np.std(turns @ direction, axis=0).sum() for direction in (up, axis))
    stays_up = np.median(ups @ up) >= np.cos(UPRIGHT) and up_wobble <= 2 * TURN_NOISE + 4 * wobble
    return up if stays_up else axis


def best_agreement(
    shown: Shown, symmetric: bool, turns: int | None = None, may_swivel: bool = False
) -> Agreement:
    """Return the symmetry that explains the recordings best.

    Args:
        shown: The recordings.
        symmetric: Whether the frame is an object's, which may be symmetric.
        turns: The number of symmetric turns, where a setting states it.
        may_swivel: Whether an empty hand may be turned any way about its own axis, as in a push.
    """
    fits = [_fit(shown, *pair) for pair in _symmetries(shown, symmetric, turns)]
    if may_swivel:
        # Nothing is gripped, so a hand that keeps its turn in the base is as likely as any.
        swivels = _fit(shown, fits[0].object_symmetry, Symmetry(UP, ANY_TURN))
        unlikely = PRIOR[ANY_TURN] + ROUND_LEAD / max(len(shown.tools) - 1, 1)
        swivels = swivels._replace(cost=swivels.cost - unlikely)
        if swivels.cost < min(fit.cost for fit in fits) - TIE:
            return swivels
    if turns is None:
        fits = [f for f in fits if _is_witnessed(shown, f) or not _is_round(f)]
    # Of symmetries that differ only in whose they are, take the first.
    best = next(fit for fit in fits if fit.cost <= min(other.cost for other in fits) + TIE)
    if turns is not None or _is_witnessed(shown, best):
        return best
    # The odd recording is turned to agree with the rest, and the skill keeps to their side.
    own, effector = Symmetry(best.object_symmetry.axis), Symmetry(best.effector_symmetry.axis)
    return best._replace(object_symmetry=own, effector_symmetry=effector)


def _is_round(fit: Agreement) -> bool:
    return fit.object_symmetry.is_round or fit.effector_symmetry.is_round


def _is_witnessed(shown: Shown, fit: Agreement) -> bool:
    """Return whether two recordings or more show a symmetry. One may be a detector's flip."""
    own, effector = fit.object_symmetry, fit.effector_symmetry
    is_the_hand = shown.tools_in_carried is None and effector.turns == 2
    is_known = effector.turns > 0 and shown.carried_symmetry.turns % effector.turns == 0
    if own.turns == 1 and (is_known or is_the_hand):
        return True
    turns = fit.object_turns if own.turns != 1 else fit.effector_turns
    others = (angle_between(turns[:, None, 3:], turns[:, 3:]) > OTHER_SIDE).sum(1).min()
    has_turned = own.turns == 1 or (_scatter(shown.objects) > OTHER_SIDE / 2).any()
    return bool(others >= 2 and (has_turned or not own.is_round))


def _symmetries(
    shown: Shown, symmetric: bool, turns: int | None
) -> Iterator[tuple[Symmetry, Symmetry]]:
    own_axis, carries = turning_axis(shown.objects), shown.tools_in_carried is not None
    # A two-finger hand is the same turned by half about the way that it points.
    effector_axis = turning_axis(shown.effectors) if carries else UP
    # A part may hang askew in the hand. Its own axis is the one that it had where it rested.
    known = shown.carried_symmetry
    if known.turns != 1 and effector_axis @ known.axis >= np.cos(UPRIGHT):
        effector_axis = known.axis
    orders = list(PRIOR) if turns is None else [1, turns]
    for own, effector in product(orders if symmetric else [1], orders):
        if turns is None:
            usual = own == 1 or effector == 1 if carries else effector in (1, 2)
        else:
            usual = (own == 1 or effector == 1) and own * effector == turns
            usual &= effector == 1 or carries or turns == 2 or not symmetric
        if usual:
            yield Symmetry(own_axis, own), Symmetry(effector_axis, effector)


def _fit(shown: Shown, own: Symmetry, effector: Symmetry) -> Agreement:
    relative = compose(invert(shown.objects), shown.effectors)
    variants = np.stack(
        [products(products(own.rotations, pose[None]), effector.rotations) for pose in relative]
    )
    alike = angle_between(relative[:, None, 3:], relative[:, 3:]) <= 2 * OTHER_SIDE
    mean, every = relative[alike.sum(1).argmax()], np.arange(len(relative))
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
        turn = _scatter(shown.tools)
        if shown.tools_before is not None:
            turn = min(
                turn, _scatter(compose(invert(shown.tools_before), shown.tools)), key=deviation
            )
        beside = _scatter(compose(invert(shown.objects), shown.tools))
        if effector.is_round and deviation(beside) > FREE_TURN_RATIO * deviation(turn):
            cost += 2 * TIE  # the hand ignored the object's yaw, so prefer to call that round
    cost += np.log(np.hypot(min(deviation(turn), UNIFORM_TURN) / TURN_NOISE, 1))

    own_turn, effector_turn = np.divmod(chosen, len(effector.rotations))
    turns = invert(own.rotations[own_turn]), invert(effector.rotations[effector_turn])
    return Agreement(float(cost), own, effector, *turns, folded, float(np.sqrt(np.mean(metres**2))))


def _scatter(poses: Array) -> Array:
    """Return the angle of each pose from the typical one."""
    return angle_between(poses[:, 3:], typical(poses)[3:])
