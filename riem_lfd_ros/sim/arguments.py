"""The arguments of the simulation.

`ros2 launch` imports this with the system's Python, so it needs only the standard library.
"""

from dataclasses import dataclass, field
from typing import Any

from riem_lfd_ros.sim.panda import BASE_FRAME, TOOL_FRAME

RANDOM = "random"
LAYOUT_FORM = "X Y DEGREES X Y DEGREES"


def _argument(default: bool | str, description: str) -> Any:
    return field(default=default, metadata={"description": description})


@dataclass(frozen=True)
class Arguments:
    """The arguments of sim_franka.launch.py, which are the parameters of sim_franka."""

    skill: str = _argument("", "The skill's folder, or its name in skills; empty for a bundled one")
    skills: str = _argument("", "A folder of skills, which skill or a goal then chooses by name")
    layout: str = _argument(
        "", f"Lay out a block and its target for a pick and place: {RANDOM}, or '{LAYOUT_FORM}'"
    )
    headless: bool = _argument(False, "Run without Gazebo's window")
    rviz: bool = _argument(False, "Start RViz")
    record: bool = _argument(False, "Start the recorder")
    record_folder: str = _argument("demos", "Where the recorder saves")
    auto_execute: bool = _argument(True, "Run each plan without waiting for riem_lfd/execute")
    force_sensor: bool = _argument(False, "Give the wrist a force sensor, which the follower uses")
    block: str = _argument("", "Where to lay a 4 cm cube on the table, as 'X Y' in metres")
    obstacle: str = _argument("", "Where to float a ball that the planner sees, as 'X Y Z'")
    base_frame: str = _argument("", f"{BASE_FRAME}, for a skill whose recordings name no frames")
    tool_frame: str = _argument("", f"{TOOL_FRAME}, likewise")
    config: str = _argument("", "A ROS parameter file for the planner, follower and recorder")
