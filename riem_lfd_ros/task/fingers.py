"""Find which way the fingers open, so that a plan can keep them off a neighbouring object."""

from collections.abc import Sequence

import numpy as np

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.tool_shapes import FRANKA_FRAME
from riem_lfd_ros.geometry.transforms import compose, invert
from riem_lfd_ros.task.contacts import Tracks
from riem_lfd_ros.task.cuts import Cut
from riem_lfd_ros.task.tracks import Move, Track

FINGER_THICKNESS = 0.015
LEAST_SLIDE, CLEAR_SLIDE_RATIO = 0.0003, 1.5


def open_finger(demos: Sequence[Demonstration], tracks: Tracks, cuts: Sequence[Cut]) -> Array:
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
        _slide(tracks[contact.object][d], contact.moves[d], hold.grasp, hold.release)
        for cut in cuts
        for contact in cut.starts
        for d, hold in contact.holds.items()
    ]
    usual = np.median(np.abs(slides or np.zeros((1, 2))), axis=0)
    is_clear = usual.max() > max(LEAST_SLIDE, CLEAR_SLIDE_RATIO * usual.min())
    return axes[usual.argmax()] * is_clear


def _slide(track: Track, move: Move, grasp: int, release: int) -> Array:
    """Return how far a grasp moved what lay between the fingers, along the tool's x and y."""
    lay = compose(invert(track.demo.poses[grasp]), track.lying(move.begin))
    held = invert(
        track.tool_in_object((3 * grasp + release) // 4, (grasp + release) // 2, invert(lay))
    )
    return compose(held, invert(lay))[:2]
