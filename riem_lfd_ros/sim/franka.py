"""The programs that make up the simulated Franka, from its launch arguments."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml

from riem_lfd_ros.files import example_skill_directory, share_directory
from riem_lfd_ros.sim.bridge import bundled_bridge_file
from riem_lfd_ros.sim.gazebo import (
    HOW_TO_INSTALL,
    Gazebo,
    SimulationError,
    find_gazebo,
    find_ros_executable,
)
from riem_lfd_ros.sim.panda import (
    BASE_FRAME,
    TOOL_FRAME,
    description_folder,
    robot_description,
)
from riem_lfd_ros.sim.processes import Program
from riem_lfd_ros.sim.world import block_model, obstacle_model, post_model

GAZEBO, WINDOW, RVIZ, FOLLOWER = "Gazebo", "Gazebo's window", "RViz", "the follower"


def _argument(default: bool | str, description: str) -> Any:
    return field(default=default, metadata={"description": description})


@dataclass(frozen=True)
class Arguments:
    """The arguments of sim_franka.launch.py, which are the parameters of sim_franka."""

    skill: str = _argument("", "The skill's folder; empty for the bundled example and its post")
    headless: bool = _argument(False, "Run without Gazebo's window")
    rviz: bool = _argument(False, "Start RViz")
    record: bool = _argument(False, "Start the recorder")
    record_folder: str = _argument("demos", "Where the recorder saves")
    auto_execute: bool = _argument(True, "Run each plan without waiting for riem_lfd/execute")
    block: str = _argument("", "Where to lay a 4 cm cube on the table, as 'X Y' in metres")
    obstacle: str = _argument("", "Where to float a ball that the planner sees, as 'X Y Z'")
    base_frame: str = _argument("", f"{BASE_FRAME}, for a skill whose recordings name no frames")
    tool_frame: str = _argument("", f"{TOOL_FRAME}, likewise")
    config: str = _argument("", "A ROS parameter file for the planner, follower and recorder")


def find_parts() -> Gazebo:
    """Return Gazebo, or raise `SimulationError` with how to install the part that is missing."""
    gazebo = find_gazebo()
    if not (_ros_gz_bridge() or gazebo.bindings_folder()):
        raise SimulationError(
            "neither ros_gz_bridge nor Gazebo's bindings for Python "
            f"{sys.version_info.major}.{sys.version_info.minor} are installed. {HOW_TO_INSTALL}"
        )
    description_folder()
    if find_spec("pinocchio") is None:
        raise SimulationError(
            "Pinocchio is not installed: sudo apt install ros-jazzy-pinocchio, or pip install pin"
        )
    return gazebo


def write_description(folder: Path) -> Path:
    """Write the Panda's URDF, and return it."""
    path = folder / "panda.urdf"
    ElementTree.ElementTree(robot_description()).write(path)
    return path


