"""A stand-in robot on real DDS, with a real follower process, on a clock that it publishes."""

import threading
import time
from contextlib import ExitStack

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseStamped
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger
from support.arm import (
    BASE,
    FINGERS,
    HOME,
    JOINTS,
    MILLISECOND,
    SECOND,
    TOOL,
    Hand,
    TrajectoryController,
    panda,
    panda_urdf,
)
from support.ros import Probe, start_node, unique_namespace, wait_until
from trajectory_msgs.msg import JointTrajectory, MultiDOFJointTrajectory

from riem_lfd_ros.execution.protocol import ExecutionRequest, next_id
from riem_lfd_ros.execution.status import State
from riem_lfd_ros.files import share_directory
from riem_lfd_ros.ros import messages
from riem_lfd_ros.ros.common.status import STATUS_QOS, STATUS_TOPIC, from_status

FOLLOWER = "riem_lfd_ros.ros.follower.node"
PRESETS = share_directory() / "config" / "follower"
STEP = 10 * MILLISECOND
ARM_TOPIC, HAND_TOPIC = "sim/arm/joint_trajectory", "sim/hand/joint_trajectory"


class FollowerHost(ExitStack):
    """Starts a follower in a namespace of its own, and talks to it as a planner does."""

    frames = BASE, TOOL

    def __init__(self, preset, parameters):
        super().__init__()
        self.namespace, self.parameters = unique_namespace(), parameters
        self.preset = PRESETS / f"{preset}.yaml"
        self.reports, self.commanded, self.last_id = [], None, 0
        self.probe = self.enter_context(Probe(self.namespace))
        node = self.probe.node
        node.create_subscription(
            DiagnosticStatus,
            STATUS_TOPIC,
            lambda m: self.reports.append(from_status(m)),
            STATUS_QOS,
        )
        node.create_subscription(
            MultiDOFJointTrajectory, messages.COMMANDED_TOPIC, self._on_commanded, 1
        )

    def _on_commanded(self, message):
        self.commanded = messages.from_commanded(message)

    @property
    def now(self):
        return time.time_ns()

    def start(self, module, parameters, **options):
        remap = {"/clock": f"{self.namespace}/clock"}
        return self.enter_context(start_node(module, parameters, self.namespace, remap, **options))

    def start_follower(self, ready=True):
        self.follower = self.start(FOLLOWER, self.parameters, params_file=self.preset)
        self._plans = self.probe.publisher(
            MultiDOFJointTrajectory, messages.TRAJECTORY_TOPIC, timeout=90
        )
        if ready:
            self.wait_for(0, State.READY)
        return self

    def send(self, trajectory, edit=lambda message: None, **fields):
        self.last_id = next_id(self.now, self.last_id)
        message = messages.to_trajectory(
            ExecutionRequest(self.last_id, *self.frames, trajectory, **fields)
        )
        edit(message)
        self._plans.publish(message)
        return self.last_id

    def call(self, name):
        return self.probe.call(Trigger, f"riem_lfd/{name}")

    def wait_for(self, plan_id, state=None):
        """Return the plan's report of that state, or else its last."""

        def find():
            ours = (r for r in self.reports if r.plan_id == plan_id and r.source == "follower")
            return next((r for r in ours if r.state is state or (r.final and plan_id)), None)

        status = wait_until(find, 120, lambda: f"{state or 'an outcome'} in {self.reports}")
        assert state in (None, status.state), status
        return status

    def wait_for_answer(self, plan_id):
        return wait_until(lambda: next((r for r in self.reports if r.plan_id == plan_id), None))

    def wait(self, seconds):
        end = self.now + seconds * SECOND
        wait_until(lambda: self.now >= end, 120, "time to pass")


class StandIn(FollowerHost):
    """Use it in a `with` block. `targets` is the topic of a Cartesian controller, if it has one.

    While `paced`, simulated time waits for the follower, so a loaded machine changes no result.
    """

    def __init__(
        self, preset="sim_panda", targets=None, joints=HOME, wall_time=False, **parameters
    ):
        model = {"urdf": panda_urdf()} if targets is None else {}
        super().__init__(preset, model | {"use_sim_time": not wall_time} | parameters)
        self.controller, self.hand, self.arm = TrajectoryController(joints), Hand(), panda().copy()
        self.target, self.targets = self.arm.pose(joints), []
        self.paced = self.reporting = True
        self.speed, self.linked = 1.0, True
        self._now, self._wall_time, self._cartesian = 100 * SECOND, wall_time, targets is not None
        self._closing = threading.Event()
        self._connect(targets, parameters.get("pose_topic", "current_pose"))
        thread = threading.Thread(target=self._simulate, daemon=True)
        thread.start()
        self.callback(thread.join)
        self.callback(self._closing.set)

    @property
    def now(self):
        return time.time_ns() if self._wall_time else self._now

    @property
    def pose(self):
        return self.target if self._cartesian else panda().pose(self.controller.at(self.now))

    def _connect(self, targets, pose_topic):
        node = self.probe.node
        self._clock = node.create_publisher(Clock, "clock", 1)
        self._states = node.create_publisher(JointState, "joint_states", qos_profile_sensor_data)
        self._poses = node.create_publisher(PoseStamped, pose_topic, qos_profile_sensor_data)
        if targets is None:
            self.input = node.create_subscription(JointTrajectory, ARM_TOPIC, self._on_window, 10)
        else:
            self.input = node.create_subscription(PoseStamped, targets, self._on_target, 100)
        node.create_subscription(
            JointTrajectory, HAND_TOPIC, lambda m: self.hand.command(sum(m.points[0].positions)), 10
        )

    def _on_window(self, message):
        times = np.array([messages.nanoseconds(p.time_from_start) / SECOND for p in message.points])
        rows = (
            np.array([getattr(point, name) for point in message.points])
            for name in ("positions", "velocities", "accelerations")
        )
        start = messages.nanoseconds(message.header.stamp)
        self.controller.receive(message.joint_names, start, times, *rows, self.now)

    def _on_target(self, message):
        self.targets.append(message)
        self.target = messages.from_pose(message.pose)

    def _may_advance(self):
        if not self.paced or self.commanded is None:
            return True
        return self._now - self.commanded.stamp < 7 * STEP

    def _simulate(self):
        while not self._closing.wait(STEP / SECOND / self.speed):
            if self._may_advance():
                self._now += STEP
                self.hand.step(STEP / SECOND)
            now = self.now
            self._clock.publish(Clock(clock=messages.to_stamp(now)))
            if self.reporting:
                if self.linked:  # else a driver repeats its last values
                    joints, fingers = self.controller.at(now), [self.hand.width / 2] * 2
                    velocities = self.controller.sample([now], 1)[0]
                state = JointState(header=messages.to_header(now, ""), name=JOINTS + FINGERS)
                state.position = [*joints.tolist(), *fingers]
                state.velocity = [*velocities.tolist(), 0.0, 0.0]
                self._states.publish(state)
                pose = self.target if self._cartesian else self.arm.pose(joints)
                self._poses.publish(messages.to_pose_stamped(pose, now, BASE))
