"""Pick from every recording the gripper actions that make the task."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.gripper_actions import (
    SETTLED_SECONDS,
    SMALL_SHARE,
    GripperAction,
    find_gripper_actions,
)
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import pose_distance

AT_START = 0.02  # metres from the first pose, within which opening only readies the hand
SHORTEST_CARRY = 0.05  # metres; a grasp that is given up within them was a try
LONGEST_REGRASP = 0.15  # metres between two actions that undo each other
SAME_GRIP = 0.004  # metres between two widths on the same object

Reason = Literal["readying", "regrasp", "trailing", "extra", "slip"]


class LeftOut(NamedTuple):
    """Actions of recording number `recording` that make no key pose.

    The reasons: `readying` opens the hand before the first grasp, `regrasp` is two actions near
    each other that undo each other, `trailing` comes after the task, `slip` closes further on a
    grasp, as when the object is lost, and `extra` is any other that most recordings lack.
    """

    recording: int
    reason: Reason
    actions: tuple[GripperAction, ...]


@dataclass(frozen=True)
class TaskActions:
    """The gripper actions that most recordings share.

    Attributes:
        closes: (K,) for each, whether it is a grasp.
        widths: (K,) the metres to command. A grasp's 0.0 closes on something of unknown width.
        shown: (K,) for each, the recordings that have it, by number, and their own action.
        first_width: The metres to open to at the start, if the first action is a grasp.
        left_out: Every other action.
    """

    closes: tuple[bool, ...] = ()
    widths: tuple[float, ...] = ()
    shown: tuple[dict[int, GripperAction], ...] = ()
    first_width: float | None = None
    left_out: tuple[LeftOut, ...] = ()


def find_task_actions(
    demos: Sequence[Demonstration],
    strict: bool = True,
    found: dict[int, list[GripperAction]] | None = None,
) -> TaskActions:
    """Return the longest order of actions that more than half of the recordings contain.

    Recordings with no gripper column have no say. `found` gives the actions to choose from, by
    recording; the default is all.

    Raises:
        DemonstrationError: With `strict`, if half of the recordings or more do something else.
    """
    left_out = []
    if found is None:
        found = {k: find_gripper_actions(d) for k, d in enumerate(demos) if d.gripper is not None}
        for k, actions in found.items():
            if _readies(demos[k], actions):
                left_out.append(LeftOut(k, "readying", (actions.pop(0),)))
    closes = _shared_order(list(found.values()))
    shown: list[dict[int, GripperAction]] = [{} for _ in closes]
    for k, actions in found.items():
        # A recording may end just before the last action.
        order = next((o for o in (closes, closes[:-1]) if _contains(actions, o)), ())
        kept, others = _reduced(demos[k], actions, order)
        left_out += [LeftOut(k, *other) for other in others]
        for own, action in zip(shown, kept, strict=False):
            own[k] = action
    if strict and 2 * len({o.recording for o in left_out if o.reason == "extra"}) >= len(found) > 0:
        told = (f"{Path(demos[k].name).name}: {_in_words(found[k])}" for k in found)
        raise DemonstrationError(f"the recordings work the gripper differently ({'; '.join(told)})")
    for own, grasp in zip(shown, closes, strict=True):
        if grasp:
            left_out += _settle_on_one_grip(own)
    widths = tuple(float(np.median([a.width for a in own.values()])) for own in shown)
    first_width = None
    if closes and closes[0]:
        first_width = float(np.median([action.width_before for action in shown[0].values()]))
    return TaskActions(closes, widths, tuple(shown), first_width, tuple(sorted(left_out)))


def _in_words(actions: list[GripperAction]) -> str:
    return ", ".join("close" if action.closes else "open" for action in actions) or "none"


def _reach(demo: Demonstration, first: int, last: int) -> float:
    """Return how far the tool gets from sample `first` up to sample `last`."""
    return float(pose_distance(demo.poses[first : max(first, last) + 1], demo.poses[first]).max())


def own_actions(demo: Demonstration) -> list[GripperAction]:
    """Return a recording's actions, without an opening that only readies the hand."""
    actions = find_gripper_actions(demo)
    return actions[1:] if _readies(demo, actions) else actions


def is_at_start(demo: Demonstration, sample: int) -> bool:
    """Return whether a sample comes before the tool has set out."""
    soon = demo.times is not None and demo.times[sample] - demo.times[0] <= SETTLED_SECONDS
    return bool(soon or _reach(demo, 0, sample) <= AT_START)


def _readies(demo: Demonstration, actions: list[GripperAction]) -> bool:
    """Tell whether the first action only opens a hand that began closed or half open."""
    return len(actions) > 1 and not actions[0].closes and is_at_start(demo, actions[0].sample)


def _contains(actions: list[GripperAction], order: tuple[bool, ...]) -> bool:
    if not (actions and order):
        return not order
    return len(actions) - (actions[0].closes != order[0]) >= len(order)


def _shared_order(found: list[list[GripperAction]]) -> tuple[bool, ...]:
    for count in range(max(map(len, found), default=0), 0, -1):
        for first in (True, False):
            order = tuple(first == (k % 2 == 0) for k in range(count))
            if 2 * sum(_contains(actions, order) for actions in found) > len(found):
                return order
    return ()


def _reduced(
    demo: Demonstration, actions: list[GripperAction], order: tuple[bool, ...]
) -> tuple[list[GripperAction], list[tuple[Reason, tuple[GripperAction, ...]]]]:
    """Return the actions that matter most in the given order, and the others."""
    kept, others = list(actions), list[tuple[Reason, tuple[GripperAction, ...]]]()
    if not order:
        return [], [("extra", tuple(kept))] if kept else []
    if kept[0].closes != order[0]:
        others.append(("extra" if kept[0].closes else "readying", (kept.pop(0),)))
    if (len(kept) - len(order)) % 2:
        others.append(("trailing", (kept.pop(),)))
    small = SMALL_SHARE * max(abs(action.width - action.width_before) for action in actions)

    def weight(first: GripperAction, second: GripperAction) -> tuple[bool, float]:
        travel = min(abs(action.width - action.width_before) for action in (first, second))
        # Of two grasps at one place, the second is the one that took hold.
        bias = 0.0 if first.closes else SHORTEST_CARRY
        return travel >= small, _reach(demo, first.sample, second.sample) + bias

    while len(kept) > len(order):
        weights = [weight(*pair) for pair in pairwise(kept)]
        k = weights.index(min(weights))
        near = _reach(demo, kept[k].sample, kept[k + 1].sample) <= LONGEST_REGRASP
        reason: Reason = "extra" if not near else "trailing" if k == len(kept) - 2 else "regrasp"
        others.append((reason, (kept.pop(k), kept.pop(k))))
    return kept, others


def _settle_on_one_grip(grasps: dict[int, GripperAction]) -> list[LeftOut]:
    """Move each grasp to the rest of the fingers that most share, and return what came after it."""

    def misfit(width: float) -> float:
        misses = (min(abs(grip.width - width) for grip in a.grips) for a in grasps.values())
        return sum(miss > SAME_GRIP for miss in misses)

    # Where several rests fit alike, the wider ones shaped the hand on its way.
    usual = min(sorted(grip.width for a in grasps.values() for grip in a.grips), key=misfit)
    slips = []
    for k, action in grasps.items():
        grip = min(action.grips, key=lambda grip: abs(grip.width - usual))
        if grip != action.grips[-1] and abs(grip.width - usual) <= SAME_GRIP:
            grasps[k] = action._replace(sample=grip.sample, width=grip.width)
            slips.append(LeftOut(k, "slip", (action._replace(width_before=grip.width),)))
    return slips
