"""The names that the recorder, its launch file and `riem-lfd teach` share."""

from collections.abc import Mapping
from pathlib import Path

from riem_lfd_ros.errors import SettingsError
from riem_lfd_ros.files import expand_home, share_directory

SERVICES = {action: f"riem_lfd/record/{action}" for action in ("start", "stop", "discard")}
STATE_TOPIC = "riem_lfd/record/state"

# The text parameters, each with its default and description. All are launch arguments too.
PARAMETERS = {
    "folder": ("demos", "Folder for the recordings; a relative one is in the working directory"),
    "base_frame": ("", "Frame to record the poses in; a pose topic's frame_id serves if empty"),
    "tool_frame": ("", "Frame of the tool, whose pose is recorded"),
    "pose_topic": ("", "PoseStamped topic; if empty, TF, or current_pose where tf2_ros is missing"),
    "gripper_joints": (
        "auto",
        "The gripper's driven joints, with commas between; auto takes finger_joints or finds a "
        "Franka hand, and none records no gripper",
    ),
    "objects": ("", "Objects, with commas between: NAME, or NAME=SOURCE for any TF frame or topic"),
    "wrench_topic": ("", "WrenchStamped topic of a force sensor; if empty, no wrench is recorded"),
    "wrench_acts_on": (
        "auto",
        "What that wrench acts on, tool or environment; auto is tool, except on Franka's topics",
    ),
}
# An empty argument leaves the value that the parameter file gives.
LAUNCH_ARGUMENTS = {
    **{
        name: ("", f"{description}. Default: {default}" if default else description)
        for name, (default, description) in PARAMETERS.items()
    },
    "use_sim_time": ("", "true to follow /clock; only poses without stamps need it"),
    "joint_states": ("joint_states", "JointState topic that carries the gripper's joints"),
    "namespace": ("", "Namespace of the node, its services and its relative topics"),
    "params_file": ("", "Parameter file. Default: the package's config/recorder.yaml"),
}


def launch_parameters(arguments: Mapping[str, str]) -> tuple[str, dict[str, str | bool]]:
    """Return the parameter file that the launch arguments name, and the values that they set."""
    default = share_directory() / "config" / "recorder.yaml"
    file = expand_home(Path(arguments.get("params_file") or default))
    if not file.is_file():
        raise SettingsError(f"params_file {file} does not exist")
    values: dict[str, str | bool] = {n: arguments[n] for n in PARAMETERS if arguments.get(n)}
    if simulated := arguments.get("use_sim_time", "").lower():
        if simulated not in ("true", "false"):
            raise SettingsError(f"use_sim_time must be true or false, got {simulated!r}")
        values["use_sim_time"] = simulated == "true"
    return str(file), values
