"""Find which way the fingers open, so that a plan can keep them off a neighbouring object."""

from collections.abc import Sequence

import numpy as np

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.tool_shapes import FRANKA_FRAME
from riem_lfd_ros.geometry.transforms import compose, invert
from riem_lfd_ros.learning.objects.events import Event
from riem_lfd_ros.learning.objects.tracks import Tracks

FINGER_THICKNESS = 0.015
LEAST_SLIDE, CLEAR_SLIDE_RATIO = 0.0003, 1.5


def open_finger(demos: Sequence[Demonstration], events: list[Event]) -> Array:
    """Return (3,) from the tool to the outside of an open finger; 0 where that is unknown.

    Closing fingers slide an object along their own axis, which is the tool's x or y.
    """
    widths = [demo.gripper.max() for demo in demos if demo.gripper is not None]
    if not widths:
        return np.zeros(3)
    axes = np.eye(3) * (np.median(widths) / 2 + FINGER_THICKNESS)
    if FRANKA_FRAME.search(demos[0].tool_frame):
        return axes[1]
    slides = [
        _slide(Tracks(demo), grasp.frame.object, *(e.samples[d] for e in (before, grasp, after)))
        for before, grasp, after in zip(events, events[1:], events[2:], strict=False)
        if grasp.action == "grasp" and grasp.frame.object
        for d, demo in enumerate(demos)
    ]
    usual = np.abs(slides or np.zeros((1, 2))).mean(0)
    is_clear = usual.max() > max(LEAST_SLIDE, CLEAR_SLIDE_RATIO * usual.min())
    return axes[usual.argmax()] * is_clear


def _slide(track: Tracks, name: str, since: int, grasp: int, until: int) -> Array:
    """Return the x and y by which a grasp moved an object, in the tool's frame."""
    lay = compose(invert(track.demo.poses[grasp]), track.resting(name, since, grasp))
    held = invert(track.tool_in(name, grasp, (grasp + until) // 2, grasp))
    return (held - lay)[:2]
