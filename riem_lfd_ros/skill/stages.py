"""The stages of a task. Each kind is one class, which everything else reads."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.trajectory import Stop
from riem_lfd_ros.skill.frames import TaskFrame
from riem_lfd_ros.skill.world import WorldState

MOST_FURTHER = 0.1  # metres that an object may go on, if it still moved when the recordings ended


@dataclass(frozen=True, eq=False)
class Outcome:
    """Where a stage leaves an object that it has moved, in the reference scene.

    Attributes:
        position: (3,) where the object then is.
        turn: (4,) the rotation that the stage gave it.
        tolerance: The metres by which it may miss that position.
        angle_tolerance: The radians likewise; infinite unless the stage only turns it.
        heading: (3,) the unit direction in which it still moved when the recordings ended, and so
            may go further; 0 where it came to rest.
    """

    object: str
    position: Array
    turn: Array
    tolerance: float
    angle_tolerance: float = np.inf
    heading: Array = field(default_factory=lambda: np.zeros(3))

    def miss(self, positions: Array) -> Array:
        """Return the metres by which positions (..., 3) in the reference scene miss it."""
        offsets = positions - self.position
        further = np.clip(offsets @ self.heading, 0.0, MOST_FURTHER)
        return np.linalg.norm(offsets - further[..., None] * self.heading, axis=-1)


@dataclass(frozen=True, eq=False)
class Stage:
    """A motion to a key pose, and what happens there. This base kind only moves the tool.

    Attributes:
        name: Its key pose's. It serves as a goal, and as the progress that `after` states.
        pose: (7,) that key pose: the tool at the end of the stage.
        hold: The seconds to stand still there.
        gripper: The width in metres to command there, or None.
        at_rest: False where the tool passes without stopping.
        frame: What the key pose is relative to; None where it lies between two that have a frame.
        anchor: The object of its frame, or of the nearest one; or "".
        controlled: The attached object that it brings into place; "" for the tool itself.
        carried: The object that is attached when it is done; or "".
        touches: The objects that the hand or its load may be in contact with.
        expects: What must hold of the objects when it is done.
    """

    kind: ClassVar[str] = "move"
    kinds: ClassVar[dict[str, type[Stage]]] = {}
    # Whether the hand holds something afterwards; None where the stage does not change that.
    loads: ClassVar[bool | None] = None

    name: str
    pose: Array
    hold: float = 0.0
    gripper: float | None = None
    at_rest: bool = True
    frame: TaskFrame | None = None
    anchor: str = ""
    controlled: str = ""
    carried: str = ""
    touches: tuple[str, ...] = ()
    expects: tuple[Outcome, ...] = ()

    def __init_subclass__(cls) -> None:
        Stage.kinds[cls.kind] = cls

    @property
    def grasp(self) -> bool:
        """Whether its gripper command closes on something."""
        return self.loads is True

    @property
    def frame_objects(self) -> tuple[str, ...]:
        """The objects whose poses it takes to find its frame."""
        frame = self.frame
        if frame is None or frame.follows or not frame.object:
            return ()
        return frame.line or (frame.object,)

    @property
    def motion(self) -> str:
        """How it moves: a "transit" changes over to another frame, and a "path" keeps to one."""
        changes_frame = self.frame is not None and np.isfinite(self.frame.approach)
        return "transit" if changes_frame else "path"

    @property
    def until(self) -> str:
        """What ends it: "arrival", "gripper" or "time"."""
        if self.gripper is not None:
            return "gripper"
        return "time" if self.hold else "arrival"

    def stop(self, time: float) -> Stop:
        """Return its entry in a plan that arrives at `time`."""
        passes = self.gripper is not None and self.until != "gripper"
        return Stop(self.name, time, self.hold, self.gripper, self.grasp, passes)

    def effect(self, world: WorldState, tool: Array) -> WorldState:
        """Return the world after the gripper has done its part, with the tool at a pose."""
        return world

    def action(self) -> str:
        """Return what it does, in a few words."""
        return "move" if self.at_rest else "pass"

    def _width(self) -> str:
        return f"{(self.gripper or 0.0) * 1e3:.0f} mm"


Stage.kinds[Stage.kind] = Stage


class Start(Stage):
    """Readies the hand, wherever the tool is."""

    kind = "start"

    def effect(self, world: WorldState, tool: Array) -> WorldState:
        return world.attach(self.carried, tool) if self.carried else world

    def action(self) -> str:
        if self.gripper is None:
            return f"begin, holding {self.carried}" if self.carried else "begin"
        return f"set the fingers to {self._width()}"


class Grasp(Stage):
    """Closes the gripper on something. A width of 0 stands for an unknown one."""

    kind, loads = "grasp", True

    def effect(self, world: WorldState, tool: Array) -> WorldState:
        return world.attach(self.carried, tool) if self.carried else world

    def action(self) -> str:
        width = f"to {self._width()}" if self.gripper else "on an unknown width"
        return f"close {width}" + (f" and take {self.carried}" if self.carried else "")


class Release(Stage):
    """Brings what the hand holds into place, and opens the gripper."""

    kind, loads = "release", False

    def effect(self, world: WorldState, tool: Array) -> WorldState:
        return world.detach(tool)

    def action(self) -> str:
        bring = f"bring {self.controlled} into place, and " if self.controlled else ""
        return f"{bring}open to {self._width()}"


class Shape(Stage):
    """Sets the fingers' width in passing, without taking or letting go of anything."""

    kind = "shape"

    @property
    def until(self) -> str:
        return "time" if self.hold else "arrival"

    def action(self) -> str:
        return f"set the fingers to {self._width()} on the way"


class Touch(Stage):
    """Makes contact with an object, or works on one that stays where it is."""

    kind = "touch"

    def action(self) -> str:
        return f"touch {self.touches[-1]}" if self.touches else "work there"


class Push(Stage):
    """Moves an object that the hand does not hold."""

    kind = "push"

    def action(self) -> str:
        return f"push {self.touches[-1]}"


class End(Stage):
    """The last motion."""

    kind = "end"

    def action(self) -> str:
        if self.controlled:
            return f"bring {self.controlled} into place"
        return f"push {self.touches[-1]}" if self.touches else "finish"
