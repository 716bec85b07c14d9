"""Draw the target back to an arm that is blocked, which would else press on, and leap once free.

An arm that only sags or lags moves with its target. That target stays, since the arm would follow.
"""

import numpy as np

from riem_lfd_ros.execution.follower.cell import Gap
from riem_lfd_ros.geometry.poses import Array, arc_lengths, pose_distance
from riem_lfd_ros.robot.motion import Motion
from riem_lfd_ros.robot.settings import FollowerSettings

FOLLOWING_SHARE = 0.5  # of the tracking tolerances
# Of the target's travel: how much a blocked arm's error grows, and shrinks on the way back.
GROWTH_SHARE, SHRINKING_SHARE = 0.5, 0.25
LEAST_TRAVEL, TRIAL_TRAVEL = 0.005, 0.002
# Slow, so that the target stops within millimetres should the arm move after all.
RETURN_SPEED, RETURN_RATE, SHORTEST_RETURN = 0.05, 0.5, 1.0
PEAK_SLOPE = 1.875  # of 10u³ − 15u⁴ + 6u⁵
SEARCH_SECONDS, SEARCH_STEP, KNOTS = 30.0, 0.005, 101


class BackOff:
    """Tells from the tracking error whether an arm is blocked, and for how long that lasts."""

    def __init__(self, settings: FollowerSettings) -> None:
        tolerances = settings.tracking_tolerance, settings.tracking_degrees
        self._near = [FOLLOWING_SHARE * tolerance for tolerance in tolerances]
        self._followed_until, self._error_then, self._error_at_rest = -np.inf, 0.0, 0.0

    def watch(self, pose: Array, target: Array, time: float) -> None:
        """Take the tool's measured pose, with its target and the motion's time at that moment."""
        if Gap.between(pose, target).within(*self._near):
            self._followed_until, self._error_then = time, float(pose_distance(pose, target))

    def way_back(self, motion: Motion, time: float, pose: Array) -> Motion | None:
        """Return the motion from its `time` back to the tool at `pose`, if that is blocked."""
        times = np.arange(time, max(motion.tool.times[0], time - SEARCH_SECONDS), -SEARCH_STEP)
        if len(times) == 0 or self._followed_until <= times[-1]:
            return None
        path = motion.tool.at(times).poses
        behind, errors = arc_lengths(path), pose_distance(path, pose)
        travel = behind[np.argmax(times <= self._followed_until)]
        # The motion may pass the tool more than once. It is blocked at the last passage.
        receding = errors > np.minimum.accumulate(errors) + LEAST_TRAVEL
        nearest = errors[: receding.argmax() if receding.any() else None].argmin()
        is_blocked = errors[0] - self._error_then > GROWTH_SHARE * travel
        if not is_blocked or min(travel, behind[nearest]) < LEAST_TRAVEL:
            return None
        self._error_at_rest = float(errors[0])
        return _reversed(motion, time, float(times[nearest]), float(behind[nearest]))

    def still_blocked(self, way_back: Motion, time: float, pose: Array) -> bool:
        """Return whether the tool neither comes forward, nor follows its target back."""
        path, behind = way_back.tool.poses, arc_lengths(way_back.tool.poses)
        if behind[-1] - behind[pose_distance(path, pose).argmin()] > LEAST_TRAVEL:
            return False
        travel = np.interp(time, way_back.tool.times, behind)
        shrunk = self._error_at_rest - pose_distance(way_back.tool.state_at(time).pose, pose)
        return bool(travel < TRIAL_TRAVEL or shrunk > SHRINKING_SHARE * travel)


def _reversed(motion: Motion, begin: float, end: float, metres: float) -> Motion:
    """Return a stretch of a motion, run from `begin` back to `end` and from rest to rest."""
    span, u = end - begin, np.linspace(0, 1, KNOTS)
    seconds = max(SHORTEST_RETURN, PEAK_SLOPE * max(metres / RETURN_SPEED, -span / RETURN_RATE))
    share = u**3 * (10 - 15 * u + 6 * u**2)
    slope, bend = 30 * u**2 * (1 - u) ** 2, 60 * u * (1 - u) * (1 - 2 * u)
    stretch = motion.at(begin + span * share)
    return stretch.warped(seconds * u, span * slope / seconds, span * bend / seconds**2)
