"""Check an arm's links against each other."""

import itertools

import numpy as np
import pinocchio as pin

from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.robot.arm import Arm
from riem_lfd_ros.robot.contacts import FINEST_STEP, Contact, fine_times
from riem_lfd_ros.robot.motion import JointCurve
from riem_lfd_ros.robot.shapes import add_reflex_capsules, levers

SELF_MARGIN = 0.004
TRIAL_POSTURES = 50
FIRST_STRIDE, STRIDE_GROWTH = 16.0, 1.3  # in fine times


class SelfCollisions:
    """The pairs of links that must stay `SELF_MARGIN` apart. Any thread may call `contact`.

    Two links are never checked against each other if a joint joins them, or if they touch in most
    postures, as coarse shapes around a wrist do.
    """

    def __init__(self, arm: Arm, shapes: pin.GeometryModel) -> None:
        """`shapes` are the arm's `convex_shapes`."""
        self._model, self._geometry = arm.model, shapes.copy()
        self._choose_pairs(arm)
        self._link_pairs = len(self._geometry.collisionPairs)
        add_reflex_capsules(arm, self._geometry)
        solids, moves = self._geometry.geometryObjects, levers(arm, self._geometry)
        self._names = [arm.model.frames[shape.parentFrame].name for shape in solids]
        self._pairs = [(pair.first, pair.second) for pair in self._geometry.collisionPairs]
        self._cells = tuple(np.array(self._pairs, dtype=int).reshape(-1, 2).T)
        # A joint that carries both shapes leaves their gap as it is.
        first, second = (moves[indices] for indices in self._cells)
        self._levers = np.where((first > 0) & (second > 0), 0.0, first + second)

    def contact(self, curve: JointCurve) -> Contact | None:
        """Return where two links first come too close.

        A stretch is clear if, in its middle, each pair is further apart than it can move within
        it. Stretches shrink where that fails, and grow again where it holds.
        """
        times = fine_times(curve.times, float(curve.times[0]))
        (positions,) = curve.derivatives(times, 1)
        turned = np.cumsum(np.abs(np.diff(positions, axis=0, prepend=positions[:1])), axis=0)
        table = np.column_stack([times, positions, turned @ self._levers.T])
        joints, travel = slice(1, 1 + self._model.nq), slice(1 + self._model.nq, None)
        data, scratch = self._model.createData(), self._geometry.createData()
        done, stride, end = 0.0, FIRST_STRIDE, len(times) - 1
        while self._pairs and done < end:
            stride = min(stride, end - done)
            before, middle, after = (_row(table, done + share * stride) for share in (0, 0.5, 1))
            moved = np.maximum(middle - before, after - middle)[travel]
            finest = moved.max() < FINEST_STEP
            self._set_margins(scratch, SELF_MARGIN + moved * (not finest))
            posture = middle[joints]
            if not pin.computeCollisions(self._model, data, self._geometry, scratch, posture, True):
                done, stride = done + stride, stride * STRIDE_GROWTH
            elif finest:
                return Contact(float(middle[0]), self._describe(scratch))
            else:
                stride /= 2
        return None

    def _set_margins(self, scratch: pin.GeometryData, margins: Array) -> None:
        table = np.zeros((self._geometry.ngeoms,) * 2)
        table[self._cells] = margins
        scratch.setSecurityMargins(self._geometry, table)

    def _describe(self, scratch: pin.GeometryData) -> str:
        pair = [result.isCollision() for result in scratch.collisionResults].index(True)
        first, second = (self._names[index] for index in self._pairs[pair])
        if pair < self._link_pairs:
            return f"{second} would hit {first}"
        return f"{second} would come near enough to {first} for the robot's reflex"

    def _choose_pairs(self, arm: Arm) -> None:
        joints = [shape.parentJoint for shape in self._geometry.geometryObjects]
        pairs = [
            pin.CollisionPair(first, second)
            for first, second in itertools.combinations(range(len(joints)), 2)
            if abs(joints[first] - joints[second]) > 1
        ]
        for pair in pairs:
            self._geometry.addCollisionPair(pair)
        data, scratch = self._model.createData(), self._geometry.createData()
        scratch.setSecurityMargins(self._geometry, np.full((len(joints),) * 2, SELF_MARGIN))
        trials = np.random.default_rng(0).random((TRIAL_POSTURES, arm.model.nq))
        touches = np.zeros(len(pairs))
        for posture in arm.lower + trials * (arm.upper - arm.lower):
            pin.computeCollisions(self._model, data, self._geometry, scratch, posture, False)
            touches += [result.isCollision() for result in scratch.collisionResults]
        for pair in itertools.compress(pairs, touches > TRIAL_POSTURES / 2):
            self._geometry.removeCollisionPair(pair)


def _row(table: Array, index: float) -> Array:
    below = min(int(index), len(table) - 2)
    return table[below] + (index - below) * (table[below + 1] - table[below])
