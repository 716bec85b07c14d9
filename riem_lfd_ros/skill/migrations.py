"""Bring a skill of any released format up to the current one, in memory, a version at a time."""

from collections.abc import Callable

import numpy as np

from riem_lfd_ros.skill.contents import Contents
from riem_lfd_ros.skill.format import FORMAT_VERSION


def _from_version_1(contents: Contents) -> None:
    """Version 1 kept no recordings, and called the roadmap's file "demonstrations"."""
    roadmap = contents.parts["roadmap"] = contents.parts.pop("demonstrations")
    for name in ("stroke_starts", "marks"):
        roadmap[name] = roadmap[name].astype(np.int32)
    contents.sections["recordings"] = []
    contents.parts["recordings"] = {}


# Each step changes the contents of its version into those of the next.
MIGRATIONS: dict[int, Callable[[Contents], None]] = {1: _from_version_1}
READABLE_VERSIONS = (*MIGRATIONS, FORMAT_VERSION)


def migrate(contents: Contents, version: int) -> None:
    """Change `contents` in place, from one of `READABLE_VERSIONS` to the current format."""
    for step in range(version, FORMAT_VERSION):
        MIGRATIONS[step](contents)
