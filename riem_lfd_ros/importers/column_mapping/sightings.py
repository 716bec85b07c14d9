"""Read a bag's objects, from TF frames or pose topics, onto the rows of the tool's motion."""

import numpy as np

from riem_lfd_ros.demonstrations.objects import OBJECTS_TOPIC
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import Array, interpolate
from riem_lfd_ros.geometry.transforms import compose, message_pose, message_seconds
from riem_lfd_ros.importers.formats.bags import POSE_TYPES, TF_TYPES, Bag
from riem_lfd_ros.importers.formats.tf_tree import SILENT_SECONDS, TfTree
from riem_lfd_ros.importers.options import ReadOptions
from riem_lfd_ros.importers.samples import Samples, valid_poses
from riem_lfd_ros.text import frame_name, listed

SAME_CLOCK = 1.0  # seconds by which two topics' delays may differ, if one clock stamps both


def object_sources(bag: Bag, options: ReadOptions) -> dict[str, str]:
    """Return each object's topic or TF frame: as `--objects` says, or else the recorder's."""
    topics = bag.topics(POSE_TYPES)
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


def read_objects(
    bag: Bag, sources: dict[str, str], tool: Samples, received: Array, options: ReadOptions
) -> dict[str, Array]:
    """Return each object's (N, 7) poses in the tool's base frame, with NaN where it was unseen.

    Args:
        received: (N,) when the bag received each of the tool's samples.
    """
    if not sources:
        return {}
    stamps = tool.clocks[0].stamps if tool.clocks else received
    stamped = stamps > 0
    runs = stamped.any() and np.ptp(stamps[stamped]) > 0
    delay = float(np.median((received - stamps)[stamped])) if runs else 0.0
    at = np.where(stamped & runs, stamps, received - delay)
    base = options.base_frame or frame_name(tool.frames[-1][0])
    trees = [topic for topic in bag.topics(TF_TYPES) if not topic.endswith("tf_static")]
    topic = bag.find(options.topic) if bag.find(options.topic) in trees else None
    tree = bag.tf_tree(topic or next(iter(trees), "/tf"))

    objects = {}
    for name, source in sources.items():
        try:
            if source in bag.topics(POSE_TYPES):
                times, poses = _on_topic(bag, source, delay, tree, base)
            elif source not in tree.frames():
                raise DemonstrationError(
                    f"it has no such pose topic or TF frame; it has "
                    f"{listed([*bag.topics(POSE_TYPES), *tree.frames()], 100)}"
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


def _on_topic(bag: Bag, topic: str, delay: float, tree: TfTree, base: str) -> tuple[Array, Array]:
    """Return a topic's times on the tool's clock, and its poses in `base`."""
    rows, frames = [], []
    for received, message in bag.messages(topic):
        rows.append((received - delay, message_seconds(message), *message_pose(message)))
        frames.append(frame_name(message.header.frame_id) if hasattr(message, "header") else "")
    table = np.array(rows).reshape(-1, 9)
    arrivals, stamps, poses = table[:, 0], table[:, 1], table[:, 2:]
    times = np.where(np.abs(stamps - arrivals) <= SAME_CLOCK, stamps, arrivals)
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
