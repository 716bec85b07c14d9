"""Run the simulated Franka as a user does, watch it, and move it as a teacher's hands would."""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseStamped
from nav_msgs.srv import GetPlan
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from scipy.interpolate import CubicSpline
from scipy.spatial import KDTree
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger
from support.ros import Probe, start_node, unique_namespace, wait_until
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint, MultiDOFJointTrajectory

from riem_lfd_ros.execution.outcomes import Outcomes
from riem_lfd_ros.execution.status import State
from riem_lfd_ros.geometry.poses import angle_between, resample
from riem_lfd_ros.robot.arm import Arm
from riem_lfd_ros.robot.inverse_kinematics import reach
from riem_lfd_ros.ros import messages
from riem_lfd_ros.ros.common.status import STATUS_QOS, STATUS_TOPIC, find_id, from_status
from riem_lfd_ros.ros.sim.gazebo_relay import UNUSABLE
from riem_lfd_ros.sim import panda
from riem_lfd_ros.sim.franka import find_parts
from riem_lfd_ros.sim.gazebo import SimulationError
from riem_lfd_ros.sim.world import STEP_SECONDS, WORLD_NAME

# Long enough for the first start, which compiles the kernels, on a busy machine.
PATIENCE = 600.0


def require_gazebo():
    """Return Gazebo, or skip with how to install it; where CI requires it, fail."""
    try:
        return find_parts()
    except SimulationError as error:
        if os.environ.get("RIEM_LFD_REQUIRE_GAZEBO") == "1":
            pytest.fail(f"Gazebo is required here: {error}", pytrace=False)
        pytest.skip(f"needs Gazebo: {error}")


def gz(*words):
    """Run Gazebo's own command, and return what it prints."""
    gazebo = find_parts()
    command, environment = [gazebo.executable, *words], gazebo.environment(os.environ)
    return subprocess.check_output(command, env=environment, text=True, timeout=120)


