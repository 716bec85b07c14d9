"""The planner, and a follower only where one is named."""

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription
from riem_lfd_ros.ros.planner.launch import ARGUMENTS, launched_nodes


def nodes(context: LaunchContext) -> list[Node]:
    arguments = context.launch_configurations
    return [
        Node(
            package=node.package,
            executable=node.executable,
            namespace=arguments["namespace"] or None,
            parameters=[
                *node.files,
                # A type keeps a folder named 2024 from being read as a number.
                {key: ParameterValue(v, value_type=type(v)) for key, v in node.values.items()},
            ],
            arguments=list(node.arguments),
            output="screen",
            on_exit=None if node.package == "rviz2" else Shutdown(),
        )
        for node in launched_nodes(arguments)
    ]


def generate_launch_description() -> LaunchDescription:
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=nodes)])
