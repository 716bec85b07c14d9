"""Connect the follower to its arm, gripper and controller, as the parameters say."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String

from riem_lfd_ros.errors import Code, PlanError, SettingsError
from riem_lfd_ros.execution.follower.cell import Measured
from riem_lfd_ros.execution.follower.controller import Controller
from riem_lfd_ros.execution.follower.playback import to_nanoseconds
from riem_lfd_ros.execution.follower.solver import Solver
from riem_lfd_ros.files import expand_home
from riem_lfd_ros.ros.common.frames import Frames
from riem_lfd_ros.ros.follower.controllers import CartesianController, JointController
from riem_lfd_ros.ros.follower.grippers import connect_gripper
from riem_lfd_ros.ros.follower.links import JointStates, ToolPoses
from riem_lfd_ros.ros.follower.parameters import FollowerParameters
from riem_lfd_ros.ros.follower.wrenches import Wrenches
from riem_lfd_ros.ros.messages import to_pose_stamped

if TYPE_CHECKING:
    from riem_lfd_ros.robot.arm import Arm

OnReady = Callable[[Solver, Controller, Callable[[], Measured]], None]


class Wiring:
    """The robot's topics. Call `connect` once, and then `poll` steadily."""

    def __init__(self, node: Node, options: FollowerParameters, frames: Frames) -> None:
        self._node, self._options, self._frames = node, options, frames
        self._sources: dict[str, JointStates] = {}
        self._poses: ToolPoses | None = None
        self._arm: Arm | None = None
        self._measured: Measured | None = None
        self._published_stamp, self._publisher = 0, None
        self.publishes_pose = options.mode == "joint" and options.publish_pose
        if self.publishes_pose:
            self._publisher = node.create_publisher(PoseStamped, options.pose_topic, 10)
        self.wrenches = Wrenches(node, frames, options) if options.wrench_topic else None
        self.gripper = connect_gripper(node, self._joint_states, options.urdf, options.settings)

    def connect(self, on_ready: OnReady) -> None:
        """Call `on_ready(solver, controller, sense)` now, or once the URDF has arrived.

        Raises:
            SettingsError: The URDF cannot be used, or Pinocchio is missing.
        """
        node, options = self._node, self._options
        if options.mode == "cartesian":
            self._poses = ToolPoses(node, options.pose_topic, options.base_frame, self._frames)
            controller = CartesianController(node, options.command_topic, options.base_frame)
            on_ready(Solver(options.settings, options.tool_frame), controller, self._poses.read)
            return
        self._joint_states("")
        arm_type, frames = _arm_type(), (options.base_frame, options.tool_frame)
        if options.urdf:
            path = expand_home(Path(options.urdf))
            self._use_arm(arm_type.load(path, *frames, options.package_paths), on_ready)
            return

        def on_description(message: String) -> None:
            if self._arm is None:
                self._use_arm(arm_type(message.data, *frames, options.package_paths), on_ready)

        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        node.create_subscription(String, "robot_description", on_description, latched)

    def poll(self) -> None:
        """Take the states that have arrived, and publish the tool's pose if that is asked for."""
        for source in filter(None, [self._poses, *self._sources.values()]):
            source.poll()
        if self._publisher is not None and self._arm is not None:
            with suppress(PlanError):
                stamp, pose, _ = self._sense()
                if stamp != self._published_stamp:
                    self._published_stamp = stamp
                    self._publisher.publish(to_pose_stamped(pose, stamp, self._options.base_frame))

    def _joint_states(self, topic: str) -> JointStates:
        topic = topic or self._options.joint_states_topic
        if topic not in self._sources:
            self._sources[topic] = JointStates(self._node, topic)
        return self._sources[topic]

    def _sense(self) -> Measured:
        """A driver whose link is dead repeats itself under new stamps, which shows in motion."""
        assert self._arm is not None
        states, names, last = self._joint_states(""), self._arm.joint_names, self._measured
        stamp, joints = states.read(names)
        if last is None or (joints != last.joints).any() or not states.moving(names):
            self._measured = Measured(stamp, self._arm.pose(joints), joints)
            return self._measured
        if stamp - last.stamp >= to_nanoseconds(self._options.settings.state_timeout) // 2:
            raise PlanError(
                Code.NO_STATE,
                f"{states.topic} repeats the same positions under new stamps, though its "
                "velocities are not zero; has the driver lost its link to the robot?",
            )
        return last

    def _use_arm(self, arm: "Arm", on_ready: OnReady) -> None:
        from riem_lfd_ros.execution.follower.joint_solver import JointSolver

        options, self._arm = self._options, arm
        limits = options.joint_acceleration, options.joint_jerk
        solver = JointSolver(options.settings, arm, *limits, options.posture)
        topics = options.command_topic, options.controller_state_topic, options.program_topic
        on_ready(solver, JointController(self._node, *topics, arm.joint_names), self._sense)


def _arm_type() -> type["Arm"]:
    """Import Pinocchio only in joint mode."""
    try:
        from riem_lfd_ros.robot.arm import Arm
    except ImportError as error:
        raise SettingsError(
            f"joint mode needs Pinocchio ({error}): install ros-jazzy-pinocchio, or pip install pin"
        ) from error
    return Arm
