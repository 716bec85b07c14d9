"""The nodes that planner.launch.py starts, from its arguments."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from riem_lfd_ros.errors import SettingsError
from riem_lfd_ros.files import expand_home, share_directory
from riem_lfd_ros.sim.gazebo import find_ros_executable

# Each name's default and description.
ARGUMENTS = {
    "skill": ("", "The skill's folder, or its name in `skills`; empty for the bundled example"),
    "skills": ("", "A folder of skills, which `skill` or a goal then chooses by name"),
    "objects": ("", "NAME or NAME=SOURCE, parted by commas; empty for all that a skill needs"),
    "follower": ("", "A follower preset's name, or a parameter file; empty starts no follower"),
    "base_frame": ("", "The frame of the skill's poses, where its recordings name none"),
    "tool_frame": ("", "The frame that was recorded, likewise"),
    "config": ("", "A ROS parameter file, read after the defaults and the preset"),
    "namespace": ("", "The namespace of every node"),
    "rviz": ("false", "Start RViz"),
    "use_sim_time": ("false", "Follow /clock"),
}


class LaunchedNode(NamedTuple):
    """A node to start. `values` override `files`."""

    package: str
    executable: str
    files: list[Path]
    values: dict[str, str | bool]
    arguments: tuple[str, ...] = ()


def launched_nodes(given: Mapping[str, str]) -> list[LaunchedNode]:
    """Return the nodes for these launch arguments, or raise `SettingsError`."""
    arguments = {name: given.get(name, default) for name, (default, _) in ARGUMENTS.items()}
    config = share_directory() / "config"
    users = [expand_home(Path(arguments["config"]))] if arguments["config"] else []
    if users and not users[0].is_file():
        raise SettingsError(f"config names {users[0]}, which is not a file")
    # An argument that is left out must not override the user's file.
    clock: dict[str, str | bool] = {"use_sim_time": True} if _on(arguments, "use_sim_time") else {}
    texts = "skill", "skills", "objects", "base_frame", "tool_frame"
    stated = {key: arguments[key] for key in texts if arguments[key]}
    files = [config / "planner.yaml", *users]
    nodes = [LaunchedNode("riem_lfd_ros", "planner_node", files, {**clock, **stated})]
    if arguments["follower"]:
        files = [_preset(arguments["follower"], config / "follower"), *users]
        nodes.append(LaunchedNode("riem_lfd_ros", "follower_node", files, clock))
    if _on(arguments, "rviz"):
        if find_ros_executable("rviz2", "rviz2") is None:
            raise SettingsError("RViz is not installed: sudo apt install ros-jazzy-rviz2")
        named = str(Path(arguments["skills"], arguments["skill"])) if arguments["skill"] else ""
        frame = arguments["base_frame"] or _recorded_frame(named)
        view = ("-d", str(config / "riem_lfd.rviz"), *(("-f", frame) if frame else ()))
        nodes.append(LaunchedNode("rviz2", "rviz2", [], clock, view))
    return nodes


def _recorded_frame(skill: str) -> str:
    """Read the manifest alone, since a launch file cannot count on the planner's packages."""
    try:
        manifest = json.loads((expand_home(Path(skill)) / "manifest.json").read_bytes())
        return str(manifest["base_frame"]) if skill else ""
    except (OSError, ValueError, KeyError, TypeError):  # the planner says what is wrong with it
        return ""


def _on(arguments: Mapping[str, str], name: str) -> bool:
    if (value := arguments[name].lower()) not in ("true", "false"):
        raise SettingsError(f"{name} must be true or false, got {arguments[name]!r}")
    return value == "true"


def _preset(name: str, folder: Path) -> Path:
    presets = {path.stem: path for path in sorted(folder.glob("*.yaml"))}
    path = presets.get(name, expand_home(Path(name)))
    if not path.is_file():
        raise SettingsError(
            f"follower must be a parameter file or one of {', '.join(presets)}, got {name!r}"
        )
    return path
