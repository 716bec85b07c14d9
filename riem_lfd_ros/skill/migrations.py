"""Bring a skill of any released format up to the current one, in memory, a version at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from riem_lfd_ros.demonstrations.findings import Finding, Level
from riem_lfd_ros.skill.contents import Contents
from riem_lfd_ros.skill.format import FORMAT_VERSION


def _from_version_1(contents: Contents) -> None:
    """Version 1 kept no recordings, and called the roadmap's file "demonstrations"."""
    roadmap = contents.parts["roadmap"] = contents.parts.pop("demonstrations")
    roadmap["segment_starts"] = roadmap.pop("stroke_starts")
    for name in ("segment_starts", "marks"):
        roadmap[name] = roadmap[name].astype(np.int32)
    contents.sections["recordings"] = []
    contents.parts["recordings"] = {}
    quality = contents.sections["quality"]
    quality["findings"] = [finding.to_mapping() for finding in _version_1_findings(quality)]


def _version_1_findings(quality: dict[str, Any]) -> Iterator[Finding]:
    """Version 1 noted only broken and unlike recordings, and refused trial plans."""
    for recording in quality["recordings"]:
        name, distance = recording["name"], recording["disagrees_by_mm"]
        if not recording["whole"]:
            message = f"Redo {name}: a tracking jump or a gap hides a part of its motion."
            yield Finding("Jump or gap", Level.FAULT, message)
        elif distance is not None:
            message = f"{name} lies {distance:.0f} mm from the most similar recording."
            yield Finding("Distance from the most similar", Level.FAULT, message, distance / 1000)
    if refused := quality["refused_share"]:
        message = f"{refused:.0%} of trial plans were refused."
        yield Finding("Trial plans refused", Level.FAULT, message, refused, 0.0, "share")
    yield Finding(
        "Recordings",
        Level.UNCHECKED,
        "This skill was trained in format 1, with no check of where its recordings grasp, release "
        "and end. Train it again, or run `riem-lfd inspect` on its recordings.",
    )


# Each step changes the contents of its version into those of the next.
MIGRATIONS: dict[int, Callable[[Contents], None]] = {1: _from_version_1}
READABLE_VERSIONS = (*MIGRATIONS, FORMAT_VERSION)


def migrate(contents: Contents, version: int) -> None:
    """Change `contents` in place, from one of `READABLE_VERSIONS` to the current format."""
    for step in range(version, FORMAT_VERSION):
        MIGRATIONS[step](contents)
