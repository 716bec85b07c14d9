"""Write a plan as CSV. That of a whole skill is also a recording."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from riem_lfd_ros.demonstrations.objects import object_columns
from riem_lfd_ros.demonstrations.writing import csv_head
from riem_lfd_ros.errors import RiemLfdError
from riem_lfd_ros.files import replacing
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.trajectory import Plan
from riem_lfd_ros.skill.model import Model

HEADER = "t,x,y,z,qx,qy,qz,qw,vx,vy,vz,wx,wy,wz,ax,ay,az,alpha_x,alpha_y,alpha_z"


def write_plan(
    plan: Plan, model: Model, path: Path, rate: float | None, objects: Mapping[str, ArrayLike]
) -> None:
    """Write a plan's waypoints, or samples at `rate` Hz, and the (7,) poses that it was made for.

    Raises:
        RiemLfdError: The path holds anything but an earlier plan.
    """
    if path.exists():
        if not path.is_file():
            raise RiemLfdError(f"--out {path} is not a regular file")
        with path.open("rb") as file:
            if file.read(len(HEADER)) not in (HEADER.encode(), b""):
                raise RiemLfdError(f"{path} exists and is not a plan; name another file")
    table = (plan if rate is None else plan.sample(rate)).table()
    columns, comments = _task_columns(plan, model, table[:, 0], objects) if plan.stops else ({}, [])
    head = "\n".join([",".join([HEADER, *columns]), *comments])
    table = np.column_stack([table, *columns.values()])
    with replacing(path) as scratch:
        np.savetxt(scratch, table, "%.12g", ",", header=head, comments="", encoding="utf-8")


def _task_columns(
    plan: Plan, model: Model, times: Array, objects: Mapping[str, ArrayLike]
) -> tuple[dict[str, Array], list[str]]:
    """Return a whole skill's columns by name, and the comments that name frames and key poses."""
    keys, arrivals = model.task.stages, [stop.time for stop in plan.stops]
    reached = len(keys) - len(arrivals) - 1 + np.searchsorted(arrivals, times + 1e-9)
    columns = {}
    if commands := [key for key in keys if key.gripper is not None]:
        # Where the skill begins with a release, the hand holds something of unknown width.
        widths = [commands[0].gripper if commands[0] is keys[0] else 0.0]
        for key in keys[1:]:
            widths.append(widths[-1] if key.gripper is None else key.gripper)
        columns["gripper"] = np.array(widths)[reached]
    columns["key_pose"] = reached
    for name, pose in objects.items():
        poses = np.full((len(times), 7), np.nan)
        poses[0] = pose
        columns |= dict(zip(object_columns(name), poses.T, strict=True))
    frames = csv_head(model.base_frame, model.tool_frame, timed=True, gripper=False).splitlines()
    return columns, [*frames[1:], *(f"# key_pose {k}: {key.name}" for k, key in enumerate(keys))]
