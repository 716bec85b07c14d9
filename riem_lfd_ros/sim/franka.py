"""The programs that make up the simulated Franka, from its launch arguments."""

import os
import sys
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml

from riem_lfd_ros.files import expand_home, share_directory
from riem_lfd_ros.sim.arguments import Arguments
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
from riem_lfd_ros.sim.scene import Scene

GAZEBO, WINDOW, RVIZ, FOLLOWER = "Gazebo", "Gazebo's window", "RViz", "the follower"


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
    arguments: Arguments, scene: Scene, world: Path, urdf: Path, namespace: str = "/"
) -> list[Program]:
    """Return what to run. Parameter files are written beside the `world` file.

    Raises:
        SimulationError: Gazebo, RViz or the user's parameter file is missing.
    """
    gazebo, config = find_gazebo(), share_directory() / "config"
    users = [expand_home(Path(arguments.config))] if arguments.config else []
    if users and not users[0].is_file():
        raise SimulationError(f"config names {users[0]}, which is not a file")

    def ros(name: str, parameters: Mapping[str, Any], *files: Path) -> list[str | Path]:
        own = world.with_name(f"{name}.yaml")
        own.write_text(yaml.safe_dump({"/**": {"ros__parameters": dict(parameters)}}))
        options = [part for file in (*files, own) for part in ("--params-file", file)]
        return ["--ros-args", "-r", f"__ns:={namespace}", *options]

    def node(name: str, parameters: Mapping[str, Any], *defaults: Path) -> Program:
        options = ros(name, {"use_sim_time": True, **parameters}, *defaults, *users)
        return Program(f"the {name}", [*_python_module(f"{name}.node"), *options])

    planner = {
        "skill": str(scene.skill),
        "base_frame": arguments.base_frame,
        "tool_frame": arguments.tool_frame,
        "resume_after": "start",  # a skill that comes back to its start is ambiguous there
    }
    # An argument that is left out must not override the user's file.
    if arguments.skills:
        planner |= {"skills": arguments.skills, "skill": arguments.skill}
    follower = {"urdf": str(urdf), **({} if arguments.auto_execute else {"auto_execute": False})}
    sensor = {"wrench_topic": "sim/wrench"} if arguments.force_sensor else {}
    for_gazebo = gazebo.environment(os.environ)
    chosen = [
        Program(GAZEBO, [gazebo.executable, "sim", "-s", "-r", "-v", "1", world], for_gazebo),
        node("planner", planner, config / "planner.yaml", config / "sim_planner.yaml"),
        node("follower", follower | sensor, config / "follower" / "sim_panda.yaml"),
    ]
    if not arguments.headless:
        view: list[str | Path] = ["-g", "-v", "1", "--gui-config", config / "gazebo_window.config"]
        chosen.append(Program(WINDOW, [gazebo.executable, "sim", *view], for_gazebo))
    if arguments.record:
        recorder: dict[str, Any] = {
            "pose_topic": "current_pose",
            "base_frame": BASE_FRAME,
            "tool_frame": TOOL_FRAME,
        }
        if arguments.layout:
            recorder["objects"] = [body.name for body in scene.objects]
        if arguments.record_folder != Arguments.record_folder:
            recorder["folder"] = arguments.record_folder
        chosen.append(node("recorder", recorder | sensor, config / "recorder.yaml"))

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


def service_call(goal: Sequence[float] | None = None, namespace: str = "/") -> str:
    """Return the shell command that asks for `goal`, a pose, or else for the whole skill."""
    command = f"ros2 service call {namespace.rstrip('/')}/plan_geodesic nav_msgs/srv/GetPlan"
    if goal is None:
        return command
    x, y, z, qx, qy, qz, qw = (f"{value:.4f}" for value in goal)
    position, orientation = f"{{x: {x}, y: {y}, z: {z}}}", f"{{x: {qx}, y: {qy}, z: {qz}, w: {qw}}}"
    return f"{command} '{{goal: {{pose: {{position: {position}, orientation: {orientation}}}}}}}'"


def _ros_gz_bridge() -> Path | None:
    return find_ros_executable("ros_gz_bridge", "parameter_bridge")


def _python_module(name: str) -> list[str]:
    return [sys.executable, "-m", f"riem_lfd_ros.ros.{name}"]
