"""Read a bag's objects, from TF frames or pose topics, onto the rows of the tool's motion."""

import numpy as np

from riem_lfd_ros.demonstrations.detections import (
    classified,
    detected_poses,
    detection_header,
    topic_and_class,
)
from riem_lfd_ros.demonstrations.objects import OBJECTS_TOPIC
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import Array, interpolate
from riem_lfd_ros.geometry.transforms import compose
from riem_lfd_ros.importers.column_mapping.tool_rows import ToolRows
from riem_lfd_ros.importers.formats.bags import DETECTOR_TYPES, Bag
from riem_lfd_ros.importers.formats.tf_tree import SILENT_SECONDS
from riem_lfd_ros.importers.options import ReadOptions
from riem_lfd_ros.importers.samples import valid_poses
from riem_lfd_ros.text import frame_name, listed


def object_sources(bag: Bag, options: ReadOptions) -> dict[str, str]:
    """Return each object's topic or TF frame: as `--objects` says, or else the recorder's."""
    topics = bag.topics(DETECTOR_TYPES)
    own = {
        name: topic
        for topic in topics
        if (name := f"/{topic}".partition(f"/{OBJECTS_TOPIC}/")[2])
        and topic != bag.find(options.topic)
    }
    return {
        name: own.get(source)
        or (topic if (topic := bag.find(source)) in topics else None)
        or frame_name(source)
        for name, source in options.objects.items()
    } or own


def read_objects(bag: Bag, sources: dict[str, str], rows: ToolRows) -> dict[str, Array]:
    """Return each object's (N, 7) poses in the tool's base frame, with NaN where it was unseen."""
    if not sources:
        return {}
    at, base, tree = rows.times, rows.base_frame, rows.tree
    objects = {}
    for name, source in sources.items():
        try:
            topic, class_id = topic_and_class(name, source)
            if (found := bag.find(topic) or "") in bag.topics(DETECTOR_TYPES):
                times, poses = _on_topic(bag, found, class_id, rows)
            elif source not in tree.frames():
                raise DemonstrationError(
                    f"it has no such pose topic or TF frame; it has "
                    f"{listed([*bag.topics(DETECTOR_TYPES), *tree.frames()], 100)}"
                )
            elif not base:
                raise DemonstrationError("the poses name no frame; pass --base-frame")
            else:
                seen = tree.sightings(base, source)
                times = np.unique(at[np.isfinite(at)]) if seen is None else seen
                poses = tree.poses_at(base, source, times)
        except DemonstrationError as error:
            raise DemonstrationError(f"the object {name!r}: {error}") from error
        objects[name] = _on_rows(at, times, poses)
    return objects


def _on_topic(bag: Bag, topic: str, class_id: str, tool: ToolRows) -> tuple[Array, Array]:
    """Return a topic's times on the tool's clock, and its poses in the base frame."""
    base, tree = tool.base_frame, tool.tree
    rows, frames, crowded, classes = [], [], 0, set[str]()
    for received, message in bag.messages(topic):
        parts, header = detected_poses(message, class_id), detection_header(message)
        classes.update(own for own, _ in classified(message))
        crowded += len(parts) > 1
        if len(parts) == 1:
            rows.append((tool.time_of(message, received), *parts[0]))
            frames.append(frame_name(header.frame_id) if header else "")
    if crowded > len(rows):
        raise DemonstrationError(f"{topic} mostly shows several parts; teach with one in view")
    if classes and not rows:
        raise DemonstrationError(
            f"{topic} shows no {class_id!r}, only {listed(sorted(classes))}; "
            f"choose a class with --objects NAME={topic}:CLASS"
        )
    table = np.array(rows).reshape(-1, 8)
    times, poses = table[:, 0], table[:, 1:]
    for frame in sorted(set(frames) - {"", base}):
        if not base:
            raise DemonstrationError(
                f"it is in {frame!r}, and the poses name no frame; pass --base-frame"
            )
        if not {frame, base} <= set(tree.frames()):
            raise DemonstrationError(f"it is in {frame!r}, and no TF in the bag leads to {base!r}")
        own = np.array(frames) == frame
        poses[own] = compose(tree.poses_at(base, frame, times[own]), poses[own])
    return times, poses


def _on_rows(at: Array, times: Array, poses: Array) -> Array:
    """Return poses `at` the rows: between close sightings, and at the row nearest to any other."""
    seen = valid_poses(poses)
    times, first = np.unique(times[seen], return_index=True)
    poses, placed = poses[seen][first], np.full((len(at), 7), np.nan)
    rows = np.flatnonzero(np.isfinite(at))
    rows = rows[np.argsort(at[rows], kind="stable")]
    if not (len(times) and len(rows)):
        return placed
    # What was last seen before the motion began lay there at its first row.
    early = times <= at[rows[-1]] + SILENT_SECONDS
    nearest = np.rint(np.interp(times[early], at[rows], np.arange(len(rows)))).astype(int)
    placed[rows[nearest]] = poses[early]
    gaps = np.diff(np.r_[-np.inf, times, np.inf])[np.searchsorted(times, at[rows])]
    if len(between := rows[gaps <= SILENT_SECONDS]):
        placed[between] = interpolate(at[between], times, poses)
    return placed
