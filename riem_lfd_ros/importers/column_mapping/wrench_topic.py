"""Read a bag's `WrenchStamped` topic onto the rows of the tool's motion."""

from collections.abc import Callable

import numpy as np

from riem_lfd_ros.demonstrations import wrenches
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.transforms import IDENTITY, compose, invert
from riem_lfd_ros.importers.column_mapping.tool_rows import ToolRows
from riem_lfd_ros.importers.formats.bags import WRENCH_TYPES, Bag
from riem_lfd_ros.importers.options import METRES, AmbiguousError, ReadOptions
from riem_lfd_ros.importers.samples import Samples, Wrenches
from riem_lfd_ros.text import frame_name, listed


def read_wrench(
    bag: Bag, tool: Samples, rows: ToolRows, options: ReadOptions, note: Callable[[str], None]
) -> Wrenches | None:
    """Return the wrench of the stated topic, or else of the only one, if that can be placed."""
    asked, topics = options.columns.get("wrench", ""), bag.topics(WRENCH_TYPES)
    if asked.lower() == "none" or not (asked or topics):
        return None
    if asked and bag.find(asked) not in topics:
        raise AmbiguousError(f"it has no wrench on {asked}; it has {listed(topics) or 'none'}")
    if not asked and len(topics) > 1:
        note(f"read without a wrench; --columns wrench=TOPIC takes one of {listed(topics, 5)}")
        return None
    topic = bag.find(asked) or topics[0]
    try:
        in_tool = _in_tool_frame(bag, topic, tool, rows, options)
    except DemonstrationError as error:
        if asked:
            raise DemonstrationError(f"{topic}: {error}") from error
        note(f"read without a wrench, though it has {topic}: {error}")
        return None
    target = options.wrench_acts_on or wrenches.acts_on(topic)
    if not options.wrench_acts_on:
        note(f"read {topic} as the wrench on the {target}; --wrench-acts-on says otherwise")
    return Wrenches(wrenches.WRENCH_SIGNS[target] * in_tool, "tool")


def _in_tool_frame(
    bag: Bag, topic: str, tool: Samples, rows: ToolRows, options: ReadOptions
) -> Array:
    times, readings, frames = [], [], set()
    for received, message in bag.messages(topic):
        times.append(rows.time_of(message, received))
        readings.append(wrenches.message_wrench(message))
        frames.add(frame_name(message.header.frame_id))
    if len(frames) > 1:
        raise DemonstrationError(f"it mixes the frames {listed(sorted(frames))}")
    measured = wrenches.nearest_readings(rows.times, np.array(times), np.array(readings))
    if np.isnan(measured).all():
        raise DemonstrationError("it has no reading while the tool moves")
    frame, tool_frame = frames.pop(), options.tool_frame or frame_name(tool.frames[-1][1])
    if options.wrench_frame == "tool" or (
        frame and frame == tool_frame and not options.wrench_frame
    ):
        return measured
    base_in_tool = invert(tool.poses * np.repeat([METRES[options.unit or "m"], 1.0], [3, 4]))
    if options.wrench_frame == "base":  # its axes alone, as in a table
        return wrenches.in_base_axes(base_in_tool, measured)
    if frame and frame == rows.base_frame:
        sensor_in_base = IDENTITY
    elif {frame, rows.base_frame} <= set(rows.tree.frames()):
        sensor_in_base = rows.tree.poses_at(rows.base_frame, frame, rows.times)
    else:
        raise DemonstrationError(
            f"no TF in the bag leads from its frame {frame!r} to that of the poses; "
            "pass --wrench-frame tool if it is the tool's"
        )
    return wrenches.about_tool(compose(base_in_tool, sensor_in_base), measured)
