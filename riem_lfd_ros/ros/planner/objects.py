"""Bring the objects that TF and topics show to the coordinator."""

from collections.abc import Callable, Iterable

from rclpy.node import Node

from riem_lfd_ros.errors import PlanError
from riem_lfd_ros.execution.protocol import NANOSECONDS
from riem_lfd_ros.planning.detections import Detections
from riem_lfd_ros.ros.common.frames import Frames
from riem_lfd_ros.ros.common.objects import ObjectListener, Sighting, declare_objects
from riem_lfd_ros.ros.common.parameters import declare


class ObjectReader:
    """Declares the parameters on objects, and fills `detections`."""

    def __init__(self, node: Node, frames: Frames) -> None:
        description = "The objects to read, as NAME or NAME=SOURCE; with none, all that skills need"
        sources = declare_objects(node, description)
        self._node, self._listener = node, ObjectListener(node, frames, sources=sources)
        self._named = list(sources)
        max_age = declare(
            node,
            "max_object_age",
            2.0,
            "Greatest age of an object's pose at a request, s",
            limits=(0.05, 3600.0),
        )
        self.detections = Detections(max_age)
        self._needed: set[str] = set()
        self._base_frame = ""
        self._listener.watch(self._named)

    def watch(self, names: Iterable[str]) -> None:
        """Read these objects too, where the parameter `objects` allows it."""
        self._needed.update(names)
        self._listener.watch(self._named or self._needed)

    def read(self, base_frame: str, tell: Callable[[str, Sighting], None] | None = None) -> None:
        """Take each object's latest pose, and `tell` of it too."""
        if base_frame != self._base_frame:
            self._base_frame = base_frame
            self.detections.clear()
        for name in self._needed:
            if self._named and name not in self._named:
                problem = f"object {name!r} is not in the parameter objects, {self._named}"
                self.detections.note_problem(name, problem)
                continue
            try:
                sighting = self._listener.latest(name, base_frame)
            except PlanError as error:
                self.detections.note_problem(name, str(error))
                continue
            stamp = self._node.get_clock().now().nanoseconds if sighting.fixed else sighting.stamp
            self.detections.add(name, sighting.poses, stamp / NANOSECONDS)
            if tell is not None:
                tell(name, sighting)
