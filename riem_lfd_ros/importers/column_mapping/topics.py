"""Choose a bag's topics for the tool and the gripper, and read them as samples."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from riem_lfd_ros.demonstrations.gripper import GripperDescription
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.importers.column_mapping.joints import Chain
from riem_lfd_ros.importers.column_mapping.layout import GRIPPER_WORDS
from riem_lfd_ros.importers.column_mapping.reading import read_samples
from riem_lfd_ros.importers.column_mapping.sightings import object_sources, read_objects
from riem_lfd_ros.importers.column_mapping.tool_rows import ToolRows
from riem_lfd_ros.importers.column_mapping.wrench_topic import read_wrench
from riem_lfd_ros.importers.formats.bags import (
    GLANCE,
    JOINT_TYPES,
    POSE_TYPES,
    STATE_TYPES,
    TF_TYPES,
    Bag,
)
from riem_lfd_ros.importers.formats.table import Table
from riem_lfd_ros.importers.names import has_word, parse_name
from riem_lfd_ros.importers.options import AmbiguousError, ReadOptions
from riem_lfd_ros.importers.samples import Samples
from riem_lfd_ros.importers.widths import GripperColumn
from riem_lfd_ros.text import listed

GRIPPER_JOINT = f"{GRIPPER_WORDS}|drive"
LEAST_JOINT_TRAVEL = 0.003  # radians or metres; a joint that moves less grasps nothing
MIMIC_CORRELATION = 0.95


def read_topics(bag: Bag, options: ReadOptions, note: Callable[[str], None]) -> Iterator[Samples]:
    """Yield the samples of a bag's one motion, with its gripper, objects and wrench."""
    sources = object_sources(bag, options)
    topic = _choose_topic(bag, options, set(sources.values()))
    hand = _read_gripper(bag, options, note)
    if bag.types[topic] in TF_TYPES:
        found = [bag.tf_tree(topic).samples(options, set(sources.values()))]
    else:
        is_joints = bag.types[topic] in JOINT_TYPES
        if is_joints and not options.urdf:
            raise _needs_urdf(bag, topic)
        columns = dict(options.columns) | ({"gripper": "none"} if hand or is_joints else {})
        if bag.find(columns.get("wrench", "")):
            columns["wrench"] = "none"  # it names a topic, not a field of this one
        own = replace(options, topic="", objects={}, columns=columns, urdf=options.urdf * is_joints)
        table = bag.table(topic)
        with table.asking():
            episodes = list(read_samples(table, own))
        for text in table.notes:
            note(text)
        found = [(samples, _received(table)[samples.places - 1]) for samples in episodes]
    for samples, received in found:
        if hand:
            times, column = hand
            latest = np.maximum(np.searchsorted(times, received, side="right") - 1, 0)
            samples = replace(samples, gripper=column._replace(values=column.values[latest]))
        rows = ToolRows(bag, samples, received, options)
        objects = samples.objects | read_objects(bag, sources, rows)
        wrenches = samples.wrenches or read_wrench(bag, samples, rows, options, note)
        yield replace(samples, objects=objects, wrenches=wrenches)


def _received(table: Table) -> Array:
    return table.numbers([len(table.names) - 1])[:, 0]


def _needs_urdf(bag: Bag, topic: str) -> AmbiguousError:
    return AmbiguousError(
        f"{topic} holds joints ({listed(bag.joint_names(topic), 10)}) and no poses; "
        "pass --urdf FILE and --tool-frame LINK"
    )


def _choose_topic(bag: Bag, options: ReadOptions, objects: set[str]) -> str:
    if options.topic and (topic := bag.find(options.topic)):
        return topic
    joints = bag.topics(JOINT_TYPES)
    if options.urdf and joints and not options.topic:
        wanted = Chain(options).joints
        named = {topic: bag.joint_names(topic) for topic in joints}
        if len(fitting := [t for t in joints if set(wanted) <= set(named[t])]) == 1:
            return fitting[0]
        raise AmbiguousError(
            f"several topics hold the URDF's joints; choose with --topic from {listed(fitting)}"
            if fitting
            else f"the URDF's joints are {listed(wanted)}, but it has "
            + listed(dict.fromkeys(name for names in named.values() for name in names))
        )
    poses = [topic for topic in bag.topics(POSE_TYPES | STATE_TYPES) if topic not in objects]
    trees = [topic for topic in bag.topics(TF_TYPES) if not topic.endswith("tf_static")]
    if not poses + trees:
        if joints and not options.topic:
            raise _needs_urdf(bag, joints[0])
        held = listed(sorted(f"{topic} ({kind})" for topic, kind in bag.types.items()))
        raise DemonstrationError(
            f"it has no pose, odometry or TF messages; it has {held or 'none'}"
            + ". --topic reads any topic as columns" * bool(held)
        )
    if len(poses + trees) == 1 and not options.topic:
        return (poses + trees)[0]

    frames = {topic: bag.tf_tree(topic, GLANCE).frames() for topic in trees}
    asked = {options.base_frame, options.tool_frame}
    joining = [topic for topic in trees if asked <= set(frames[topic])]
    if len(joining) == 1 and not options.topic:
        return joining[0]
    choices = [f"--topic {topic}" for topic in poses] + [
        f"--topic {topic} with --base-frame and --tool-frame from {listed(names, 100)}"
        for topic, names in frames.items()
    ]
    problem = f"it has no poses on {options.topic}" if options.topic else "it holds several motions"
    raise AmbiguousError(f"{problem}; choose {', or '.join(choices)}")


