"""Name each gripper action that the skill leaves out, and each grasp that went wrong."""

from collections.abc import Iterator, Sequence

import numpy as np

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.findings import Finding, Level, quantity
from riem_lfd_ros.demonstrations.gripper_actions import LEAST_TRAVEL, SETTLED
from riem_lfd_ros.geometry.poses import pose_distance
from riem_lfd_ros.task.checks.wording import (
    clock,
    dropping,
    in_words,
    moment,
    name_of,
    names_of,
    position,
)
from riem_lfd_ros.task.cuts import numbered
from riem_lfd_ros.task.gripper import SAME_GRIP, SHORTEST_CARRY, LeftOut, TaskActions

# Metres by which a grasp may be wider or narrower than usual. A box has two or three widths.
MOST_WIDTH_ERROR = 0.01
HALF_OPEN = 0.005  # metres of opening at the start that are worth a note


def action_names(actions: TaskActions) -> list[str]:
    """Return the name of each action's key pose, as training gives it."""
    return numbered(["grasp" if closes else "release" for closes in actions.closes])


def check_gripper(demos: Sequence[Demonstration], actions: TaskActions) -> Iterator[Finding]:
    """Yield findings about the gripper; none where no recording has one."""
    for other in actions.left_out:
        if other.reason == "slip":
            yield _slip(demos[other.recording], other, actions)
        elif other.reason != "readying":
            yield _left_out(demos[other.recording], other)
    yield from _readying(demos, actions)
    yield from _lacking(demos, actions)
    yield from _widths(demos, actions)
    yield from _lone_steps(demos, actions)


def _slip(demo: Demonstration, slip: LeftOut, actions: TaskActions) -> Finding:
    (action,) = slip.actions
    key = [
        name
        for name, shown in zip(action_names(actions), actions.shown, strict=True)
        if slip.recording in shown and shown[slip.recording].sample < action.sample
    ][-1]
    return Finding(
        f"Slip after {key}",
        Level.FAULT,
        f"{name_of(demo)} loses the object after {key}: at {moment(demo, action.sample)} its "
        f"fingers close from {quantity(action.width_before)} to {quantity(action.width)}, and in "
        "other recordings they do not. Drop it, or record it again.",
        action.width_before - action.width,
        SAME_GRIP,
        recordings=(name_of(demo),),
        key_pose=key,
        position=position(demo, action.sample),
        span=(clock(demo, action.sample),) * 2,
        mend=dropping([name_of(demo)]),
    )


def _left_out(demo: Demonstration, other: LeftOut) -> Finding:
    first, last = other.actions[0], other.actions[-1]
    told = in_words(
        f"{'closes' if a.closes else 'opens'} to {quantity(a.width)} at {moment(demo, a.sample)}"
        for a in other.actions
    )
    # A lone opening at the end lets go of what the skill will keep holding.
    matters = other.reason == "extra" or (len(other.actions) == 1 and not first.closes)
    advice = " If the task needs it, show it in most recordings; otherwise drop this one."
    return Finding(
        "Gripper action left out",
        Level.FAULT if matters else Level.NOTE,
        f"In {name_of(demo)} the gripper {told}. Most recordings do not, so the skill leaves that "
        f"out.{advice * matters}",
        recordings=(name_of(demo),),
        position=position(demo, first.sample),
        span=(clock(demo, first.sample), clock(demo, last.sample)),
        mend=dropping([name_of(demo)] * matters),
    )


def _readying(demos: Sequence[Demonstration], actions: TaskActions) -> Iterator[Finding]:
    names = names_of(
        demos,
        (
            other.recording
            for other in actions.left_out
            if other.reason == "readying"
            and other.actions[0].width - other.actions[0].width_before > HALF_OPEN
        ),
    )
    if names:
        message = (
            f"In {in_words(names)} the gripper opens before the first grasp. That is no release: "
            "the skill opens it at the start."
        )
        yield Finding("Gripper action left out", Level.NOTE, message, recordings=names)


