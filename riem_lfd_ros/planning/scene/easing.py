"""Slow the tool where the arm is nearly singular, so that no joint has to race."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from riem_lfd_ros.geometry.poses import Array, arc_lengths
from riem_lfd_ros.planning.scene.placing import Placement
from riem_lfd_ros.robot.tracking import EASY_VALUE, STEP

JOINT_SPEED = 0.15  # rad/s; any faster, a compliant arm overshoots and its elbow may flip
EASED_ROWS = 25  # of the path, some 10 cm: such an arm is slow to lose its momentum


def least_slowness(placement: Placement) -> Array:
    """Return the seconds per metre that the arm needs at each pose of the path; mostly 0."""
    arm, slowness = placement.request.arm, np.zeros(len(placement.path))
    if arm is None:
        return slowness
    path = placement.path[placement.joined :]
    track = arm.along(path)
    if track.values.min() < EASY_VALUE:
        # The track moves in steps, so a rate is taken over one either way.
        arc = arc_lengths(path)
        ahead = np.searchsorted(arc, arc + STEP).clip(max=len(arc) - 1)
        behind = (np.searchsorted(arc, arc - STEP) - 1).clip(0)
        turned = np.abs(track.joints[ahead] - track.joints[behind]).max(1)
        rates = turned / (arc[ahead] - arc[behind] + 1e-9) * (track.values < EASY_VALUE)
        slowness[placement.joined :] = maximum_filter1d(rates, EASED_ROWS) / JOINT_SPEED
    return slowness
