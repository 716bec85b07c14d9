"""What training produces, and a skill folder stores."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from dataclasses import field as dataclass_field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.errors import SettingsError
from riem_lfd_ros.geometry.poses import METRES_PER_RADIAN, Array, angle_between, pose_distance
from riem_lfd_ros.settings import PlanningSettings, Settings, Widening
from riem_lfd_ros.skill.arrays import HIDDEN_LAYERS, Edges, Floats, Indices, Limits, Networks
from riem_lfd_ros.skill.edits import Edit
from riem_lfd_ros.skill.forces import ShownForces
from riem_lfd_ros.skill.recordings import by_name
from riem_lfd_ros.skill.stages import Stage
from riem_lfd_ros.slices import pause

LINK_ROOM = 0.001  # what the middle of a link must leave of the corridor's greatest radius
ONE_PASS = 15  # nodes of progress between two that lie on the same pass of the motion

Weights = dict[str, Floats]


@dataclass(frozen=True, eq=False)
class Roadmap:
    """The cleaned demonstrations, as the nodes of a graph.

    Attributes:
        poses: (N, 7), segment after segment.
        consensus: (N, 7) for each, the mean of the demonstrations that take the same route there.
        slowness: (N,) demonstrated seconds per metre; all 0 where no recording has times.
        segment_starts: (S + 1,) where each segment starts, then N.
        pairs: (E, 2) the nodes that each edge joins.
        costs: (E,) what each edge costs.
        axes: (N, 2, 3, 3) the corridor's unit axes of position and of rotation, a row each, in the
            tool frame of the consensus. So moving the poses moves the corridor.
        half_widths: (N, 2, 3) along those axes, in metres and radians, the narrowest first.
        smoothing: (N,) the metres over which a path may be smoothed and keep its detail.
        link_widths: (E,) the least half-width at which each edge is open; 0 if it always is.
        progress: (N,) the fractional index on the recording that the whole skill follows.
        lowest: (N,) the height below which the floor lies by its margin.
        least_widths: (N,) metres that no half-width falls below.
        learnt: (N, 7) the consensus as the networks know it, where it has been moved since.
    """

    poses: Array
    consensus: Array
    slowness: Array
    segment_starts: Indices
    pairs: Indices
    costs: Array
    axes: Array
    half_widths: Array
    smoothing: Array
    link_widths: Array
    progress: Array
    lowest: Array
    least_widths: Array
    learnt: Array | None = None

    @property
    def segments(self) -> list[Array]:
        """The poses of each segment."""
        return [self.poses[first:end] for first, end in pairwise(self.segment_starts)]

    @property
    def is_timed(self) -> bool:
        """Whether the recordings showed a pace."""
        return bool(self.slowness.any())

    def edges(self, limits: Limits) -> Edges:
        """Return the edges that lie in the corridor, in both directions, for the kernels."""
        least = np.maximum(self.least_widths[self.pairs].min(1), limits.least_radius)
        kept = (self.link_widths <= least) | (least >= limits.radius)
        is_link = are_links(self.pairs, self.segment_starts)
        if self.learnt is not None:
            # Two passes that met, such as an end and a start, may have been moved apart.
            pause()
            is_one_pass = np.abs(np.diff(self.progress[self.pairs])[:, 0]) <= ONE_PASS
            meet = np.flatnonzero(kept & is_link & ~is_one_pass)
            now, then = (
                pose_distance(*p[self.pairs[meet].T]) for p in (self.consensus, self.learnt)
            )
            kept[meet] = now <= then + LINK_ROOM
        pairs, costs = self.pairs[kept], self.costs[kept]
        pause()
        here, there = self.poses[pairs.T]
        metres = np.linalg.norm(here[:, :3] - there[:, :3], axis=1)
        pause()
        angles = angle_between(here[:, 3:], there[:, 3:])
        distances = np.hypot(metres, METRES_PER_RADIAN * angles)
        pause()
        room = np.minimum(
            limits.radius - distances / 2, METRES_PER_RADIAN * (limits.angle - angles / 2)
        )
        kept = (room >= LINK_ROOM) | ~is_link[kept]
        source, target = np.r_[pairs[kept], pairs[kept, ::-1]].T
        order = np.argsort(source, kind="stable")
        pause()
        return Edges(
            np.searchsorted(source[order], np.arange(len(self.poses) + 1)),
            target[order],
            np.tile(costs[kept], 2)[order],
            np.tile(distances[kept], 2)[order],
        )

    def limits(self, settings: PlanningSettings) -> Limits:
        """Return the settings as the kernels read them."""
        return Limits(
            settings.max_speed,
            settings.max_acceleration,
            settings.max_angular_speed,
            settings.max_angular_acceleration,
            settings.pace,
            settings.corridor_radius,
            float(np.radians(settings.corridor_degrees)),
            settings.min_corridor_radius,
            settings.floor_margin,
            settings.reach,
        )


def check_pace(roadmap: Roadmap, settings: PlanningSettings) -> None:
    """Raise `SettingsError` for a pace that could have no effect."""
    if settings.pace > 1 and not roadmap.is_timed:
        raise SettingsError(
            f"pace {settings.pace:g} cannot quicken a skill whose recordings have no times: it "
            "already runs at its limits, so raise max_speed and the other limits instead"
        )


def are_links(pairs: Indices, segment_starts: Indices) -> np.ndarray:
    """Return which of (E, 2) edges no demonstration took."""
    return (np.diff(pairs)[:, 0] != 1) | np.isin(pairs[:, 1], segment_starts)


@dataclass(frozen=True)
class Variant:
    """Recordings that do the task in one way, where others differ on purpose.

    Attributes:
        rows: Their rows of `TaskModel.marks`, the most typical first.
        recordings: Their file names, in that order; none in a skill of format 1.
    """

    rows: tuple[int, ...]
    recordings: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class TaskModel:
    """The whole task.

    Attributes:
        stages: In order, from "start" to "end"; none where no recording is unbroken.
        marks: (D, K) the roadmap node at which each unbroken demonstration passes each key pose.
        variants: The first is the fixed one, to which the key poses belong.
        start_chooses: Whether their starts clearly differ, so that the start picks the variant.
        transits: Once it is placed in a scene, the indices of the stages that change their frame.
    """

    stages: tuple[Stage, ...]
    marks: Indices
    variants: tuple[Variant, ...]
    start_chooses: bool
    transits: frozenset[int] = frozenset()

    @cached_property
    def objects(self) -> tuple[str, ...]:
        """The names of the objects that it needs, in the order of their use."""
        names: list[str] = []
        for stage in self.stages:
            if stage.frame is not None:
                names += [stage.controlled, *stage.frame_objects, *stage.touches]
        return tuple(dict.fromkeys(filter(None, names)))

    def legs_of(self, nodes: Indices) -> Indices:
        """Return the leg of each roadmap node, or −1 for one of a broken recording."""
        if not self.stages:
            return np.full(len(nodes), -1)
        marks, last = self.marks.ravel(), len(self.stages) - 1
        mark = np.searchsorted(marks, nodes, "right") - 1
        legs = mark % (last + 1)
        return np.where(legs < last, legs, np.where(marks[mark] == nodes, last - 1, -1))

    def widened(self, least_widths: Array, widen: Iterable[Widening]) -> Array:
        """Return each node's least half-width, or raise `SettingsError` for an unknown key pose."""
        names, widths = [key.name for key in self.stages], least_widths.copy()
        for first, last, radius in widen:
            if unknown := {first, last} - set(names):
                raise SettingsError(
                    f"widen: no key pose is named {unknown.pop()!r:.60}; choose from: "
                    f"{', '.join(names) or 'none'}"
                )
            for begin, end in self.marks[:, sorted([names.index(first), names.index(last)])]:
                widths[begin:end] = np.maximum(widths[begin:end], radius)
        return widths


