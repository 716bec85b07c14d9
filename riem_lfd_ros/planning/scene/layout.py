"""The stages that have a frame, along a skill's path: as learnt, or as a request moves them."""

from bisect import bisect_right
from collections.abc import Collection, Sequence
from itertools import compress, pairwise

import numpy as np

from riem_lfd_ros.geometry.poses import Array, continuous
from riem_lfd_ros.planning.scene.anchoring import Anchoring
from riem_lfd_ros.planning.scene.blending import LEAST_RIGID, Station, blend, furthest_so_far
from riem_lfd_ros.skill.frames import TaskFrame
from riem_lfd_ros.skill.model import Model
from riem_lfd_ros.skill.stages import Stage

GOES_ALONG = 0.12  # metres; a turn or hold this near to a moved grasp or release is its approach
NO_BLEND_WIDTH = 0.005  # metres of half-width, up to which the corridor leaves no room to blend


class Layout:
    """The framed stages of a skill whose key poses `moved` are given, and the blends between them.

    Attributes:
        path: (M, 7) the consensus that the whole skill follows.
        key_places: (K,) each key pose's index on it.
        framed: The index of each stage that has a frame, from the start to the end.
        anchorings: One for each of those.
        blend: A row for each pose of the path.
        is_transit: For each stretch, whether it goes freely from one frame to another.
        transits: The indices of the stages in those stretches.
    """

    def __init__(self, model: Model, moved: Collection[str]) -> None:
        nodes, self.key_places = model.main_route
        self.path, self._model = continuous(model.roadmap.consensus[nodes]), model
        self._tight = model.roadmap.half_widths[nodes, 0, -1] <= NO_BLEND_WIDTH
        stages = model.task.stages
        frames = {k: stage.frame for k, stage in enumerate(stages) if stage.frame is not None}
        wanted = [k for k, stage in enumerate(stages) if stage.name in moved]
        fixed = wanted if frames else [*wanted, *self._staying(wanted)]
        frames |= {k: self._base_frame(k) for k in fixed if k not in frames}
        self.framed, floor = sorted(frames), float(self.path[:, 2].min())
        self.anchorings = [Anchoring(stages[k], frames[k], floor) for k in self.framed]
        self.places = self.key_places[self.framed].tolist()
        stations = [
            Station(int(self.key_places[k]), frames[k].approach, frames[k].retreat)
            for k in self.framed
        ]
        self.blend = blend(self.path, stations)
        self.is_transit = [_is_transit(stages[a : b + 1]) for a, b in pairwise(self.framed)]
        stretches = compress(pairwise(self.framed), self.is_transit)
        self.transits = frozenset(k for a, b in stretches for k in range(a + 1, b + 1))
        self.key_poses = np.array([stage.pose for stage in stages])
        self.heights = self.key_poses[self.framed, 2]
        self.node_rows = self.blend.at(model.roadmap.progress)

    def is_like(self, other: "Layout") -> bool:
        """Return whether another has the same frames on the same path."""
        return self is other or (
            self.places == other.places and np.array_equal(self.path, other.path)
        )

    def _staying(self, moved: list[int]) -> list[int]:
        """Return the key poses of a skill without objects that keep their places."""
        keys = self._model.task.stages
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

    def last_framed(self, done: int) -> int:
        """Return which of the framed stages is the last that is done with stage `done`."""
        return bisect_right(self.framed, done) - 1

    def _base_frame(self, k: int) -> TaskFrame:
        model, place = self._model, int(self.key_places[k])
        starts = model.roadmap.poses[model.task.marks[:, 0]]
        return TaskFrame(
            shown_tools=model.task.stages[k].pose[None] if k else starts,
            approach=self._rigid(slice(place, None, -1)),
            retreat=self._rigid(slice(place, None)) if k else 0.0,
        )

    def _rigid(self, outwards: slice) -> float:
        """Return how far from a key pose the corridor stays tight."""
        roomy = ~self._tight[outwards]
        if not roomy.any():
            return np.inf
        return max(_extent(self.path[outwards][: roomy.argmax() + 1]), LEAST_RIGID)


def _is_transit(stages: Sequence[Stage]) -> bool:
    """Return whether stages change frame, with no contact kept up but that with the load."""
    first, last = stages[0], stages[-1]
    in_contact = set(first.touches) & set(last.touches) - {first.carried}
    changes_frame = last.frame is not None and not last.frame.follows and last.motion == "transit"
    return changes_frame and last.kind != "push" and not (in_contact and last.loads is None)


def _extent(path: Array) -> float:
    return float(furthest_so_far(path[:, :3])[-1])
