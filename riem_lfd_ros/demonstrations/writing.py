"""Write demonstrations as CSV: a header, the frames as comments, then a row for each sample."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from urllib.parse import urlencode

import numpy as np

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.objects import object_columns
from riem_lfd_ros.demonstrations.wrenches import WRENCH_COLUMNS
from riem_lfd_ros.files import replacing
from riem_lfd_ros.geometry.poses import POSE_COLUMNS
from riem_lfd_ros.text import frame_name

NUMBER_FORMAT = "%.10g"
ROWS_AT_ONCE = 10_000


def csv_head(
    base_frame: str,
    tool_frame: str,
    *,
    timed: bool,
    gripper: bool,
    objects: Iterable[str] = (),
    wrench: bool = False,
    start_joints: Mapping[str, float] | None = None,
) -> str:
    """Return the lines above the data. The header is first, where other tools look for it."""
    names = ["t"] * timed + list(POSE_COLUMNS) + ["gripper"] * gripper
    names += [column for name in objects for column in object_columns(name)]
    if wrench:
        names += WRENCH_COLUMNS
    lines = [",".join(names)]
    for role, frame in (("base", base_frame), ("tool", tool_frame)):
        if frame:
            lines.append(f"# {role}_frame: {frame_name(frame)}")
    if wrench:
        lines.append("# wrench_frame: base")
    if start_joints:
        # As a query string it is one cell to a spreadsheet, whatever the joints are called.
        lines.append(f"# start_joints: {urlencode(start_joints)}")
    return "\n".join(lines) + "\n"


def csv_rows(rows: Sequence[Sequence[float]]) -> str:
    """Return a line for each row, in the order of `csv_head`. NaN becomes an empty cell."""
    line = ",".join([NUMBER_FORMAT] * len(rows[0])) + "\n"
    return "".join(line % tuple(row) for row in rows).replace("nan", "")


def write_csv(demo: Demonstration, path: str | Path) -> None:
    """Write a demonstration, replacing `path` only once all of it is on the disk."""
    columns = (demo.times, demo.poses, demo.gripper, *demo.objects.values(), demo.wrenches)
    table = np.column_stack([column for column in columns if column is not None])
    timed, gripper = demo.times is not None, demo.gripper is not None
    head = csv_head(
        demo.base_frame,
        demo.tool_frame,
        timed=timed,
        gripper=gripper,
        objects=demo.objects,
        wrench=demo.wrenches is not None,
        start_joints=demo.start_joints,
    )
    with replacing(Path(path)) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write(head)
        for start in range(0, len(table), ROWS_AT_ONCE):
            file.write(csv_rows(table[start : start + ROWS_AT_ONCE].tolist()))
