"""The record of what was changed in a skill since it was taught."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass
from typing import Any, NamedTuple

KEY_POSE_NAME = re.compile(r"[^\W\d][\w-]{0,59}")


class KeyPlace(NamedTuple):
    """Where an edited key pose lay. Training may number key poses anew, so a name is not enough.

    Attributes:
        kind: Its stage's, but "hold" or "turn" for one that only moves.
        position: `x y z` before the edit, in the reference scene.
        share: How far along the whole skill's path, from 0 to 1.
    """

    kind: str
    position: tuple[float, ...]
    share: float


@dataclass(frozen=True)
class Edit:
    """One option of `riem-lfd edit`.

    Attributes:
        action: The option's name, such as "move".
        arguments: Its names and numbers. Key poses come first.
        places: One for each key pose that it names; none for an edit of the recordings.
    """

    action: str
    arguments: tuple[Any, ...]
    places: tuple[KeyPlace, ...] = ()

    @property
    def words(self) -> tuple[str, ...]:
        """The option as it is typed."""
        typed = (a if isinstance(a, str) else f"{round(a, 6) + 0.0:.10g}" for a in self.arguments)
        return (f"--{self.action}", *typed)

    def __str__(self) -> str:
        return shlex.join(self.words)

    def to_mapping(self) -> dict[str, Any]:
        """Return it as a skill's manifest holds it."""
        places = [{"kind": k, "position": list(p), "share": s} for k, p, s in self.places]
        return {"action": self.action, "arguments": list(self.arguments), "places": places}

    @classmethod
    def from_mapping(cls, entry: dict[str, Any]) -> Edit:
        """Read what `to_mapping` returned."""
        places = (KeyPlace(p["kind"], tuple(p["position"]), p["share"]) for p in entry["places"])
        return cls(entry["action"], tuple(entry["arguments"]), tuple(places))
