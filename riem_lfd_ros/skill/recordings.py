"""A skill keeps each recording whole. Its edits say which parts it learns from."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.errors import SkillError
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.skill.edits import Edit


def by_name(recordings: Iterable[Demonstration]) -> dict[str, Demonstration]:
    """Return recordings by their files' names."""
    return {PurePath(demo.name).name: demo for demo in recordings}


def shown_posture(recordings: Iterable[Demonstration], joints: Sequence[str]) -> Array | None:
    """Return the (n,) named joints at the most typical recording's start, if any has them all."""
    starts = np.array(
        [
            [demo.start_joints[name] for name in joints]
            for demo in recordings
            if demo.start_joints.keys() >= set(joints)
        ]
    )
    if not len(starts):
        return None
    return np.asarray(starts[np.abs(starts - np.median(starts, axis=0)).sum(axis=1).argmin()])


def cuts_in_force(edits: Iterable[Edit]) -> dict[str, Edit]:
    """Return each recording's latest drop or trim, unless it was restored since."""
    cuts = {}
    for edit in edits:
        if edit.action in ("drop", "trim") and not edit.final:
            cuts[edit.arguments[0]] = edit
        elif edit.action == "restore":
            cuts.pop(edit.arguments[0], None)
    return cuts


def selected(whole: Iterable[Demonstration], edits: Iterable[Edit]) -> tuple[Demonstration, ...]:
    """Return what the drops and trims among some edits leave of whole recordings."""
    cuts, kept = cuts_in_force(edits), []
    for demo in whole:
        cut = cuts.get(PurePath(demo.name).name)
        if cut is None:
            kept.append(demo)
        elif cut.action == "trim":
            kept.append(_trimmed(demo, *cut.arguments))
    return tuple(kept)


def _trimmed(demo: Demonstration, name: str, first: float, last: float) -> Demonstration:
    clock = demo.clock
    rows = np.flatnonzero((clock >= first - 1e-9) & (clock <= last + 1e-9))
    if not (2 <= len(rows) < len(clock) and np.isfinite([first, last]).all()):
        left = "all" if len(rows) == len(clock) else "nothing"
        raise SkillError(
            f"{first:g} to {last:g} keeps {left} of {name}, which runs from {clock[0]:g} to "
            f"{clock[-1]:g} {'samples' if demo.times is None else 's'}; give the part to keep"
        )
    objects = {}
    for object_name, poses in demo.objects.items():
        # An object that was seen only before the cut still lies there.
        objects[object_name], seen = poses[rows], np.isfinite(poses[: rows[0] + 1, 0])
        if seen.any():
            objects[object_name][0] = poses[np.flatnonzero(seen)[-1]]
    return replace(
        demo,
        poses=demo.poses[rows],
        times=None if demo.times is None else clock[rows] - clock[rows[0]],
        gripper=None if demo.gripper is None else demo.gripper[rows],
        wrenches=None if demo.wrenches is None else demo.wrenches[rows],
        objects=objects,
        times_are_seconds=True,
        trimmed_off=demo.trimmed_off + float(clock[rows[0]] - clock[0]),
    )
