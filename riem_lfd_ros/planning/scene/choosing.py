"""Choose each stage's symmetric turn and way round, for the whole task at once.

This is dynamic programming over the stages. A state is a placing up to some stage with the joints
that it leads to, and of states that are alike only the best goes on. States are worked out in the
order of their cost, so a task that the arm does with ease costs one pass.
"""

from __future__ import annotations

import heapq
import itertools
import math
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import Array, conjugate, multiply
from riem_lfd_ros.planning.scene.placing import Placing
from riem_lfd_ros.planning.scene.transits import round_base
from riem_lfd_ros.slices import pause

# Costs, beside the worst strain of the arm so far, which runs from 0 to 1.
LONG_WAY, CROWDED, OVER_HALF_TURN, IMPOSSIBLE = 0.25, 0.55, 0.5, 10.0
STRAIN_STEP = 0.1  # a smaller gain is no reason to turn further
ALIKE = 0.4  # radians within which two states' joints count as the same
MOST_STATES = 8  # that go on from one stage


class _State(NamedTuple):
    """A placing up to one stage, and what it does to the arm.

    Attributes:
        joints: The arm's, or else the wrist's turn since the start; None past an impossible stage.
        strain: The worst so far.
        extra: The costs of the choices themselves.
    """

    placing: Placing
    joints: Array | None
    strain: float = 0.0
    extra: float = 0.0


def chosen(placing: Placing) -> Placing:
    """Return a placing with all its stages placed, or raise `PlanError`."""
    if placing.previous is None and placing.request.variant is None:
        return _best(placing)
    rest = placing.request.variant or 0
    while not placing.is_complete:
        pause()
        options = placing.options(every=rest > 0)
        rest, choice = divmod(rest, len(options))
        placing = placing.then(options[choice].frame)
    if rest:
        raise PlanError(Code.KINEMATICS, "no other symmetric variant was shown")
    return placing


def _best(start: Placing) -> Placing:
    arm, order = start.request.arm, itertools.count()
    first = _State(start, np.zeros(1) if arm is None else arm.joints)
    # An entry with a step is yet to be worked out, and holds the least that it can cost.
    queue: list[tuple[float, int, int, _State, tuple[Array, bool] | None]] = []
    seen: dict[int, set[bytes]] = defaultdict(set)

    def add(state: _State, step: tuple[Array, bool] | None = None) -> None:
        depth = state.placing.placed + (step is not None)
        rank = -2 * depth - (step is None)
        heapq.heappush(queue, (state.strain + state.extra, rank, next(order), state, step))

    add(first)
    while True:
        *_, state, step = heapq.heappop(queue)
        placing = state.placing
        if step is not None:
            if len(seen[placing.placed + 1]) < MOST_STATES and (after := _after(state, *step)):
                add(after)
        elif placing.is_complete:
            return placing
        elif (key := _key(state)) not in seen[placing.placed]:
            seen[placing.placed].add(key)
            for option in placing.options(every=True):
                extra = state.extra + (CROWDED if option.is_crowded else 0.0)
                add(state._replace(extra=extra), (option.frame, False))
                add(state._replace(extra=extra + LONG_WAY), (option.frame, True))


def _after(state: _State, frame: Array, long_way: bool) -> _State | None:
    """Return the state one stage later; None if there is no such way round."""
    pause()
    placing, arm = state.placing.then(frame), state.placing.request.arm
    if long_way and not placing.turn_long_way():
        return None
    if state.joints is None:
        return state._replace(placing=placing)
    poses = _last_stretch(placing)
    if arm is None:
        turns = state.joints + _wrist_turns(poses)
        # Of two that both go beyond a half turn, the one that goes less far is better.
        beyond = float(np.abs(turns).max()) / math.pi - 1
        joints, strain = turns[-1:], OVER_HALF_TURN + beyond / 2 if beyond > 0 else 0.0
    else:
        track = replace(arm, joints=state.joints).along(poses)
        if track.fails.any():
            # The choice that gets furthest is the one whose refusal names the true cause.
            left = len(placing.anchorings) - placing.placed - track.fails.argmax() / len(poses)
            return _State(placing, None, IMPOSSIBLE * (1 + left), state.extra)
        joints, strain = track.joints[-1], track.strain
    strain = STRAIN_STEP * math.ceil(strain / STRAIN_STEP - 1e-9)
    return _State(placing, joints, max(state.strain, strain), state.extra)


def _last_stretch(placing: Placing) -> Array:
    """Return the way to the last placed stage, with the one bend that matters to the joints."""
    (start, poses), k = placing.last_stretch(), placing.placed - 1
    first, last = placing.blend.spans[k]
    if placing.request.arm is not None and placing.layout.is_transit[k] and start <= first:
        shown = placing.layout.path[first : last + 1]
        round_base(poses[first - start : last + 1 - start], shown, placing.request.base)
    return poses


def _wrist_turns(poses: Array) -> Array:
    """Return the (N,) radians that the tool has turned about its own z axis along (N, 7) poses."""
    steps = multiply(conjugate(poses[:-1, 3:]), poses[1:, 3:])
    return np.r_[0.0, np.cumsum(2 * np.arctan2(steps[:, 2] * steps[:, 3], steps[:, 3] ** 2))]


def _key(state: _State) -> bytes:
    """Return what decides the rest of the task: the joints, and how the hand holds its load."""
    held = state.placing.world.object_in_tool
    parts = [np.empty(0) if part is None else part for part in (state.joints, held)]
    return np.rint(np.concatenate(parts) / ALIKE).astype(int).tobytes()
