"""Bring a skill of any released format up to the current one, in memory, a version at a time."""

import math
from collections.abc import Callable, Iterator
from itertools import count, pairwise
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


def _from_version_2(contents: Contents) -> None:
    """Version 2 kept its key poses apart from its anchors, and knew no outcomes."""
    keys, anchors = contents.sections.pop("key_poses"), contents.sections.pop("anchors")
    roadmap = contents.parts["roadmap"]
    marks = contents.indices("roadmap/marks", len(roadmap["poses"]), None, len(keys))
    stages = [_version_2_stage(key, k, len(keys)) for k, key in enumerate(keys)]
    contents.sections["stages"] = stages
    _version_2_edits(contents.sections, keys)
    if not anchors:
        return
    main = contents.sections["variants"][0]["rows"][0]
    for anchor in anchors:
        places = (marks[main] - marks[main, 0]).tolist()
        k = _version_2_stage_of(anchor, stages, places)
        if k is None:
            # It lay between two key poses, and now gets one that the tool passes.
            k = int(np.searchsorted(places[:-1], anchor["place"], "right"))
            nodes = [
                first + np.abs(roadmap["progress"][first : last + 1] - anchor["place"]).argmin()
                for first, last in marks[:, k - 1 : k + 1]
            ]
            marks = np.insert(marks, k, nodes, axis=1)
            taken = {stage["name"] for stage in stages}
            name = next(n for n in (f"touch_{number}" for number in count(1)) if n not in taken)
            key = {"name": name, "pose": anchor["tool"], "hold": 0.0, "gripper": None}
            stages.insert(k, _version_2_stage(key | {"at_rest": False}, k, len(stages) + 1))
        stages[k]["frame"] = anchor | {"line": [], "tool_in_effector": anchor["tool_in_carried"]}
        if stages[k]["kind"] == "move" and anchor["object"]:
            stages[k] |= {"kind": "touch", "touches": [anchor["object"]]}
    roadmap["marks"] = marks.astype(np.int32)
    _version_2_objects(stages, marks[main].tolist())


def _version_2_edits(sections: dict[str, Any], keys: list[dict[str, Any]]) -> None:
    """Its edits all count in its reference scene, and its drops and trims were for good."""
    for edit in sections["edits"]:
        for place in edit["places"]:
            apart = [math.dist(key["pose"][:3], place["position"]) for key in keys]
            place["pose"] = place["position"] + keys[np.argmin(apart)]["pose"][3:]
        edit |= {"objects": sections["objects"], "start": keys[0]["pose"] if keys else []}
        edit |= {"replaced": 0.0, "lapsed": False, "final": not edit["places"]}


def _version_2_stage(key: dict[str, Any], k: int, total: int) -> dict[str, Any]:
    if k in (0, total - 1):
        kind = "end" if k else "start"
    elif key["gripper"] is None:
        kind = "move"
    else:
        kind = "grasp" if key["grasp"] else "release"
    objects = {"anchor": "", "controlled": "", "carried": "", "touches": [], "expects": []}
    return key | objects | {"kind": kind, "frame": None}


def _version_2_stage_of(
    anchor: dict[str, Any], stages: list[dict[str, Any]], places: list[int]
) -> int | None:
    """Return the stage that ends at an anchor, if one does."""
    kind = "move" if anchor["action"] == "pass" else anchor["action"]
    for k, stage in enumerate(stages):
        if stage["kind"] == kind and places[k] == anchor["place"] and stage["frame"] is None:
            return k
    return None


def _version_2_objects(stages: list[dict[str, Any]], nodes: list[int]) -> None:
    """Fill in each stage's objects from those that have a frame."""
    framed, anchors = [k for k, stage in enumerate(stages) if stage["frame"]], {0: ""}
    for before, k in pairwise(framed):
        frame = stages[k]["frame"]
        anchors[k] = anchors[before] if frame["follows"] else frame["object"]
        for j in range(before + 1, k + 1):
            stages[j - 1]["carried"] = stages[j]["controlled"] = frame["carried"]
    for k, stage in enumerate(stages):
        stage["anchor"] = anchors[min(framed, key=lambda j: (abs(nodes[j] - nodes[k]), j != k))]
        in_hand = dict.fromkeys(filter(None, [stage["controlled"], stage["carried"]]))
        stage["touches"] = [*in_hand, *stage["touches"]]


# Each step changes the contents of its version into those of the next.
MIGRATIONS: dict[int, Callable[[Contents], None]] = {1: _from_version_1, 2: _from_version_2}
READABLE_VERSIONS = (*MIGRATIONS, FORMAT_VERSION)


def migrate(contents: Contents, version: int) -> None:
    """Change `contents` in place, from one of `READABLE_VERSIONS` to the current format."""
    for step in range(version, FORMAT_VERSION):
        MIGRATIONS[step](contents)
