"""The follower's parameters. They are read once, at start."""

from dataclasses import dataclass
from pathlib import Path

from rclpy.node import Node

from riem_lfd_ros.demonstrations.wrenches import WRENCH_SIGNS
from riem_lfd_ros.errors import SettingsError
from riem_lfd_ros.files import expand_home
from riem_lfd_ros.robot.settings import FollowerSettings
from riem_lfd_ros.ros.common.parameters import declare, declare_section


@dataclass(frozen=True)
class FollowerParameters:
    """What `declare_parameters` describes."""

    mode: str
    base_frame: str
    tool_frame: str
    command_topic: str
    controller_state_topic: str
    program_topic: str
    auto_execute: bool
    urdf: str
    package_paths: list[Path]
    joint_states_topic: str
    joint_acceleration: list[float]
    joint_jerk: list[float]
    posture: list[float]
    publish_pose: bool
    pose_topic: str
    stream_rate: float
    wrench_topic: str
    wrench_acts_on: str
    settings: FollowerSettings


def declare_parameters(node: Node) -> FollowerParameters:
    """Declare every parameter and return the values, or raise `SettingsError`."""

    def text(name: str, default: str, description: str, *choices: str) -> str:
        return declare(node, name, default, description, choices=choices)

    def per_joint(name: str, default: float, description: str) -> list[float]:
        description += "; one value for all joints, or one for each"
        return declare(node, name, [default], description, limits=(0.1, 1e6))

    folders = declare(node, "package_paths", [""], "Folders that hold the URDF's mesh packages")
    # ROS cannot declare an empty list of numbers.
    meaning = "The joints that an arm with spare ones keeps near; [0] for those it starts with"
    posture = declare(node, "posture", [0.0], meaning, limits=(-100.0, 100.0))
    parameters = FollowerParameters(
        mode=text("mode", "joint", "The kind of controller", "joint", "cartesian"),
        base_frame=text("base_frame", "", "The frame that plans must be in"),
        tool_frame=text("tool_frame", "", "The frame that plans must move"),
        command_topic=text("command_topic", "", "The controller's input"),
        controller_state_topic=text(
            "controller_state_topic",
            "",
            "The joint controller's state; if empty, controller_state beside command_topic",
        ),
        program_topic=text(
            "program_topic", "", "A latched Bool that says whether the robot's program runs"
        ),
        auto_execute=declare(node, "auto_execute", False, "Run a plan without riem_lfd/execute"),
        urdf=text("urdf", "", "A URDF file; if empty, the topic robot_description is read"),
        package_paths=[expand_home(Path(folder)) for folder in folders if folder],
        joint_states_topic=text("joint_states_topic", "joint_states", "The arm's joint states"),
        joint_acceleration=per_joint("joint_acceleration", 5.0, "Limit, rad/s²"),
        joint_jerk=per_joint("joint_jerk", 2500.0, "Limit, rad/s³"),
        posture=[] if posture == [0.0] else posture,
        publish_pose=declare(node, "publish_pose", False, "In joint mode, publish pose_topic"),
        pose_topic=text("pose_topic", "current_pose", "The tool's pose; Cartesian mode reads it"),
        stream_rate=declare(
            node, "stream_rate", 200.0, "Targets a second in Cartesian mode", limits=(50, 500)
        ),
        wrench_topic=text("wrench_topic", "", "A force sensor's WrenchStamped; empty for none"),
        wrench_acts_on=text(
            "wrench_acts_on", "auto", "What that wrench acts on", "auto", *WRENCH_SIGNS
        ),
        settings=declare_section(node, FollowerSettings()),
    )
    required = ["base_frame", "tool_frame", "command_topic"]
    if missing := [name for name in required if not any(getattr(parameters, name))]:
        raise SettingsError(
            f"the follower needs the parameters {', '.join(missing)}; "
            "start it with a preset from config/follower"
        )
    return parameters
