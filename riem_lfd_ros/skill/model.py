"""What training produces, and a skill folder stores."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.geometry.poses import Array, angle_between, pose_distance
from riem_lfd_ros.settings import PlanningSettings, Settings
from riem_lfd_ros.skill.arrays import HIDDEN_LAYERS, Edges, Floats, Indices, Limits, Networks, Shown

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
    """

    poses: Array
    consensus: Array
    slowness: Array
    segment_starts: Indices
    pairs: Indices
    costs: Array

    @property
    def segments(self) -> list[Array]:
        """The poses of each segment."""
        return [self.poses[first:end] for first, end in pairwise(self.segment_starts)]

    @cached_property
    def shown(self) -> Shown:
        """The nodes, for the kernels."""
        return Shown(self.poses, np.ascontiguousarray(self.poses.T, np.float32), self.slowness)

    @cached_property
    def edges(self) -> Edges:
        """The edges in both directions, for the kernels."""
        source, target = np.r_[self.pairs, self.pairs[:, ::-1]].T
        order = np.argsort(source, kind="stable")
        here, there = self.poses[source[order]], self.poses[target[order]]
        return Edges(
            np.searchsorted(source[order], np.arange(len(self.poses) + 1)),
            target[order],
            np.tile(self.costs, 2)[order],
            pose_distance(here, there),
            angle_between(here[:, 3:], there[:, 3:]),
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
            float(self.poses[:, 2].min() - settings.floor_margin),
            settings.reach,
            settings.tool_radius + settings.obstacle_margin,
        )


@dataclass(frozen=True, eq=False)
class KeyPose:
    """A pose that the whole skill reaches at rest.

    Attributes:
        name: It serves as a goal, and as the progress that `after` states.
        pose: (7,).
        hold: The seconds to stand still there.
        gripper: The width in metres to command there, or None.
        grasp: Whether that command closes the gripper.
    """

    name: str
    pose: Array
    hold: float = 0.0
    gripper: float | None = None
    grasp: bool = False


@dataclass(frozen=True, eq=False)
class KeyPoseSequence:
    """The whole motion, as legs between key poses.

    Attributes:
        key_poses: In order, from "start" to "end"; none where no recording is unbroken.
        marks: (D, K) the roadmap node at which each unbroken demonstration passes each key pose.
    """

    key_poses: tuple[KeyPose, ...]
    marks: Indices


@dataclass(frozen=True, eq=False)
class Model:
    """A trained skill's contents.

    Attributes:
        quality: The figures that training measured.
        recordings: What it was trained on, as it was read; none in a skill of format 1.
    """

    vae: Weights
    field: Weights
    roadmap: Roadmap
    task: KeyPoseSequence
    settings: Settings
    base_frame: str
    tool_frame: str
    seed: int
    quality: dict[str, Any]
    recordings: tuple[Demonstration, ...] = ()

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
