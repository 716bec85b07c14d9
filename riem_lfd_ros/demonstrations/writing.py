"""Write demonstrations as CSV: a header, the frames as comments, then a row for each sample."""

from pathlib import Path

import numpy as np

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.options import frame_name
from riem_lfd_ros.files import replacing
from riem_lfd_ros.geometry.poses import POSE_COLUMNS

NUMBER_FORMAT = "%.10g"


def csv_head(base_frame: str, tool_frame: str, *, timed: bool, gripper: bool) -> str:
    """Return the lines above the data. The header is first, where other tools look for it."""
    lines = [",".join(["t"] * timed + list(POSE_COLUMNS) + ["gripper"] * gripper)]
    for role, frame in (("base", base_frame), ("tool", tool_frame)):
        if frame:
            lines.append(f"# {role}_frame: {frame_name(frame)}")
    return "\n".join(lines) + "\n"


def write_csv(demo: Demonstration, path: str | Path) -> None:
    """Write a demonstration, replacing `path` only once all of it is on the disk."""
    columns = [column for column in (demo.times, demo.poses, demo.gripper) if column is not None]
    timed, gripper = demo.times is not None, demo.gripper is not None
    with replacing(Path(path)) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write(csv_head(demo.base_frame, demo.tool_frame, timed=timed, gripper=gripper))
        np.savetxt(file, np.column_stack(columns), NUMBER_FORMAT, ",")
