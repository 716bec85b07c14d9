"""Run the simulated Franka: Gazebo, its bridge, the planner and the follower, as one program."""

import os
import signal
import tempfile
import time
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.node import Node
from sensor_msgs.msg import JointState

from riem_lfd_ros import Skill
from riem_lfd_ros.execution.status import State
from riem_lfd_ros.geometry.poses import format_pose
from riem_lfd_ros.ros.common.parameters import declare
from riem_lfd_ros.ros.common.running import run_node
from riem_lfd_ros.ros.common.status import STATUS_QOS, STATUS_TOPIC, from_status
from riem_lfd_ros.ros.sim.obstacle_sensor import ObstacleSensor
from riem_lfd_ros.sim import franka
from riem_lfd_ros.sim.arguments import Arguments
from riem_lfd_ros.sim.gazebo import SimulationError
from riem_lfd_ros.sim.panda import ARM_JOINTS, BASE_FRAME, TOOL_FRAME
from riem_lfd_ros.sim.processes import Processes, keep_on_loopback
from riem_lfd_ros.sim.scene import choose_scene
from riem_lfd_ros.sim.world import write_world
from riem_lfd_ros.skill.recordings import shown_posture

READY = "the arm is ready"
DISCOVERY_SECONDS = 1.5
# Nodes that publish these would mix with the simulation's, and one may be driving a real arm.
TAKEN_TOPICS = ("/clock", "joint_states", "riem_lfd/commanded", "riem_lfd/trajectory")
SETTLED_RADIANS, SETTLED_SPEED = 5e-4, 5e-3
SETTLING_SECONDS = 15


class SimFranka(Node):
    """Starts the programs, says when the arm is ready, and ends them all if one fails."""

    def __init__(self, folder: Path) -> None:
        super().__init__("sim_franka")
        self._created = time.monotonic()
        arguments = self._declare_arguments()
        franka.find_parts()
        from riem_lfd_ros.sim.placement import start_joints  # needs Pinocchio, just checked for

        scene = choose_scene(arguments)
        skill = Skill.load(scene.skill)
        _check_frames(skill, arguments)
        # A skill whose recordings are all broken has no key poses.
        ends = [key_pose.pose for key_pose in skill.key_poses] or list(skill.demonstrations[0])
        self._start = ends[0]
        # Where a skill ends depends on its objects, so there is no goal to suggest.
        self._goal = None if arguments.layout else ends[-1].tolist()
        urdf = franka.write_description(folder)
        # With objects, the path of the reference scene says nothing of the scenes to come.
        path = np.array([self._start] * 2) if skill.objects else skill.demonstrations[0]
        shown = shown_posture(skill.model.recordings, ARM_JOINTS)
        self._joints = start_joints(urdf, self._start, path, shown)
        world = write_world(folder, self._joints.tolist(), scene.models(), arguments.force_sensor)
        self._waiting = franka.programs(arguments, scene, world, urdf, self.get_namespace())

        self._processes = Processes()
        self._missing = {"planner", "follower", "arm"}
        self._watches = [
            self.create_subscription(DiagnosticStatus, STATUS_TOPIC, self._on_status, STATUS_QOS),
            self.create_subscription(JointState, "joint_states", self._on_joints, 1),
        ]
        self._obstacles = ObstacleSensor(self, scene.obstacles)
        self.create_timer(0.2, self._supervise)

    def _declare_arguments(self) -> Arguments:
        arguments = Arguments(
            **{
                entry.name: declare(self, entry.name, default, entry.metadata["description"])
                for entry in fields(Arguments)
                for default in [getattr(Arguments, entry.name)]
            }
        )
        if not (arguments.headless or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}):
            self.get_logger().warning("there is no display, so Gazebo runs without its window")
            return replace(arguments, headless=True)
        return arguments

    def _supervise(self) -> None:
        if self._watches:  # discovery may take seconds, so this goes on until the arm is ready
            self._check_alone()
        if self._waiting and time.monotonic() - self._created > DISCOVERY_SECONDS:
            while self._waiting:
                self._processes.start(self._waiting.pop(0))
            self.get_logger().info(f"started; Gazebo has GZ_PARTITION={os.environ['GZ_PARTITION']}")
        for name, status in self._processes.ended().items():
            if name == franka.RVIZ:
                self._processes.stop(name)
            elif name == franka.WINDOW and status == 0:
                signal.raise_signal(signal.SIGTERM)
            else:
                hint = "; try headless:=true" if name == franka.WINDOW else ""
                raise SimulationError(f"{name} ended with status {status}; see above{hint}")
        if self._watches and not self._missing and self._obstacles.complete:
            while self._watches:
                self.destroy_subscription(self._watches.pop())
            self._announce()

    def _announce(self) -> None:
        calls = [franka.service_call(None, self.get_namespace())]
        if self._goal is not None:
            calls.insert(0, franka.service_call(self._goal, self.get_namespace()))
        self.get_logger().info(
            f"{READY} at the skill's start, {format_pose(self._start)}. Try:\n  "
            + "\nor, for the whole skill:\n  ".join(calls)
        )

    def _check_alone(self) -> None:
        own = 0 if self._waiting else 1
        for topic in map(self.resolve_topic_name, TAKEN_TOPICS):
            if len(publishers := self.get_publishers_info_by_topic(topic)) > own:
                names = ", ".join(sorted(publisher.node_name for publisher in publishers))
                raise SimulationError(
                    f"another node already publishes {topic} (seen: {names}), so a robot or "
                    "another simulation runs here. End it, or choose another ROS_DOMAIN_ID"
                )

    def _on_status(self, message: DiagnosticStatus) -> None:
        status = from_status(message)
        if status is None or status.state is not State.READY:
            return
        # The planner is ready first by itself, and then once it has found the follower.
        if status.source == "follower" or "follower" in status.values:
            self._missing.discard(status.source)

    def _on_joints(self, message: JointState) -> None:
        if self._waiting or "arm" not in self._missing:
            return
        if not set(ARM_JOINTS) <= set(message.name):
            return
        order = [message.name.index(name) for name in ARM_JOINTS]
        error = np.abs(np.take(message.position, order) - self._joints).max()
        if error < SETTLED_RADIANS and np.abs(message.velocity).max() < SETTLED_SPEED:
            self._missing.discard("arm")
        elif message.header.stamp.sec > SETTLING_SECONDS:
            raise SimulationError(
                f"the arm stays {error:.3f} rad from the start, {format_pose(self._start)}; "
                "is the table or the block in its way?"
            )

    def stop(self) -> None:
        """End the follower, which needs Gazebo to brake the arm, and then the rest."""
        self._processes.stop(franka.FOLLOWER)
        self._processes.stop()


def _check_frames(skill: Skill, arguments: Arguments) -> None:
    named = skill.base_frame or arguments.base_frame, skill.tool_frame or arguments.tool_frame
    if not all(named):
        raise SimulationError(
            "the skill's recordings name no frames. If its poses are those of the hand's tool "
            f"point in the arm's base, add base_frame:={BASE_FRAME} tool_frame:={TOOL_FRAME}"
        )
    if named != (BASE_FRAME, TOOL_FRAME):
        raise SimulationError(
            f"the skill moves {named[1]} in {named[0]}, but the simulated Panda moves "
            f"{TOOL_FRAME} in {BASE_FRAME}"
        )


def main() -> None:
    """Run the simulation until Ctrl-C."""
    keep_on_loopback(os.environ)
    with tempfile.TemporaryDirectory(prefix="riem_lfd_sim_") as folder:
        run_node(lambda: SimFranka(Path(folder)), SimFranka.stop)


if __name__ == "__main__":
    main()