@cache
def _caller():
    """It ends with this process, when its input closes."""
    command = [sys.executable, Path(__file__).with_name("gazebo_caller.py")]
    environment = {**find_parts().bindings_environment(os.environ), "PYTHONSAFEPATH": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(command, env=environment, text=True, **pipes)


def call_gazebo(service, request_type, request):
    """Call one of the world's services with a request in protobuf's text format."""
    module = re.sub(r"(?<=.)([A-Z])", r"_\1", request_type).lower()
    line = json.dumps([f"/world/{WORLD_NAME}/{service}", module, request_type, request])
    print(line, file=_caller().stdin, flush=True)
    assert _caller().stdout.readline() == "true\n", f"Gazebo did not take {service}: {request}"


def set_real_time_factor(factor):
    physics = f"max_step_size: {STEP_SECONDS} real_time_factor: {factor}"
    call_gazebo("set_physics", "Physics", physics)


def position_of(model):
    """Return where a loose body is, also one whose pose is not relayed."""
    text = gz("topic", "-e", "-n1", "--json-output", "-t", f"/world/{WORLD_NAME}/dynamic_pose/info")
    poses = json.loads(text.splitlines()[0])["pose"]
    position = next(pose["position"] for pose in poses if pose["name"] == model)
    return np.array([position.get(axis, 0.0) for axis in "xyz"])


def put(model, position, yaw=0.0):
    """Set a body down somewhere, upright."""
    x, y, z = map(float, position)
    turn = f"z: {np.sin(yaw / 2)}, w: {np.cos(yaw / 2)}"
    place = f"position: {{x: {x}, y: {y}, z: {z}}}, orientation: {{{turn}}}"
    call_gazebo("set_pose", "Pose", f'name: "{model}", {place}')


@contextmanager
def standing(*bodies):
    """Have further bodies in the running world, of which the planner is not told."""
    with ExitStack() as stack:
        for body in bodies:
            document = f'<sdf version="1.10">{body.sdf()}</sdf>'
            call_gazebo("create", "EntityFactory", f"sdf: {json.dumps(document)}")
            stack.callback(call_gazebo, "remove", "Entity", f'name: "{body.name}" type: MODEL')
        yield


def children(process):
    """Return the command of each child, by its process id."""
    pid = process.popen.pid
    found = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return {
        int(child): Path(f"/proc/{child}/cmdline").read_text().replace("\0", " ") for child in found
    }


def down(x, y, z, yaw=0.0):
    """Return a pose with the tool pointing down."""
    return np.array([x, y, z, np.cos(yaw / 2), np.sin(yaw / 2), 0.0, 0.0])


def errors_at(pose, goal):
    """Return the metres and degrees between two poses."""
    return np.linalg.norm(pose[:3] - goal[:3]), np.degrees(angle_between(pose[3:], goal[3:]))


class Robot:
    """The topics of a simulated Panda, seen through a probe."""

    def __init__(self, probe):
        self.probe = probe
        self.poses = probe.collect(PoseStamped, "current_pose")
        self.joint_states = probe.collect(JointState, "joint_states")
        urdf = ElementTree.tostring(panda.robot_description())
        self.arm = Arm(urdf, panda.BASE_FRAME, panda.TOOL_FRAME)
        self._publishers = {}

    @property
    def pose(self):
        """The tool's pose, by the simulator."""
        return messages.from_pose(self.poses[-1].pose)

    @property
    def time(self):
        return messages.nanoseconds(self.poses[-1].header.stamp) / 1e9

    @property
    def joints(self):
        return np.array(self.joint_states[-1].position[:7])

    @property
    def width(self):
        return sum(self.joint_states[-1].position[7:])

    def trace(self, since):
        """Return the times and poses of the tool from a simulated time on."""
        seen = list(self.poses)
        times = np.array([messages.nanoseconds(pose.header.stamp) / 1e9 for pose in seen])
        first = np.searchsorted(times, since)
        return times[first:], np.array([messages.from_pose(pose.pose) for pose in seen[first:]])

    def wait(self, seconds):
        """Let simulated time pass."""
        end = self.time + seconds
        wait_until(lambda: self.time >= end, 60 + 10 * seconds, "simulated time to pass")

    def wait_for_rest(self):
        self.wait(0.1)
        wait_until(lambda: np.abs(self.joint_states[-1].velocity).max() < 2e-3, 60, "rest")

    def send(self, topic, message):
        if topic not in self._publishers:
            self._publishers[topic] = self.probe.publisher(type(message), topic)
        self._publishers[topic].publish(message)

    def guide(self, poses, seconds):
        """Move the tool from where it is along poses, past the planner and the follower."""
        path = resample(np.vstack([self.pose, poses]), 40)
        joints = [self.joints]
        for pose in path[1:]:
            joints.append(reach(self.arm, pose, joints[-1]))
        self.guide_joints(joints, seconds)

    def guide_joints(self, joints, seconds):
        """Move the arm smoothly along rows of joint angles, of which the first is where it is."""
        curve = CubicSpline(np.linspace(0, 1, len(joints)), joints)
        u = np.linspace(0, 1, round(100 * seconds) + 1)
        along, rate = u * u * (3 - 2 * u), 6 * u * (1 - u) / seconds
        points = [
            JointTrajectoryPoint(
                positions=q.tolist(), velocities=v.tolist(), time_from_start=messages.to_duration(t)
            )
            for q, v, t in zip(
                curve(along), curve(along, 1) * rate[:, None], u * seconds, strict=True
            )
        ]
        trajectory = JointTrajectory(joint_names=list(panda.ARM_JOINTS), points=points)
        self.send("sim/arm/joint_trajectory", trajectory)
        self.wait(seconds)
        wait_until(lambda: np.abs(self.joints - joints[-1]).max() < 5e-3, 60, "the arm to arrive")

    def set_hand(self, width):
        """Open or close the hand, and wait until the fingers stand."""
        before, point = self.width, JointTrajectoryPoint(positions=[width / 2] * 2)
        trajectory = JointTrajectory(joint_names=list(panda.FINGER_JOINTS), points=[point])
        self.send("sim/hand/joint_trajectory", trajectory)
        wait_until(lambda: abs(self.width - before) > 0.002, 60, "the fingers to move")
        self.wait_for_rest()


class Watched:
    """The true poses of a body."""

    def __init__(self, seen):
        self.seen = seen

    @property
    def pose(self):
        return messages.from_pose(self.seen[-1].pose)

    @property
    def position(self):
        return self.pose[:3]


class Simulation:
    """sim_franka in another process, ready to move. Use it in a `with` block."""

    def __init__(self, **arguments):
        self._arguments = {"headless": True, **arguments}
        self._read = []

    def __enter__(self):
        self.namespace = unique_namespace()
        with ExitStack() as stack:
            self.process = stack.enter_context(
                start_node("riem_lfd_ros.ros.sim_franka", self._arguments, self.namespace)
            )
            self.probe = stack.enter_context(Probe(self.namespace))
            self.robot = Robot(self.probe)
            self._statuses = self.probe.collect(DiagnosticStatus, STATUS_TOPIC, STATUS_QOS)
            self._orders = self.probe.collect(MultiDOFJointTrajectory, messages.TRAJECTORY_TOPIC)
            self.process.wait_for_output("the arm is ready", PATIENCE)
            wait_until(lambda: self.robot.poses and self.robot.joint_states, 60, "the arm's state")
            wait_until(lambda: len({status.source for status in self.statuses()}) == 2, 60)
            set_real_time_factor(1.0)  # the first call connects, so that later ones are quick
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *details):
        self._stack.__exit__(*details)
        assert UNUSABLE not in self.process.output, "ros_gz_bridge would have passed that on"

    def request(self, goal=None):
        """Call the service from the current pose, and return the id of the plan."""
        request = GetPlan.Request()
        if goal is not None:
            request.goal.pose = messages.to_pose(goal)
        reply = self.probe.call(GetPlan, "plan_geodesic", request)
        return messages.nanoseconds(reply.plan.header.stamp)

    def under_way(self, goal=None):
        """Call the service, and return the id of the plan once the arm has begun to move."""
        start, plan_id = self.robot.pose, self.request(goal)
        wait_until(
            lambda: errors_at(self.robot.pose, start)[0] > 0.002, 60, lambda: self.process.output
        )
        return plan_id

    def trigger(self, service):
        """Call a service until it succeeds, as one that has just started may not."""
        wait_until(lambda: self.probe.call(Trigger, service).success, 60, f"{service} to succeed")

    def go_to_start(self):
        """Return to a demonstrated start, and approve the plan if it leaves the corridor."""
        plan_id = find_id(self.probe.call(Trigger, "riem_lfd/plan_to_start").message)
        wait_until(lambda: self.statuses(plan_id)[1:], 60, lambda: self.process.output)
        if self.order(plan_id).confirm:
            self.trigger("riem_lfd/execute")
        assert self.outcome(plan_id).succeeded, self.process.output

    def set_parameter(self, name, value):
        """Change one of the planner's parameters."""
        change = Parameter(name, value=value).to_parameter_msg()
        request = SetParameters.Request(parameters=[change])
        result = self.probe.call(SetParameters, "planner/set_parameters", request).results[0]
        assert result.successful, result.reason

    @contextmanager
    def slow_motion(self):
        """Halve the world's speed, not a plan's pace, so that a slow computer replans in time."""
        set_real_time_factor(0.5)
        try:
            yield
        finally:
            set_real_time_factor(1.0)

    def watch(self, topic):
        """Return the poses that Gazebo gives of a body, once one has come."""
        seen = self.probe.collect(PoseStamped, topic)
        wait_until(lambda: seen, 60, topic)
        return Watched(seen)

    def statuses(self, plan_id=None):
        self._read += map(from_status, self._statuses[len(self._read) :])
        return [status for status in self._read if plan_id in (None, status.plan_id)]

    def outcome(self, plan_id):
        """Wait for the last word on a plan."""
        return wait_until(
            lambda: next((status for status in self.statuses(plan_id) if status.final), None),
            180,
            lambda: f"the outcome of {plan_id}:\n{self.process.output}",
        )

    def follow_replans(self, plan_id):
        """Return the ids of the plans that ran for a request, and how it ended."""

        def ended():
            outcomes = Outcomes()
            for status in self.statuses():
                outcomes.hear(status)
            return (last := outcomes.latest(plan_id)) and last.final and last

        outcome = wait_until(ended, 180, lambda: f"the end of {plan_id}:\n{self.process.output}")
        ran = {s.plan_id for s in self.statuses() if s.state is State.EXECUTING}
        return sorted(number for number in ran if number >= plan_id), outcome

    def order(self, plan_id):
        """Return a plan as the follower got it."""

        def find():
            return [m for m in self._orders if messages.nanoseconds(m.header.stamp) == plan_id]

        return messages.from_trajectory(wait_until(find, 30, "the trajectory")[0])

    def run(self, goal=None):
        """Plan and move. Return the plan, and the tool's times and poses meanwhile."""
        began, plan_id = self.robot.time, self.request(goal)
        outcome = self.outcome(plan_id)
        assert outcome.succeeded, str(outcome)
        self.robot.wait(0.1)
        return self.order(plan_id), *self.robot.trace(began)


def stray(poses, *plans):
    """Return the greatest distance, in metres, of poses from the paths of plans."""
    path = np.concatenate([plan.sample(2000.0).positions for plan in plans])
    return KDTree(path).query(poses[:, :3])[0].max()
