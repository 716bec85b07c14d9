"""Check that each recording keeps hold of what the task carries."""

from collections.abc import Iterator, Sequence

import numpy as np

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.findings import Finding, Level, quantity
from riem_lfd_ros.demonstrations.task_actions import find_task_actions
from riem_lfd_ros.geometry.transforms import compose, invert
from riem_lfd_ros.learning.checks.gripper import action_names
from riem_lfd_ros.learning.checks.wording import clock, dropping, moment, name_of
from riem_lfd_ros.learning.objects.tracks import FEWEST_SIGHTINGS
from riem_lfd_ros.skill.anchor_summary import anchor_findings
from riem_lfd_ros.skill.anchors import Anchor

MOST_DRIFT = 0.04  # metres that a carried object may move in the hand, with a tracker's error


def check_objects(demos: Sequence[Demonstration], anchors: Sequence[Anchor]) -> Iterator[Finding]:
    """Yield the findings on recordings in their own scenes, and on the anchors that they gave."""
    if not anchors:
        return
    actions = find_task_actions(demos)
    worked = [anchor for anchor in anchors if anchor.action != "pass"][1:]
    for n, key in enumerate(action_names(actions)):
        if not (actions.closes[n] and (name := worked[n + 1].carried)):
            continue
        releases = actions.shown[n + 1] if n + 1 < len(actions.shown) else {}
        found: list[Finding] = []
        for k, grasp in actions.shown[n].items():
            last = releases[k].sample if k in releases else len(demos[k].poses) - 1
            found += _drift(demos[k], name, key, grasp.sample, last)
        faults = [finding for finding in found if finding.level is Level.FAULT]
        yield from faults or sorted(found, key=lambda finding: finding.figure or 0.0)[-1:]
    yield from anchor_findings(anchors)


def _drift(demo: Demonstration, name: str, key: str, first: int, last: int) -> Iterator[Finding]:
    """Yield how far an object moves in the hand between two samples, if it is seen there.

    A commanded width cannot show that a grasp was lost, but the object's pose does.
    """
    seen = first + np.flatnonzero(np.isfinite(demo.objects[name][first : last + 1, 0]))
    if len(seen) < 2 * FEWEST_SIGHTINGS:
        return
    in_hand = compose(invert(demo.poses[seen]), demo.objects[name][seen])
    count = max(FEWEST_SIGHTINGS, len(seen) // 20)
    # A part may pivot between the fingers, and a tracker may turn it about its own origin.
    offsets = np.array([in_hand[:, :3], invert(in_hand)[:, :3]])
    at_first = np.median(offsets[:, :count], axis=1, keepdims=True)
    apart = np.linalg.norm(offsets - at_first, axis=2).min(0)
    drift, check = float(np.median(apart[-count:])), f"Drift of {name} after {key}"
    if drift <= MOST_DRIFT:
        yield Finding(check, Level.PASS, "", drift, MOST_DRIFT)
        return
    sample = seen[np.flatnonzero(apart <= MOST_DRIFT / 2).max(initial=0)]
    yield Finding(
        check,
        Level.FAULT,
        f"{name_of(demo)} loses {name} after {key}: from {moment(demo, sample)} it falls behind "
        f"the hand, by {quantity(drift)} in the end. Drop the recording, or record it again.",
        drift,
        MOST_DRIFT,
        recordings=(name_of(demo),),
        key_pose=key,
        span=(clock(demo, sample), clock(demo, last)),
        mend=dropping([name_of(demo)]),
    )
