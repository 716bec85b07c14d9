"""The recorder. Drive it with `riem-lfd teach` in another terminal."""

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription
from riem_lfd_ros.ros.recorder.interface import LAUNCH_ARGUMENTS, launch_parameters


def recorder(context: LaunchContext) -> list[Node]:
    arguments = context.launch_configurations
    file, values = launch_parameters(arguments)
    # A type keeps a folder named 2024 from being read as a number.
    typed = {name: ParameterValue(value, value_type=type(value)) for name, value in values.items()}
    node = Node(
        package="riem_lfd_ros",
        executable="recorder_node",
        namespace=arguments["namespace"] or None,
        parameters=[file, typed] if typed else [file],
        remappings=[("joint_states", arguments["joint_states"])],
        output="screen",
        on_exit=Shutdown(),
    )
    return [node]


def generate_launch_description() -> LaunchDescription:
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in LAUNCH_ARGUMENTS.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=recorder)])
