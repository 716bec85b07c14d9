"""Cut the recordings into stages: where an object starts or stops moving, and at the gripper."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.gripper_actions import SMALL_SHARE, GripperAction
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import pose_distance
from riem_lfd_ros.geometry.transforms import IDENTITY
from riem_lfd_ros.skill.stages import End, Grasp, Push, Release, Shape, Stage, Start, Touch
from riem_lfd_ros.task.contacts import Contact
from riem_lfd_ros.task.gripper import TaskActions, find_task_actions, is_at_start
from riem_lfd_ros.task.tracks import SAME_PLACE

STILL_WHILE_CLOSING = 0.005  # metres
REBOUND = 0.1  # of an opening


@dataclass(frozen=True, eq=False)
class Cut:
    """The end of a stage, in the recordings.

    Attributes:
        stage: All that is known of it so far. Its pose comes last, from the mean trajectory.
        samples: Its sample in each recording that has it, by the recording's number.
        starts: The contacts that begin here; `stops` likewise.
    """

    stage: Stage
    samples: dict[int, int]
    starts: tuple[Contact, ...] = ()
    stops: tuple[Contact, ...] = ()

    def in_all(self, demos: Sequence[Demonstration]) -> list[int]:
        """Return its sample in every recording. One may end just before the fingers open."""
        return [self.samples.get(d, len(demo.poses) - 1) for d, demo in enumerate(demos)]

    def changed(self, **changes: object) -> "Cut":
        """Return it with some fields of its stage changed."""
        return replace(self, stage=replace(self.stage, **changes))  # type: ignore[arg-type]


def new_cut(kind: type[Stage], samples: dict[int, int] | Sequence[int], **fields: object) -> Cut:
    """Return a cut whose stage is named for its kind."""
    by_recording = samples if isinstance(samples, dict) else dict(enumerate(samples))
    return Cut(kind(kind.kind, IDENTITY), by_recording).changed(**fields)


def numbered(names: Sequence[str]) -> list[str]:
    """Number the names that occur more than once: turn_1, turn_2."""
    totals, seen, result = Counter(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        result.append(f"{name}_{seen[name]}" if totals[name] > 1 else name)
    return result


def gripper_cuts(demos: Sequence[Demonstration], actions: TaskActions | None = None) -> list[Cut]:
    """Return the start, each action of the gripper and the end, for a task with no objects."""
    actions = find_task_actions(demos) if actions is None else actions
    inner = [
        new_cut(
            Grasp if closes else Release, {d: a.sample for d, a in shown.items()}, gripper=width
        )
        for closes, width, shown in zip(actions.closes, actions.widths, actions.shown, strict=True)
    ]
    start = new_cut(Start, [0] * len(demos), gripper=actions.first_width)
    return [start, *inner, new_cut(End, [len(demo.poses) - 1 for demo in demos])]


def object_cuts(
    demos: Sequence[Demonstration],
    contacts: Sequence[Contact],
    actions: Sequence[list[GripperAction]],
) -> list[Cut]:
    """Return the cuts of a task with objects. The gripper adds what no object explains.

    Raises:
        DemonstrationError: A recording lacks a grasp that only the gripper tells of.
    """
    others = find_task_actions(demos, not contacts, _unexplained(demos, contacts, actions))
    start, *inner, end = gripper_cuts(demos, others)
    start = start.changed(gripper=None)
    inner = _as_shapes(demos, inner, others, contacts)
    for cut, name in zip(inner, numbered([cut.stage.name for cut in inner]), strict=True):
        may_lack = cut.stage.loads is None or (cut is inner[-1] and not cut.stage.loads)
        if not may_lack and (lacking := set(range(len(demos))) - cut.samples.keys()):
            raise DemonstrationError(
                f"{Path(demos[min(lacking)].name).name} lacks the {name} that the others have, "
                "so it cannot be compared with them; leave it out"
            )
    for contact in contacts:
        inner += _contact_cuts(contact, actions)
    inner.sort(key=lambda cut: np.mean([k / len(demos[d].poses) for d, k in cut.samples.items()]))
    cuts = _merged(demos, [start, *inner, end])
    return _in_order(demos, _with_first_width(demos, cuts))


def _unexplained(
    demos: Sequence[Demonstration],
    contacts: Sequence[Contact],
    actions: Sequence[list[GripperAction]],
) -> dict[int, list[GripperAction]]:
    """Return each recording's actions without those on a held object, or that a push caused."""
    found = {}
    for d, own in enumerate(actions):
        explained: set[int] = set()
        for contact in contacts:
            if hold := contact.holds.get(d):
                last = len(own) if hold.opening is None else hold.opening
                explained.update(range(hold.closing, last + 1))
            for k, action in enumerate(own):
                widths = sorted([action.width, action.width_before])
                during = contact.moves[d].begin <= action.begin <= contact.moves[d].end
                if during and (action.closes or widths[0] > (1 - SMALL_SHARE) * widths[1]):
                    explained.add(k)
        if demos[d].gripper is not None:
            found[d] = [action for k, action in enumerate(own) if k not in explained]
    return found


