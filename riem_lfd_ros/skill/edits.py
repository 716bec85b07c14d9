"""The record of what was changed in a skill since it was taught."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass, field
from typing import Any, NamedTuple

KEY_POSE_NAME = re.compile(r"[^\W\d][\w-]{0,59}")
RECORDING_ACTIONS = ("add", "drop", "trim", "restore")


class KeyPlace(NamedTuple):
    """Where an edited key pose lay. Training may number key poses anew, so a name is not enough.

    Attributes:
        kind: Its stage's, but "hold" or "turn" for one that only moves.
        pose: `x y z qx qy qz qw` before the edit.
        share: How far along the whole skill's path, from 0 to 1.
    """

    kind: str
    pose: list[float]
    share: float


@dataclass(frozen=True)
class Edit:
    """One option of `riem-lfd edit`.

    Attributes:
        action: The option's name, such as "move".
        arguments: Its names and numbers. Key poses come first.
        places: One for each key pose that it names; none for an edit of the recordings.
        objects: Each object's pose in the reference scene, in which its places and offset count.
        start: The tool's first pose there.
        replaced: For a widening, the half-width that was set before; 0 for none.
        lapsed: Whether training removed its key pose. Undoing that training brings it back.
        final: Whether it cut the recordings for good, as in format 2.
    """

    action: str
    arguments: tuple[Any, ...]
    places: tuple[KeyPlace, ...] = field(default=(), hash=False)
    objects: dict[str, list[float]] = field(default_factory=dict, hash=False)
    start: tuple[float, ...] = ()
    replaced: float = 0.0
    lapsed: bool = False
    final: bool = False

    @property
    def words(self) -> tuple[str, ...]:
        """The option as it is typed."""
        typed = (a if isinstance(a, str) else f"{round(a, 6) + 0.0:.10g}" for a in self.arguments)
        return (f"--{self.action}", *typed)

    def __str__(self) -> str:
        return shlex.join(self.words)

    def to_mapping(self) -> dict[str, Any]:
        """Return it as a skill's manifest holds it."""
        return {
            "action": self.action,
            "arguments": list(self.arguments),
            "places": [{"kind": k, "pose": p, "share": s} for k, p, s in self.places],
            "objects": self.objects,
            "start": list(self.start),
            "replaced": self.replaced,
            "lapsed": self.lapsed,
            "final": self.final,
        }

    @classmethod
    def from_mapping(cls, entry: dict[str, Any]) -> Edit:
        """Read what `to_mapping` returned."""
        return cls(
            action=entry["action"],
            arguments=tuple(entry["arguments"]),
            places=tuple(KeyPlace(p["kind"], p["pose"], p["share"]) for p in entry["places"]),
            objects=entry["objects"],
            start=tuple(entry["start"]),
            replaced=entry["replaced"],
            lapsed=entry["lapsed"],
            final=entry["final"],
        )
