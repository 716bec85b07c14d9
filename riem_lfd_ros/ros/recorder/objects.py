"""The recorder's objects: each new sighting, and which still hold when a recording begins."""

import time
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from rclpy.node import Node

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.ros.common.frames import Frames
from riem_lfd_ros.ros.common.objects import ObjectListener, Sighting
from riem_lfd_ros.ros.recorder.sources import STALE_SECONDS, age

IN_VIEW_SECONDS = 0.5


class _Heard(NamedTuple):
    sighting: Sighting
    moment: float
    tracked: bool  # it came soon after another, so silence means that it is hidden


class ObjectSource:
    """`problem` says why a pose that has arrived cannot be recorded, or is empty."""

    def __init__(self, node: Node, frames: Frames, sources: Mapping[str, str]) -> None:
        self.problem = ""
        self._names = list(sources)
        self._heard: dict[str, _Heard] = {}
        self._last_end = 0.0
        self._listener = ObjectListener(node, frames, sources=sources)
        self._listener.watch(sources)

    def catch_up(self, base_frame: str) -> Iterator[tuple[str, Sighting]]:
        """Yield each object that was seen anew, with its pose in `base_frame`."""
        if not base_frame:
            return
        self.problem = ""
        for name in self._names:
            try:
                sighting = self._listener.latest(name, base_frame)
            except PlanError as error:
                self.problem = str(error) if error.code is Code.FRAME else self.problem
                continue
            if len(sighting.poses) > 1:
                # Only the whole motion would tell which is meant, and rows are written at once.
                self._heard.pop(name, None)
                self.problem = (
                    f"{len(sighting.poses)} parts are seen as {name}; teach with one in view"
                )
                continue
            last = self._heard.get(name)
            if last is None or last.sighting is not sighting:
                tracked = last is not None and age(last.moment) < STALE_SECONDS
                self._heard[name] = _Heard(sighting, time.monotonic(), tracked)
                yield name, sighting

    def present(self) -> dict[str, Array | None]:
        """Return each object's pose (7,) now; None where it may have moved since it was seen."""
        return {name: self._present(self._heard.get(name)) for name in self._names}

    def recording_ended(self) -> None:
        """Note that the objects will now be laid out anew."""
        self._last_end = time.monotonic()

    def _present(self, heard: _Heard | None) -> Array | None:
        if heard is None:
            return None
        seen_once = not heard.tracked and heard.moment > self._last_end
        in_view = heard.sighting.fixed or age(heard.moment) < IN_VIEW_SECONDS
        return heard.sighting.poses[0] if seen_once or in_view else None