def _as_shapes(
    demos: Sequence[Demonstration],
    cuts: list[Cut],
    actions: TaskActions,
    contacts: Sequence[Contact],
) -> list[Cut]:
    """Turn each closing that holds nothing, and the opening after it, into the hand's shape."""
    result, holds = [], not contacts
    for k, (cut, shown) in enumerate(zip(cuts, actions.shown, strict=True)):
        if cut.stage.grasp:
            until = cuts[k + 1].in_all(demos) if k + 1 < len(cuts) else None
            votes = [_may_hold(demos[d], d, shown[d], until, contacts) for d in shown]
            holds = 2 * sum(votes) > len(votes)
        if not holds:
            begins = {d: _sets_off(demos[d], action) for d, action in shown.items()}
            cut = new_cut(Shape, begins, gripper=cut.stage.gripper, at_rest=False)
        result.append(cut)
    return result


def _sets_off(demo: Demonstration, action: GripperAction) -> int:
    """Return the sample at which the fingers start. Shut ones may rebound a little long before."""
    if action.closes or demo.gripper is None:
        return action.begin
    clearly = action.width_before + REBOUND * (action.width - action.width_before)
    return action.begin + int((demo.gripper[action.begin :] > clearly).argmax())


def _may_hold(
    demo: Demonstration,
    d: int,
    closing: GripperAction,
    until: list[int] | None,
    contacts: Sequence[Contact],
) -> bool:
    """Return whether a closing may have taken something that is not seen to move."""
    if is_at_start(demo, closing.begin):
        return False
    last = len(demo.poses) if until is None else until[d]
    if not any(closing.begin <= contact.begins[d] <= last for contact in contacts):
        return True
    # A closed hand that pushes is a fist, unless it stopped to pick up a tool.
    travel = pose_distance(demo.poses[closing.begin], demo.poses[closing.sample])
    return closing.width > 0 and bool(travel <= STILL_WHILE_CLOSING)


def _contact_cuts(contact: Contact, actions: Sequence[list[GripperAction]]) -> list[Cut]:
    holds = list(contact.holds.items())
    first = new_cut(Touch, contact.begins, at_rest=False)
    last = new_cut(Push, contact.ends, at_rest=False)
    if 2 * sum(hold.closing >= 0 for _, hold in holds) > len(holds):
        width = float(np.median([hold.width for _, hold in holds]))
        first = new_cut(Grasp, contact.begins, gripper=width)
    widths = {d: actions[d][hold.opening].width for d, hold in holds if hold.opening is not None}
    if 2 * len(widths) > len(holds):
        samples = {d: contact.ends[d] for d in widths}
        last = new_cut(Release, samples, gripper=float(np.median(list(widths.values()))))
    return [replace(first, starts=(contact,)), replace(last, stops=(contact,))]


def _merged(demos: Sequence[Demonstration], cuts: list[Cut]) -> list[Cut]:
    """Join each touch or push to a neighbour at the same place. A fist may be made at the start."""

    def is_together(first: Cut, second: Cut) -> bool:
        spans = zip(demos, first.in_all(demos), second.in_all(demos), strict=True)
        moves = [
            pose_distance(demo.poses[min(a, b) : max(a, b) + 1], demo.poses[a]).max()
            for demo, a, b in spans
        ]
        return bool(np.median(moves) <= SAME_PLACE)

    merged = cuts[:1]
    for cut in cuts[1:]:
        before = merged[-1]
        if not is_together(before, cut):
            merged.append(cut)
        elif cut.stage.kind == "shape" and len(merged) == 1:
            merged[0] = before.changed(gripper=cut.stage.gripper)
        elif _joins(cut, before):
            merged[-1] = _joined(before, cut)
        elif _joins(before, cut):
            merged[-1] = _joined(cut, before)
        else:
            merged.append(cut)
    return merged


def _joins(cut: Cut, other: Cut) -> bool:
    if cut.stage.kind not in ("touch", "push") or other.stage.kind == "shape":
        return False
    if other.stage.kind == "start":  # which has no frame, so only what is in the hand joins it
        return any(contact.holds for contact in cut.starts)
    return not set(cut.starts + cut.stops) & set(other.starts + other.stops)


def _joined(kept: Cut, other: Cut) -> Cut:
    return replace(kept, starts=kept.starts + other.starts, stops=kept.stops + other.stops)


def _with_first_width(demos: Sequence[Demonstration], cuts: list[Cut]) -> list[Cut]:
    """Let the start ready the hand for the first closing."""
    first = next((cut for cut in cuts[1:] if cut.stage.gripper is not None), None)
    if first is None or first.stage.loads is False or cuts[0].stage.gripper is not None:
        return cuts
    widths = [
        demo.gripper[: first.samples[d] + 1].max()
        for d, demo in enumerate(demos)
        if demo.gripper is not None and d in first.samples
    ]
    return [cuts[0].changed(gripper=float(np.median(widths))), *cuts[1:]]


def _in_order(demos: Sequence[Demonstration], cuts: list[Cut]) -> list[Cut]:
    """Make the samples rise in every recording. A shape gives way, since it has no frame."""
    reached, result = np.zeros(len(demos), np.int64), []
    for cut in cuts:
        samples = {d: max(sample, int(reached[d])) for d, sample in cut.samples.items()}
        result.append(replace(cut, samples=samples))
        if cut.stage.kind != "shape":
            reached = np.array(result[-1].in_all(demos))
    return result
