"""Run planner_node in another process, and play its clients and its follower."""

import threading
from contextlib import ExitStack
from typing import NamedTuple

from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Vector3
from nav_msgs.srv import GetPlan
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.parameter import Parameter, parameter_value_to_python
from support.ros import Probe, start_node, unique_namespace, wait_until
from trajectory_msgs.msg import MultiDOFJointTrajectory
from visualization_msgs.msg import Marker, MarkerArray

from riem_lfd_ros.execution.protocol import ExecutionRequest
from riem_lfd_ros.execution.status import State, Status
from riem_lfd_ros.ros import messages
from riem_lfd_ros.ros.common.status import STATUS_QOS, STATUS_TOPIC, from_status

BASE, TOOL = "panda_link0", "panda_hand_tcp"


class Answer(NamedTuple):
    """The status of a request, and its trajectory, which a refusal lacks."""

    status: Status
    order: ExecutionRequest | None

    @property
    def plan(self):
        assert self.order is not None, str(self.status)
        return self.order.trajectory

    @property
    def refusal(self):
        assert self.status.state is State.REFUSED, str(self.status)
        return self.status.reason


def ball(centre, radius, number=0, frame=BASE):
    """Return an obstacle marker."""
    marker = Marker(ns="ball", id=number, type=Marker.SPHERE)
    marker.header.frame_id = frame
    marker.pose = messages.to_pose([*centre, 0, 0, 0, 1])
    marker.scale = Vector3(x=2.0 * radius, y=2.0 * radius, z=2.0 * radius)
    return marker


class Planner:
    """A running planner. Use it in a `with` block."""

    def __init__(self, parameters=None, **options):
        self._start = parameters, options
        self._repeated, self._publishers, self._rounds = {}, {}, 0
        self._lock = threading.Lock()

    def __enter__(self):
        namespace, (parameters, options) = unique_namespace(), self._start
        with ExitStack() as stack:
            self.process = stack.enter_context(
                start_node("riem_lfd_ros.ros.planner.node", parameters, namespace, **options)
            )
            self.probe = probe = stack.enter_context(Probe(namespace))
            self.trajectories = probe.collect(MultiDOFJointTrajectory, messages.TRAJECTORY_TOPIC)
            self._statuses = probe.collect(DiagnosticStatus, STATUS_TOPIC, STATUS_QOS)
            self.process.wait_for_output("ready: serving", 600)
            wait_until(self.statuses, 60, "the planner's first status")
            probe.node.create_timer(0.05, self._repeat)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *details):
        self._stack.__exit__(*details)

    def statuses(self):
        reports = map(from_status, list(self._statuses))
        return [status for status in reports if status.source == "planner"]

    def answer_to(self, plan_id):
        def orders():
            return [m for m in self.trajectories if messages.nanoseconds(m.header.stamp) == plan_id]

        status = wait_until(
            lambda: [status for status in self.statuses() if status.plan_id == plan_id],
            30,
            "the status",
        )[0]
        if status.state is State.REFUSED:
            return Answer(status, None)
        return Answer(status, messages.from_trajectory(wait_until(orders, 30, "the plan")[0]))

    def answer_after(self, action):
        """Do something, and return the planner's next answer."""
        before = len(self.statuses())
        action()
        new = wait_until(
            lambda: [status for status in self.statuses()[before:] if status.plan_id],
            60,
            lambda: self.process.output,
        )
        return self.answer_to(new[0].plan_id)

    def call(self, start=None, goal=None, frame="", tolerance=0.0):
        """Return the service's reply, a path. A pose that is None stays untouched."""
        request = GetPlan.Request(tolerance=tolerance)
        if start is not None:
            request.start = messages.to_pose_stamped(start, 0, frame)
        if goal is not None:
            request.goal = messages.to_pose_stamped(goal, 0, frame)
        return self.probe.call(GetPlan, "plan_geodesic", request).plan

    def ask(self, *arguments, **options):
        path = self.call(*arguments, **options)
        answer = self.answer_to(messages.nanoseconds(path.header.stamp))
        assert bool(path.poses) == (answer.order is not None)
        return answer

    def set(self, name, value):
        request = SetParameters.Request(
            parameters=[Parameter(name, value=value).to_parameter_msg()]
        )
        return self.probe.call(SetParameters, "planner/set_parameters", request).results[0]

    def get(self, name):
        request = GetParameters.Request(names=[name])
        reply = self.probe.call(GetParameters, "planner/get_parameters", request)
        return parameter_value_to_python(reply.values[0])

    def publish(self, topic, message):
        if topic not in self._publishers:
            self._publishers[topic] = self.probe.publisher(type(message), topic)
        self._publishers[topic].publish(message)

    def keep_publishing(self, topic, message):
        """Repeat a message at 20 Hz, or with None stop that. Returns once the planner has it."""
        if message is not None:
            self.publish(topic, message)
        with self._lock:
            self._repeated[topic] = message
        self.settle()

    def settle(self):
        """Let the planner take what was sent: each turn of its executor empties every topic."""
        goal = self._rounds + 4
        wait_until(lambda: self._rounds >= goal, 60, "the probe's timer")
        for _ in range(3):
            self.get("skill")

    def place_arm(self, pose, frame=BASE):
        message = None if pose is None else messages.to_pose_stamped(pose, 0, frame)
        self.keep_publishing("current_pose", message)

    def report(self, commanded):
        """Say, as a follower would, what the arm is doing."""
        self.keep_publishing(messages.COMMANDED_TOPIC, messages.to_commanded(commanded, BASE, TOOL))

    def set_obstacles(self, *markers):
        cleared = MarkerArray(markers=[Marker(action=Marker.DELETEALL), *markers])
        self.publish("riem_lfd/obstacles", cleared)
        self.settle()

    def _repeat(self):
        with self._lock:
            for topic, message in self._repeated.items():
                if message is not None:
                    self._publishers[topic].publish(message)
        self._rounds += 1
