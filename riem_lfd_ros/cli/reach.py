"""`riem-lfd reach`, and the arm that it and `plan` take."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from riem_lfd_ros.cli.app import app, in_home
from riem_lfd_ros.errors import RiemLfdError

if TYPE_CHECKING:
    from riem_lfd_ros.learning.skill import Skill
    from riem_lfd_ros.robot.arm import Arm

BaseLink = Annotated[
    str, typer.Option(metavar="LINK", help="The URDF's base link.  [default: the skill's]")
]
ToolLink = Annotated[
    str, typer.Option(metavar="LINK", help="The URDF's tool link.  [default: the skill's]")
]


def load_arm(urdf: Path, skill: Skill, base_frame: str, tool_frame: str) -> Arm:
    """Return a URDF's arm, between the links that the user or else the skill names."""
    from riem_lfd_ros.robot.arm import Arm

    base_frame, tool_frame = base_frame or skill.base_frame, tool_frame or skill.tool_frame
    if not (base_frame and tool_frame):
        raise RiemLfdError("the skill names no frames, so give --base-frame and --tool-frame")
    return Arm.load(urdf, base_frame, tool_frame)


@app.command()
def reach(
    skill_folder: Annotated[Path, typer.Argument(metavar="SKILL", help="A skill with objects.")],
    urdf: Annotated[Path, typer.Option(metavar="FILE", help="The arm.")],
    base_frame: BaseLink = "",
    tool_frame: ToolLink = "",
    out: Annotated[
        Path, typer.Option(metavar="FILE.png", callback=in_home, help="The picture to write.")
    ] = Path("reach.png"),
) -> None:
    """Draw where each object may lie for an arm, and how long the task takes there."""
    from riem_lfd_ros.learning.skill import Skill
    from riem_lfd_ros.report.reach_map import map_reach, save_reach_maps

    skill = Skill.load(skill_folder)
    maps = map_reach(skill, load_arm(urdf, skill, base_frame, tool_frame))
    save_reach_maps(maps, out)
    print(*maps, f"Wrote {out}", sep="\n")