def _lacking(demos: Sequence[Demonstration], actions: TaskActions) -> Iterator[Finding]:
    for k, demo in enumerate(demos):
        name, keys = name_of(demo), zip(action_names(actions), actions.shown, strict=True)
        lacked = [key for key, shown in keys if k not in shown]
        if demo.gripper is None:
            if lacked:
                message = f"{name} holds no gripper widths, so it has no say in {in_words(lacked)}."
                yield Finding("Gripper action missing", Level.NOTE, message, recordings=(name,))
        elif lacked:
            ends_early = len(lacked) == 1 < len(actions.closes)
            yield Finding(
                "Gripper action missing",
                Level.NOTE if ends_early else Level.FAULT,
                f"{name} ends before {lacked[0]}. The skill takes that from the other recordings."
                if ends_early
                else f"{name} lacks {in_words(lacked)}, which most recordings have. Drop it, or "
                "record it again.",
                recordings=(name,),
                key_pose=lacked[0],
                mend=() if ends_early else dropping([name]),
            )
    gripped = [demo.gripper for demo in demos if demo.gripper is not None]
    if gripped and not (actions.closes or actions.left_out):
        travel = float(np.median([np.ptp(widths) for widths in gripped]))
        if travel >= SETTLED:
            message = (
                f"The gripper's width changes by {quantity(travel)}, which is too little to tell "
                "from noise. The skill does not work the gripper."
            )
            yield Finding("Travel of the fingers", Level.NOTE, message, travel, LEAST_TRAVEL)


def _widths(demos: Sequence[Demonstration], actions: TaskActions) -> Iterator[Finding]:
    """Yield for each grasp the recordings that closed on something else, or on nothing."""
    for n, key in enumerate(action_names(actions)):
        shown = actions.shown[n]
        if not actions.closes[n] or len(shown) < 2:
            continue
        # The wider of two middle widths: fingers that miss close further.
        usual = sorted(action.width for action in shown.values())[len(shown) // 2]
        errors = {k: abs(action.width - usual) for k, action in shown.items()}
        odd = [k for k, error in errors.items() if error > MOST_WIDTH_ERROR]
        for k in odd:
            demo, action = demos[k], shown[k]
            yield Finding(
                f"Width of {key}",
                Level.FAULT,
                f"At {key}, {name_of(demo)} closes to {quantity(action.width)} where "
                f"{quantity(usual)} is usual: it missed the object, or took another. Drop it, or "
                "record it again.",
                errors[k],
                MOST_WIDTH_ERROR,
                recordings=(name_of(demo),),
                key_pose=key,
                position=position(demo, action.sample),
                span=(clock(demo, action.sample),) * 2,
                mend=dropping([name_of(demo)]),
            )
        if not odd:
            yield Finding(f"Width of {key}", Level.PASS, "", max(errors.values()), MOST_WIDTH_ERROR)


def _lone_steps(demos: Sequence[Demonstration], actions: TaskActions) -> Iterator[Finding]:
    """Yield each grasp in two steps that no second recording tells from a slip."""
    for key, shown in zip(action_names(actions), actions.shown, strict=True):
        (k, action), *others = shown.items()
        if others or len(action.grips) < 2:
            continue
        demo, (first, last) = demos[k], action.grips[-2:]
        if pose_distance(*demo.poses[[first.sample, last.sample]]) > SHORTEST_CARRY:
            yield Finding(
                f"Slip after {key}",
                Level.UNCHECKED,
                f"{name_of(demo)} closes to {quantity(first.width)} at "
                f"{moment(demo, first.sample)}, and to {quantity(last.width)} at "
                f"{moment(demo, last.sample)}, where the skill puts {key}. If the object slipped "
                "out there, record it again; a second recording would tell.",
                recordings=(name_of(demo),),
                key_pose=key,
                position=position(demo, last.sample),
                span=(clock(demo, first.sample), clock(demo, last.sample)),
            )