def programs(
    arguments: Arguments, gazebo: Gazebo, world: Path, urdf: Path, namespace: str = "/"
) -> list[Program]:
    """Return what to run. Parameter files are written beside the world."""
    config = share_directory() / "config"
    users = [Path(arguments.config).expanduser()] if arguments.config else []
    if users and not users[0].is_file():
        raise SimulationError(f"config names {users[0]}, which is not a file")

    def ros(name: str, parameters: Mapping[str, Any], *files: Path) -> list[str | Path]:
        own = world.with_name(f"{name}.yaml")
        own.write_text(yaml.safe_dump({"/**": {"ros__parameters": dict(parameters)}}))
        options = [part for file in (*files, own) for part in ("--params-file", file)]
        return ["--ros-args", "-r", f"__ns:={namespace}", *options]

    def node(name: str, parameters: Mapping[str, Any], defaults: Path) -> Program:
        options = ros(name, {"use_sim_time": True, **parameters}, defaults, *users)
        return Program(f"the {name}", [*_python_module(f"{name}.node"), *options])

    planner = {name: getattr(arguments, name) for name in ("skill", "base_frame", "tool_frame")}
    # A skill that comes back to its start is otherwise ambiguous there.
    planner["resume_after"] = "start"
    # An argument that is left out must not override the user's file.
    follower = {"urdf": str(urdf), **({} if arguments.auto_execute else {"auto_execute": False})}
    for_gazebo = gazebo.environment(os.environ)
    chosen = [
        Program(GAZEBO, [gazebo.executable, "sim", "-s", "-r", "-v", "1", world], for_gazebo),
        node("planner", planner, config / "planner.yaml"),
        node("follower", follower, config / "follower" / "sim_panda.yaml"),
    ]
    if not arguments.headless:
        view: list[str | Path] = ["-g", "-v", "1", "--gui-config", config / "gazebo_window.config"]
        chosen.append(Program(WINDOW, [gazebo.executable, "sim", *view], for_gazebo))
    if arguments.record:
        recorder = {
            "pose_topic": "current_pose",
            "base_frame": BASE_FRAME,
            "tool_frame": TOOL_FRAME,
        }
        if arguments.record_folder != Arguments.record_folder:
            recorder["folder"] = arguments.record_folder
        chosen.append(node("recorder", recorder, config / "recorder.yaml"))

    if publisher := find_ros_executable("robot_state_publisher", "robot_state_publisher"):
        options = ros("state", {"use_sim_time": True, "robot_description": urdf.read_text()})
        chosen.append(Program("robot_state_publisher", [publisher, *options]))
    bridged = {"config_file": str(bundled_bridge_file())}
    if bridge := _ros_gz_bridge():
        chosen.append(Program("ros_gz_bridge", [bridge, *ros("bridge", bridged)]))
    else:
        options = ros("relay", {**bridged, "tf_tool_frame": "" if publisher else TOOL_FRAME})
        command = [*_python_module("sim.gazebo_relay"), *options]
        chosen.append(Program("the relay", command, gazebo.bindings_environment(os.environ)))
    if arguments.rviz:
        if (rviz := find_ros_executable("rviz2", "rviz2")) is None:
            raise SimulationError("RViz is not installed: sudo apt install ros-jazzy-rviz2")
        options = ros("rviz", {"use_sim_time": True})
        chosen.append(Program(RVIZ, [rviz, "-d", config / "riem_lfd.rviz", *options]))
    return chosen


def bodies(arguments: Arguments) -> list[str]:
    """Return the SDF models that stand in the world, beside the arm and its table."""
    models = []
    if skill_folder(arguments).resolve() == example_skill_directory().resolve():
        from riem_lfd_ros.demonstrations.synthetic import POST  # a launch file needs no SciPy

        models.append(post_model(POST.centre[0], POST.centre[1], POST.radius, POST.height))
    if arguments.block:
        models.append(block_model(*_place("block", arguments.block, "X Y")))
    if arguments.obstacle:
        models.append(obstacle_model(_place("obstacle", arguments.obstacle, "X Y Z")))
    return models


def skill_folder(arguments: Arguments) -> Path:
    """Return the folder of the chosen skill."""
    return Path(arguments.skill or example_skill_directory()).expanduser()


def service_call(goal: Sequence[float], namespace: str = "/") -> str:
    """Return the shell command that asks for a plan from the current pose to `goal`."""
    x, y, z, qx, qy, qz, qw = (f"{value:.4f}" for value in goal)
    position, orientation = f"{{x: {x}, y: {y}, z: {z}}}", f"{{x: {qx}, y: {qy}, z: {qz}, w: {qw}}}"
    return (
        f"ros2 service call {namespace.rstrip('/')}/plan_geodesic nav_msgs/srv/GetPlan "
        f"'{{goal: {{pose: {{position: {position}, orientation: {orientation}}}}}}}'"
    )


def _place(name: str, text: str, form: str) -> list[float]:
    try:
        numbers = [float(word) for word in text.split()]
    except ValueError:
        numbers = []
    if len(numbers) != len(form.split()) or not all(abs(number) <= 2 for number in numbers):
        raise SimulationError(f"{name} must be '{form}' in metres, from -2 to 2, got {text!r}")
    return numbers


def _ros_gz_bridge() -> Path | None:
    return find_ros_executable("ros_gz_bridge", "parameter_bridge")


def _python_module(name: str) -> list[str]:
    return [sys.executable, "-m", f"riem_lfd_ros.ros.{name}"]