def _read_gripper(
    bag: Bag, options: ReadOptions, note: Callable[[str], None]
) -> tuple[Array, GripperColumn] | None:
    """Return when the gripper's values arrived and what they were, from a joint or a topic."""
    asked = options.columns.get("gripper", "")
    if asked.lower() == "none":
        return None
    if asked and (topic := bag.find(asked)) and bag.types[topic] not in JOINT_TYPES:
        return _gripper_topic(bag, topic)
    # The hand's own topic has the longer name, and is fresher than a merged /joint_states.
    topics = {
        joint: topic
        for topic in sorted(bag.topics(JOINT_TYPES), key=len)
        for joint in bag.joint_names(topic)
        if (
            asked in (joint, joint.removesuffix("2") + "1") or bag.find(asked) == topic
            if asked
            else has_word(parse_name(joint).words, GRIPPER_JOINT)
        )
    }
    tables = {topic: bag.table(topic) for topic in set(topics.values())}

    def series(joint: str) -> tuple[Array, Array]:
        table = tables[topics[joint]]
        values = table.numbers([[name.text for name in table.names].index(joint)])[:, 0]
        return _received(table)[np.isfinite(values)], values[np.isfinite(values)]

    found = {
        joint: series(joint)
        for joint, topic in topics.items()
        if any(name.text == joint for name in tables[topic].names)
    }
    found = {joint: pair for joint, pair in found.items() if len(pair[0])}
    if hand := GripperDescription.franka(list(found)):
        times = found[hand.joints[0]][0]
        fingers = np.transpose([np.interp(times, *found[joint]) for joint in hand.joints])
        widths = np.array([hand.width(hand.joints, row) for row in fingers.tolist()])
        return times, GripperColumn(widths, hand.joints[0], "m")
    moving = {j: pair for j, pair in found.items() if asked or np.ptp(pair[1]) > LEAST_JOINT_TRAVEL}
    if moving:
        return _driven_joint(moving, options)
    others = [
        t for t, kind in bag.types.items() if "gripper" in t.lower() and kind not in JOINT_TYPES
    ]
    if others and not (asked or found):
        note(f"read without a gripper; --columns gripper=TOPIC takes one of {listed(others, 5)}")
    return None


def _driven_joint(
    joints: dict[str, tuple[Array, Array]], options: ReadOptions
) -> tuple[Array, GripperColumn]:
    """Choose among joints that mimic each other: one in the stated range, or else above zero."""
    low, high = sorted(options.gripper_range or (0.0, np.inf))

    def misfit(joint: str) -> tuple[float, int]:
        values = joints[joint][1]
        return round(max(low - values.min(), values.max() - high, 0.0), 2), len(joint)

    name = min(joints, key=misfit)
    times, values = joints[name]
    for other in joints.keys() - {name}:
        beside = np.interp(times, *joints[other])
        if (
            np.ptp(values) * np.ptp(beside)
            and abs(np.corrcoef(values, beside)[0, 1]) < MIMIC_CORRELATION
        ):
            raise AmbiguousError(
                f"{listed(joints)} could each be the gripper; choose with --columns gripper=JOINT, "
                "or gripper=none"
            )
    # No length: a joint may be one finger's, and may rise as the hand closes.
    return times, GripperColumn(values, name, options.gripper_unit or "as a joint")


def _gripper_topic(bag: Bag, topic: str) -> tuple[Array, GripperColumn]:
    table = bag.table(topic)
    for word in ("width", "opening", "position", "data", "po"):  # the last is Robotiq's gPO
        if fields := [c for c, name in enumerate(table.names) if name.words[-1:] == (word,)]:
            column = GripperColumn(table.numbers(fields[:1])[:, 0], topic, is_width=word == "width")
            return _received(table), column
    raise DemonstrationError(f"{topic} has no field width, position or data. {table.describe()}")
