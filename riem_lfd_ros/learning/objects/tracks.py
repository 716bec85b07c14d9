"""Where the objects of one recording lie at a given sample, seen or not."""

import numpy as np

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.geometry.poses import Array, conjugate, multiply, pose_distance
from riem_lfd_ros.geometry.transforms import compose, invert, typical

LEAST_CARRY = 0.02  # the pose distance that a carried object typically lies from its middle
SLIP_SHARE = 0.5  # of that: it moves no more than this in the hand
FEWEST_SIGHTINGS = 5


class Tracks:
    """The tool and the objects of one recording."""

    def __init__(self, demo: Demonstration) -> None:
        self.demo = demo
        self._seen = {n: np.flatnonzero(np.isfinite(p[:, 0])) for n, p in demo.objects.items()}
        self._put_down: dict[str, list[tuple[int, Array]]] = {name: [] for name in demo.objects}
        self._taken: dict[tuple[str, int], Array] = {}

    def is_seen(self, name: str) -> bool:
        return len(self._seen.get(name, ())) > 0

    def resting(self, name: str, since: int, sample: int) -> Array:
        """Return where an object lies as the tool comes to `sample` from sample `since`."""
        poses, seen = self.demo.objects[name], self._seen[name]
        if (name, sample) in self._taken:
            return self._taken[name, sample]
        if len(recent := self._between(name, since, sample)):
            return typical(poses[recent[len(recent) // 2 :]])
        known = [(k, pose) for k, pose in self._put_down[name] if k <= sample]
        known += [(k, poses[k]) for k in seen[seen <= sample][-1:]]
        return max(known, key=lambda entry: entry[0])[1] if known else poses[seen[0]]

    def moves_with_tool(self, name: str, first: int, last: int) -> bool | None:
        """Return whether an object is carried between two samples; None where it is not seen."""
        seen = self._between(name, first, last)
        if len(seen) < FEWEST_SIGHTINGS:
            return None
        poses, tools = self.demo.objects[name][seen], self.demo.poses[seen]
        travel, slip = (
            np.median(pose_distance(part, typical(part)))
            for part in (poses, compose(invert(tools), poses))
        )
        if travel < LEAST_CARRY / 2 and slip < LEAST_CARRY / 2:
            return None  # seen only while the tool stood still
        return bool(slip < SLIP_SHARE * travel)

    def tool_in(self, name: str, first: int, last: int, grasp: int) -> Array:
        """Return the tool in a carried object's frame towards `last`, or else at its grasp."""
        seen = self._between(name, (first + last) // 2, last)
        if len(seen) < FEWEST_SIGHTINGS:
            return compose(invert(self.resting(name, 0, grasp)), self.demo.poses[grasp])
        return typical(compose(invert(self.demo.objects[name][seen]), self.demo.poses[seen]))

    def pick_up(self, name: str, since: int, grasp: int, until: int) -> None:
        """Note where closing fingers slid an object to, as it then sits in the hand.

        That shows the grasp that was meant, where the tool itself came down askew.
        """
        lay = self.resting(name, since, grasp)
        held = self.tool_in(name, grasp, (grasp + until) // 2, grasp)
        taken = compose(self.demo.poses[grasp], invert(held))
        twist = multiply(taken[3:], conjugate(lay[3:])) * [0, 0, 1, 1]
        turn = multiply(twist / np.linalg.norm(twist), lay[3:])
        self._taken[name, grasp] = np.r_[taken[:2], lay[2], turn]

    def put_down(self, name: str, sample: int, tool_in_object: Array) -> None:
        """Note that an object stays where the hand let go of it, until it is seen again."""
        pose = compose(self.demo.poses[sample], invert(tool_in_object))
        self._put_down[name].append((sample, pose))

    def _between(self, name: str, first: int, last: int) -> np.ndarray:
        seen = self._seen[name]
        return seen[(first <= seen) & (seen <= last)]
