"""A skill's anchors along its path: the learnt ones, and those that a request moves."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from riem_lfd_ros.geometry.poses import Array, continuous
from riem_lfd_ros.planning.scene.anchoring import Anchoring
from riem_lfd_ros.planning.scene.blending import LEAST_RIGID, Station, blend, furthest_so_far
from riem_lfd_ros.skill.anchors import Anchor, fixed_anchor
from riem_lfd_ros.skill.model import Model

GOES_ALONG = 0.12  # metres; a turn or hold this near to a moved grasp or release is its approach
NO_BLEND_WIDTH = 0.005  # metres of half-width, up to which the corridor leaves no room to blend


class Layout:
    """The anchors of a skill whose key poses `moved` are given, and the blends between them.

    Attributes:
        path: (M, 7) the consensus that the whole skill follows.
        key_places: (K,) each key pose's index on it.
        anchorings: From the start to the end.
        blend: A row for each pose of the path.
    """

    def __init__(self, model: Model, moved: Collection[str]) -> None:
        nodes, self.key_places = model.main_route
        self.path, self._model = continuous(model.roadmap.consensus[nodes]), model
        self._tight = model.roadmap.half_widths[nodes, 0, -1] <= NO_BLEND_WIDTH
        keys = model.task.key_poses
        anchors = list(model.named_anchors)
        wanted = [k for k, key in enumerate(keys) if key.name in moved]
        for k in wanted if anchors else sorted({*wanted, *self._staying(wanted)}):
            if not any(anchor.key_pose == keys[k].name for anchor in anchors):
                anchors.insert(sum(a.place <= self.key_places[k] for a in anchors), self._anchor(k))
        self.anchorings = [Anchoring(anchor) for anchor in anchors]
        self.places = [anchor.place for anchor in anchors]
        self.blend = blend(self.path, [Station(a.place, a.approach, a.retreat) for a in anchors])
        self.key_poses = np.array([key.pose for key in keys])
        self.heights = np.array([anchor.tool[2] for anchor in anchors])
        self.node_rows = self.blend.at(model.roadmap.progress)

    def is_like(self, other: "Layout") -> bool:
        """Return whether another has the same anchors on the same path."""
        return self is other or (
            self.places == other.places and np.array_equal(self.path, other.path)
        )

    def _staying(self, moved: list[int]) -> list[int]:
        """Return the key poses of a skill without objects that keep their places."""
        keys = self._model.task.key_poses
        works = [k for k in moved if k > 0 and keys[k].gripper is not None]

        def goes_along(k: int) -> bool:
            spans = (sorted(self.key_places[[k, other]]) for other in works)
            return any(_extent(self.path[a : b + 1]) <= GOES_ALONG for a, b in spans)

        inner = range(1, len(keys) - 1)
        return [
            0,
            *(k for k in inner if keys[k].gripper is not None or not goes_along(k)),
            len(keys) - 1,
        ]

    def _anchor(self, k: int) -> Anchor:
        key, place = self._model.task.key_poses[k], int(self.key_places[k])
        anchor = fixed_anchor("pass" if k else "start", key.pose)
        if k == 0:
            starts = self._model.roadmap.poses[self._model.task.marks[:, 0]]
            anchor = replace(anchor, shown_tools=starts)
        return replace(
            anchor,
            approach=self._rigid(slice(place, None, -1)),
            retreat=self._rigid(slice(place, None)) if k else 0.0,
            place=place,
            key_pose=key.name,
        )

    def _rigid(self, outwards: slice) -> float:
        """Return how far from a key pose the corridor stays tight."""
        roomy = ~self._tight[outwards]
        if not roomy.any():
            return np.inf
        return max(_extent(self.path[outwards][: roomy.argmax() + 1]), LEAST_RIGID)


def _extent(path: Array) -> float:
    return float(furthest_so_far(path[:, :3])[-1])
