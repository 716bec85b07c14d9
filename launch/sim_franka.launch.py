"""A Franka Panda in Gazebo, with the planner and the follower."""

from dataclasses import fields

from launch.actions import DeclareLaunchArgument, Shutdown
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription
from riem_lfd_ros.sim.arguments import Arguments


def generate_launch_description() -> LaunchDescription:
    declarations, parameters = [], {}
    for entry in fields(Arguments):
        default, description = str(entry.default).lower(), entry.metadata["description"]
        declarations.append(
            DeclareLaunchArgument(entry.name, default_value=default, description=description)
        )
        value = LaunchConfiguration(entry.name)
        parameters[entry.name] = ParameterValue(value, value_type=type(entry.default))
    simulation = Node(
        package="riem_lfd_ros",
        executable="sim_franka",
        parameters=[parameters],
        output="screen",
        on_exit=Shutdown(),
        # It ends its own programs in order, and needs the time for that.
        sigterm_timeout="15",
    )
    return LaunchDescription([*declarations, simulation])
