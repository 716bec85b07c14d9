"""Draw the target back to a blocked arm, which would else press on, and leap once it is free.

The target goes straight to the measured state. That shrinks the controller's force without turning
it, so the arm stays where it is. An arm that only sags would sink with its target, so a short trial
step comes first, and is undone if the arm follows it. An arm may slide along what blocks it as the
force falls, so this is repeated while a gap remains.
"""

from enum import Enum, auto

from riem_lfd_ros.execution.follower.cell import Gap, Measured
from riem_lfd_ros.execution.follower.solver import Solver, Start
from riem_lfd_ros.robot.motion import Motion

LEAST_ERROR, TRIAL_TRAVEL = 0.003, 0.002
# An arm that moves by more than this, and by this share of its target's travel, is not blocked.
LEAST_MOVE, FOLLOWING_SHARE = 0.005, 0.5
MAX_ROUNDS = 5
DRIFT = 0.0005  # metres; an arm that ends a trial so far from where it began was still sliding


class _Stage(Enum):
    NEW = auto()
    TRIAL = auto()
    UNDO = auto()
    RETURN = auto()
    DONE = auto()


class BackOff:
    """The moves of the target after a brake.

    Attributes:
        blocked: Whether the trial found the arm blocked.
    """

    _origin: Start
    _anchor: Start

    def __init__(self, solver: Solver, allowed: Gap) -> None:
        """An arm that rests within `allowed` of its target is left alone."""
        self.blocked, self._rounds = False, 0
        self._solver, self._allowed, self._stage = solver, allowed, _Stage.NEW

    def cancel(self) -> None:
        """Begin no further move."""
        self._stage = _Stage.DONE

    def next_move(self, target: Start, measured: Measured) -> Motion | None:
        """Return the next move of a `target` that rests, or None if it stays."""
        arm, stage = Start.at_rest(measured.pose, measured.joints), self._stage
        error, self._stage = target.distance(arm), _Stage.DONE
        near = Gap.between(target.tool.pose, measured.pose).within(*self._allowed)
        slid = stage is _Stage.UNDO and arm.distance(self._anchor) > DRIFT  # which spoils a trial
        new_round = (slid or stage in (_Stage.NEW, _Stage.RETURN)) and self._rounds < MAX_ROUNDS
        if new_round and error > LEAST_ERROR and not near:
            self._rounds += 1
            self._stage, self._origin, self._anchor = _Stage.TRIAL, target, arm
            return self._solver.straight(target, arm, TRIAL_TRAVEL / error)
        if stage is not _Stage.TRIAL:
            return None
        if self._origin.distance(self._anchor) - error < (1 - FOLLOWING_SHARE) * TRIAL_TRAVEL:
            self._stage = _Stage.UNDO
            return self._solver.straight(target, self._origin)
        self._stage, self._anchor, self.blocked = _Stage.RETURN, arm, True
        return self._solver.straight(target, arm)

    def arm_moves(self, target: Start, measured: Measured) -> bool:
        """Whether the arm comes forward, or follows its target back."""
        if self._stage is not _Stage.RETURN:
            return False
        arm, origin = Start.at_rest(measured.pose, measured.joints), self._origin
        forward = origin.distance(self._anchor) - origin.distance(arm)
        following = max(LEAST_MOVE, FOLLOWING_SHARE * origin.distance(target))
        return forward > LEAST_MOVE or -forward > following
