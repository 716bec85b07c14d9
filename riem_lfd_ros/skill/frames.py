"""Task frames: what the end of a stage is relative to.

A skill with objects is learnt in one reference scene. A task frame says how the motion near the
end of its stage follows an object into any other scene.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.transforms import IDENTITY

ANY_TURN = 0
ROUND_STEPS = 72  # the turns of a round object that are tried
UP = np.array([0.0, 0.0, 1.0])


@dataclass(frozen=True, eq=False)
class Symmetry:
    """The rotations that change nothing.

    Attributes:
        axis: (3,) a unit vector in the thing's own frame, through its origin.
        turns: How many ways round the axis are alike, or `ANY_TURN`.
    """

    axis: Array
    turns: int = 1

    @property
    def is_round(self) -> bool:
        return self.turns == ANY_TURN

    @cached_property
    def rotations(self) -> Array:
        """(K, 7) poses, the identity first."""
        count = ROUND_STEPS if self.is_round else self.turns
        half = np.pi * np.arange(count) / count
        return np.c_[np.zeros((count, 3)), np.outer(np.sin(half), self.axis), np.cos(half)]


NO_SYMMETRY = Symmetry(UP)


@dataclass(frozen=True, eq=False)
class TaskFrame:
    """The frame in which the recordings agree at the end of a stage. The default is the base.

    The effector is what the stage brings into place: the attached object, or else the hand.

    Attributes:
        shown_tools: (D, 7) the tool there, in each recording's own scene.
        shown_objects: (D, 7) the frame likewise.
        object: The object at its origin, as it lay when the stage began; empty for the base.
        line: Two objects, if its x axis points from the first to the second.
        follows: Whether it is the frame of the stage before, as at a drawer's release.
        object_pose: (7,) the frame in the reference scene.
        tool_in_effector: (7,) the tool in the attached object's frame, or a turn of the hand.
        any_variant: Whether symmetric turns that nobody showed may be used, as a setting asked.
        spread: The metres by which the recordings typically differ in it.
        finger: (3,) from the tool to an open finger, in the tool's frame; 0 where unknown.
        approach: Within these metres the way in moves rigidly; infinite where that is unknown.
        retreat: The same for the way out.
    """

    shown_tools: Array
    shown_objects: Array = field(default_factory=lambda: IDENTITY[None])
    object: str = ""
    line: tuple[str, ...] = ()
    follows: bool = False
    object_pose: Array = field(default_factory=IDENTITY.copy)
    tool_in_effector: Array = field(default_factory=IDENTITY.copy)
    object_symmetry: Symmetry = NO_SYMMETRY
    effector_symmetry: Symmetry = NO_SYMMETRY
    any_variant: bool = False
    spread: float = 0.0
    finger: Array = field(default_factory=lambda: np.zeros(3))
    approach: float = np.inf
    retreat: float = np.inf

    @property
    def turns(self) -> int:
        """How many symmetric turns there are, or `ANY_TURN`."""
        return self.object_symmetry.turns * self.effector_symmetry.turns


def line_frame(origin: Array, first: Array, second: Array) -> Array:
    """Return upright poses (..., 7) at `origin` whose x axis points from one pose to another."""
    half = np.arctan2(second[..., 1] - first[..., 1], second[..., 0] - first[..., 0]) / 2
    turn = np.stack([0 * half, 0 * half, np.sin(half), np.cos(half)], axis=-1)
    return np.concatenate([origin[..., :3], turn], axis=-1)
