"""The follower's numeric settings, each with its meaning and range."""

from dataclasses import dataclass

from riem_lfd_ros.settings import Section, setting


@dataclass(frozen=True)
class FollowerSettings(Section):
    """What the follower accepts, and how it moves."""

    start_tolerance: float = setting(
        0.005, 0.0001, 0.05, "Greatest distance of the tool from a plan's start, m"
    )
    start_degrees: float = setting(2.0, 0.01, 15.0, "Greatest angle from a plan's start, degrees")
    tracking_tolerance: float = setting(
        0.02, 0.001, 0.2, "Distance of the tool from its command that stops the arm, m"
    )
    tracking_degrees: float = setting(
        8.0, 0.1, 45.0, "Angle of the tool from its command that stops the arm, degrees"
    )
    tracking_joint_degrees: float = setting(
        10.0, 0.1, 45.0, "Distance of a joint from its command that stops the arm, degrees"
    )
    success_tolerance: float = setting(
        0.003, 0.0001, 0.05, "Greatest distance from the goal, or from a grasp's pose, m"
    )
    success_degrees: float = setting(1.5, 0.01, 15.0, "Greatest angle from that pose, degrees")
    settle_timeout: float = setting(3.0, 0.2, 60.0, "Time allowed to settle on that pose, s")
    state_timeout: float = setting(0.2, 0.01, 10.0, "Age at which the robot's state is stale, s")
    max_plan_age: float = setting(5.0, 0.1, 600.0, "Greatest age of a plan when it arrives, s")
    preview_timeout: float = setting(120.0, 1.0, 3600.0, "Time that a plan waits for execute, s")

    max_tool_speed: float = setting(0.5, 0.001, 3.0, "Tool speed above which a plan is slowed, m/s")
    max_tool_acceleration: float = setting(
        5.0, 0.01, 20.0, "Tool acceleration limit, a brake included, m/s²"
    )
    max_tool_angular_speed: float = setting(2.0, 0.01, 10.0, "Tool angular speed limit, rad/s")
    max_tool_angular_acceleration: float = setting(
        17.0, 0.01, 50.0, "Tool angular acceleration limit, a brake included, rad/s²"
    )
    joint_margin: float = setting(0.05, 0.0, 0.5, "Gap kept to each joint's position limit, rad")
    min_singular_value: float = setting(
        0.02, 0.001, 0.5, "Least singular value of the tool's Jacobian; below it a pose is singular"
    )
    tool_radius: float = setting(
        0.02, 0.0, 0.5, "Radius of the ball around the tool point that must clear obstacles, m"
    )
    obstacle_margin: float = setting(0.005, 0.001, 0.5, "Gap between a link and an obstacle, m")

    horizon: float = setting(
        0.18, 0.15, 2.0, "Motion in each joint command before its closing brake, s"
    )
    brake_time: float = setting(0.3, 0.1, 1.0, "Duration of a brake, s")
    latency: float = setting(0.03, 0.0, 0.06, "Time that a command takes to the controller, s")
    max_stall: float = setting(
        1.0, 0.0, 30.0, "Longest overrun of this process after which a plan goes on, s"
    )
    takeover_lead: float = setting(
        0.5, 0.15, 5.0, "Least time ahead at which a requested plan takes over, s"
    )
    replan_lead: float = setting(
        0.2, 0.1, 5.0, "The same for the planner's own replan, as around an obstacle, s"
    )

    jog_speed: float = setting(0.1, 0.0, 0.25, "Greatest jog speed, m/s")
    jog_angular_speed: float = setting(0.5, 0.0, 1.0, "Greatest angular jog speed, rad/s")
    jog_timeout: float = setting(0.25, 0.05, 1.0, "Silence after which a jog brakes, s")

    grasp_tolerance: float = setting(
        0.008, 0.0005, 0.05, "Greatest difference of the gripper's width from the shown one, m"
    )
    gripper_timeout: float = setting(10.0, 0.5, 60.0, "Time allowed for the gripper, s")
    gripper_squeeze: float = setting(
        0.02, 0.0, 0.1, "How far inside the object a grasp aims, except with the Franka hand, m"
    )
    gripper_empty_width: float = setting(
        0.001, 0.0001, 0.02, "Width below which closed fingers hold nothing, m"
    )
    gripper_speed: float = setting(
        0.05, 0.005, 0.1, "Speed of the Franka hand, or of fingers on a topic, m/s"
    )
    grasp_force: float = setting(30.0, 1.0, 250.0, "Grasp force of a gripper with an action, N")
    gripper_switch_time: float = setting(
        0.5, 0.0, 10.0, "Time that an on/off tool takes to grip or let go, s"
    )
