"""What each part of a task is done relative to.

A skill with objects is learnt in one reference scene. Each anchor says how the motion near it
follows an object into any other scene.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.transforms import IDENTITY

ANY_TURN = 0
ROUND_STEPS = 72  # the turns of a round object that are tried
UP = np.array([0.0, 0.0, 1.0])

Action = Literal["start", "grasp", "release", "pass", "end"]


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


@dataclass(frozen=True, eq=False)
class Anchor:
    """A place in the task, and the frame in which the recordings agree there.

    Attributes:
        action: What happens there. "pass" is any work on an object that uses no gripper.
        tool: (7,) the tool's pose there, in the reference scene.
        object: The object that it is relative to; empty for the base frame.
        follows: Whether it keeps the frame of the anchor before it instead, as a drawer's release.
        carried: The object in the hand, which is placed instead of the tool; or empty.
        object_pose: (7,) the object in the reference scene.
        tool_in_carried: (7,) the tool in the carried object's frame; with none, a turn of the hand.
        object_symmetry: The object's.
        effector_symmetry: That of the carried object, or else of the hand.
        any_variant: Whether variants that nobody showed may be used, as a setting asked.
        shown_objects: (D, 7) the object in each recording's own scene.
        shown_tools: (D, 7) the tool likewise.
        spread: The metres by which the recordings typically differ there, in the object's frame.
        certain: Whether they varied enough to tell this frame from every other.
        finger: (3,) from the tool to an open finger, in the tool's frame; 0 where unknown.
        approach: Within these metres the way in moves rigidly; infinite where that is unknown.
        retreat: The same for the way out.
        place: Its index on the whole skill's path.
        key_pose: The name of the key pose there; empty where the tool does not stop.
    """

    action: Action
    tool: Array
    object: str
    follows: bool
    carried: str
    object_pose: Array
    tool_in_carried: Array
    object_symmetry: Symmetry
    effector_symmetry: Symmetry
    any_variant: bool
    shown_objects: Array
    shown_tools: Array
    spread: float
    certain: bool
    finger: Array = field(default_factory=lambda: np.zeros(3))
    approach: float = np.inf
    retreat: float = np.inf
    place: int = 0
    key_pose: str = ""

    @property
    def turns(self) -> int:
        """How many symmetric variants there are, or `ANY_TURN`."""
        return self.object_symmetry.turns * self.effector_symmetry.turns


def fixed_anchor(action: Action, tool: Array) -> Anchor:
    """Return the anchor of a (7,) tool pose that belongs to the base frame."""
    return Anchor(
        action=action,
        tool=tool,
        object="",
        follows=False,
        carried="",
        object_pose=IDENTITY,
        tool_in_carried=IDENTITY,
        object_symmetry=Symmetry(UP),
        effector_symmetry=Symmetry(UP),
        any_variant=False,
        shown_objects=IDENTITY[None],
        shown_tools=tool[None],
        spread=0.0,
        certain=True,
    )
