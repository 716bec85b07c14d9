"""Bring a skill of any released format up to the current one, in memory, a version at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from riem_lfd_ros.demonstrations.findings import Finding, Level
from riem_lfd_ros.geometry.poses import arc_lengths, pose_distance
from riem_lfd_ros.settings import Settings
from riem_lfd_ros.skill import spread
from riem_lfd_ros.skill.contents import Contents
from riem_lfd_ros.skill.format import FORMAT_VERSION, read_segments


def _from_version_1(contents: Contents) -> None:
    """Version 1 kept no recordings, edits or objects, and called the roadmap "demonstrations"."""
    roadmap = contents.parts["roadmap"] = contents.parts.pop("demonstrations")
    roadmap["segment_starts"] = roadmap.pop("stroke_starts")
    for name in ("segment_starts", "marks"):
        roadmap[name] = roadmap[name].astype(np.int32)
    # It stated every setting, so the usual tool_radius was no choice of a ball.
    contents.sections["settings"]["planning"]["tool_shape"] = "auto"
    _version_1_corridor(contents)
    contents.sections |= {"recordings": [], "edits": [], "anchors": [], "objects": {}}
    contents.parts["recordings"] = {}
    quality = contents.sections["quality"]
    quality["findings"] = [finding.to_mapping() for finding in _version_1_findings(quality)]


def _version_1_corridor(contents: Contents) -> None:
    """Version 1 had one width everywhere, and no variants. Find both from its poses."""
    roadmap, keys = contents.parts["roadmap"], contents.sections["key_poses"]
    poses, starts = read_segments(contents)
    pairs = contents.indices("roadmap/pairs", len(poses), None, 2)
    marks = contents.indices("roadmap/marks", len(poses), None, len(keys))
    paths = np.split(poses, starts[1:-1])
    if len(poses) > 100_000 or not all(0 < arc_lengths(path)[-1] < 35 for path in paths):
        raise ValueError("its roadmap is not one that training gives")
    radius = Settings.from_mapping(contents.sections["settings"]).planning.corridor_radius
    parts, together = [], []
    for number in range(len(paths)):
        alignment = spread.align(paths, number, radius)
        parts.append(spread.spread_along(alignment, spread.route_weights(alignment)))
        together += spread.companions(alignment)

    whole, groups = (np.searchsorted(starts, marks[:, :1].ravel(), "right") - 1).tolist(), []
    if whole:
        # The key poses came from one recording's consensus.
        apart = pose_distance(roadmap["consensus"][marks[:, 0]], np.array(keys[0]["pose"]))
        labels, rows = spread.group_labels(together, whole), np.argsort(apart, kind="stable")
        groups = [rows[labels[rows] == label].tolist() for label in dict.fromkeys(labels[rows])]
    contents.sections["variants"] = [{"rows": rows, "recordings": []} for rows in groups]
    contents.sections["start_chooses"] = False
    for key in keys:
        key["at_rest"] = True
    corridor = spread.joined_spread(parts)
    roadmap |= corridor._asdict() | {
        "link_widths": spread.link_widths(poses, corridor, starts, pairs, radius),
        "progress": spread.progress_along(paths, whole[groups[0][0]] if whole else 0),
        "lowest": np.full(len(poses), poses[:, 2].min()),
        "least_widths": np.zeros(len(poses)),
    }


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