@dataclass(frozen=True, eq=False)
class Model:
    """A trained skill's contents.

    Attributes:
        quality: The figures that training measured.
        recordings: What it was trained on, after drops and trims; none in a skill of format 1.
        objects: The (7,) pose of each object in the reference scene, where the roadmap lies.
        edits: What was changed since it was taught, in order. The rest already reflects them.
        originals: Every recording as it was read; none where `recordings` are just those.
        unedited: The model before its key poses were edited, from which an undo sets out.
        forces: None where no recording has a wrench.
    """

    vae: Weights
    field: Weights
    roadmap: Roadmap
    task: TaskModel
    settings: Settings
    base_frame: str
    tool_frame: str
    seed: int
    quality: dict[str, Any]
    recordings: tuple[Demonstration, ...] = ()
    objects: Mapping[str, Array] = dataclass_field(default_factory=dict)
    edits: tuple[Edit, ...] = ()
    forces: ShownForces | None = None
    originals: tuple[Demonstration, ...] = ()
    unedited: Model | None = None

    @property
    def whole_recordings(self) -> tuple[Demonstration, ...]:
        """Every recording as it was read, also one that is dropped or trimmed."""
        return self.originals or self.recordings

    @property
    def named_recordings(self) -> dict[str, Demonstration]:
        """The recordings, by their files' names."""
        return by_name(self.recordings)

    @property
    def listed_edits(self) -> tuple[Edit, ...]:
        """The edits that apply, then each widening, which the settings hold."""
        edits = (edit for edit in self.edits if not (edit.lapsed or edit.action == "widen"))
        return (*edits, *(Edit("widen", entry) for entry in self.settings.planning.widen))

    @property
    def main_route(self) -> tuple[slice, Indices]:
        """The nodes that the whole skill follows, and each key pose's index among them."""
        marks = self.task.marks[self.task.variants[0].rows[0]]
        return slice(marks[0], marks[-1] + 1), marks - marks[0]

    def with_stages(self, stages: Iterable[Stage]) -> Model:
        """Return the model with other stages at the same places on its roadmap."""
        return replace(self, task=replace(self.task, stages=tuple(stages)))

    def as_shown(self) -> Model:
        """Return the model fixed to its reference scene, where it needs no objects."""
        return self.with_stages(replace(stage, frame=None) for stage in self.task.stages)

    @cached_property
    def networks(self) -> Networks:
        """The weights, for the kernels."""
        training = self.settings.training
        x, y, z = self.vae["centre"].tolist()
        return Networks(
            _flat(self.vae, "encoder"),
            _flat(self.vae, "decoder"),
            _flat(self.field, "net"),
            training.width,
            training.latent_dimensions,
            training.ode_steps,
            (x, y, z),
            self.vae["scale"].item(),
        )


def _flat(weights: Weights, network: str) -> Floats:
    *hidden, last = (weights[f"{network}.layers.{k}"] for k in range(HIDDEN_LAYERS + 1))
    return np.concatenate([*(matrix.T.ravel() for matrix in hidden), last.ravel()])
