"""Where the objects are at one point of a task."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.transforms import compose, invert


@dataclass(frozen=True, eq=False)
class WorldState:
    """The objects, what is attached to the tool, and how far the task is. Poses are (7,).

    Attributes:
        objects: Each known object in the base frame; an attached one where it was picked up.
        attached: The object in the hand, or "".
        object_in_tool: Its pose in the tool's frame; None where that is not known.
        done: The index of the last stage that is done.
    """

    objects: Mapping[str, Array] = field(default_factory=dict)
    attached: str = ""
    object_in_tool: Array | None = None
    done: int = 0

    def with_objects(self, objects: Mapping[str, Array]) -> WorldState:
        """Return the state with some objects at new poses."""
        return replace(self, objects={**self.objects, **objects})

    def attach(self, name: str, tool: Array) -> WorldState:
        """Return the state after the tool has taken an object from where it lies."""
        pose = self.objects.get(name)
        object_in_tool = None if pose is None else compose(invert(tool), pose)
        return replace(self, attached=name, object_in_tool=object_in_tool)

    def detach(self, tool: Array) -> WorldState:
        """Return the state after the tool has let go."""
        return replace(self, objects=self.objects_at(tool), attached="", object_in_tool=None)

    def objects_at(self, tool: Array) -> dict[str, Array]:
        """Return every known object's pose while the tool is at a pose."""
        if self.object_in_tool is None:
            return dict(self.objects)
        return {**self.objects, self.attached: compose(tool, self.object_in_tool)}
