"""Examine a running cell for `riem-lfd doctor`. It only listens and asks, and moves nothing."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from diagnostic_msgs.srv import SelfTest as SelfTestService
from geometry_msgs.msg import PoseStamped
from rcl_interfaces.srv import GetParameters, ListParameters
from rclpy.executors import Executor
from rclpy.node import Node
from rclpy.parameter import parameter_value_to_python
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState

from riem_lfd_ros.execution import readiness
from riem_lfd_ros.execution.protocol import NANOSECONDS
from riem_lfd_ros.execution.readiness import Check, Level, SelfTest
from riem_lfd_ros.ros.common.running import PolledGroup, waiting_messages
from riem_lfd_ros.ros.common.self_test import from_self_test, self_test_service
from riem_lfd_ros.ros.messages import nanoseconds

SOURCES = ("planner", "follower")
LISTEN_SECONDS, ANSWER_SECONDS = 1.5, 10.0
CLOCK_SLACK = 0.1  # seconds between two computers, besides the time that their answers took
STATES_QOS = QoSProfile(depth=5000, reliability=ReliabilityPolicy.BEST_EFFORT)
CONTROLLER_SETTINGS = (
    "command_interfaces",
    "interpolation_method",
    "interpolate_from_desired_state",
)
START = "ros2 launch riem_lfd_ros planner.launch.py skill:=FOLDER follower:=PRESET"


class Doctor:
    """`executor` spins `node`, which is in the cell's namespace."""

    def __init__(self, node: Node, executor: Executor) -> None:
        self._node, self._executor = node, executor
        self._clients = {
            source: node.create_client(SelfTestService, self_test_service(source))
            for source in SOURCES
        }
        self._round_trip = 0.0

    def examine(self, wait: float) -> list[Check]:
        """Return every check that can be made, after up to `wait` seconds for the nodes."""
        self._spin(wait, lambda: all(c.service_is_ready() for c in self._clients.values()))
        before = self._self_tests()
        if not before:
            return self._check_nodes(before)
        follower = before["follower"].facts if "follower" in before else None
        rate = [self._check_rate(follower)] if follower else []
        self._spin(0 if rate else LISTEN_SECONDS)  # a clock that runs has then moved on
        tests = self._self_tests(before)
        facts = {source: test.facts for source, test in tests.items()}
        checks = self._check_nodes(tests)
        if tests:
            checks.append(readiness.check_clocks(facts, CLOCK_SLACK + self._round_trip))
        if len(tests) == len(SOURCES):
            checks.append(readiness.check_frames(facts["planner"], facts["follower"]))
        checks += [check for test in tests.values() for check in test.checks]
        if facts.get("planner", {}).get("works_gripper") == "True":
            cure = "set the follower's parameter gripper (docs/grippers.md)"
            missing = Check("gripper", "none, but the skill works one", Level.FAILURE, cure)
            checks = [missing if check == Check("gripper", "none") else check for check in checks]
        return checks + rate + (self._check_controller_settings(follower) if follower else [])

    def _self_tests(self, earlier: dict[str, SelfTest] | None = None) -> dict[str, SelfTest]:
        tests, self._round_trip = {}, 0.0
        for source, client in self._clients.items():
            asked = time.time()
            if client.service_is_ready() and (reply := self._call(client)):
                checks, facts = from_self_test(reply)
                self._round_trip += time.time() - asked
                last = earlier[source].facts["now"] if earlier and source in earlier else ""
                clock = {
                    "clock_offset": str(int(facts["now"]) / NANOSECONDS - asked),
                    "clock_runs": str(facts["now"] != last),
                }
                tests[source] = SelfTest(checks, {**facts, **clock})
        return tests

    def _check_nodes(self, tests: dict[str, SelfTest]) -> list[Check]:
        problems, here = [], self._node.get_namespace()
        services = [name for name, _ in self._node.get_service_names_and_types()]
        for source, client in self._clients.items():
            name, ending = self._node.resolve_service_name(client.srv_name), f"/{client.srv_name}"
            elsewhere = [
                other.removesuffix(ending) or "/"
                for other in services
                if other.endswith(ending) and other != name and self._node.count_services(other)
            ]
            if self._node.count_services(name) > 1:
                problems.append((f"several {source}s run in {here}", "end all but one"))
            elif source not in tests:
                cure = f"start it, and read its log if it ends: {START}"
                if elsewhere:
                    cure = f"pass --namespace with {', '.join(elsewhere)}, or {cure}"
                problems.append((f"no {source} answers in {here}", cure))
        failures = [Check("nodes", finding, Level.FAILURE, cure) for finding, cure in problems]
        return failures or [Check("nodes", f"a planner and a follower in {here}")]

    def _check_rate(self, facts: Mapping[str, str]) -> Check:
        kind = JointState if facts["mode"] == "joint" else PoseStamped
        topic, joint = facts["state_topic"], facts.get("joint")
        subscription = self._node.create_subscription(
            kind, topic, lambda _: None, STATES_QOS, callback_group=PolledGroup()
        )
        stamps: list[float] = []

        def listen() -> bool:
            stamps.extend(
                (nanoseconds(message.header.stamp) or info["received_timestamp"]) / NANOSECONDS
                for message, info in waiting_messages(subscription)
                if joint is None or joint in message.name  # a gripper may share the topic
            )
            return len(stamps) > 1

        self._spin(2 * LISTEN_SECONDS, listen)  # discovery
        self._spin(LISTEN_SECONDS)
        listen()
        return readiness.check_rate(topic, stamps, float(facts["state_timeout"]))

    def _check_controller_settings(self, facts: Mapping[str, str]) -> list[Check]:
        controller = facts["command_topic"].rpartition("/")[0]
        if facts["mode"] != "joint" or not controller:
            return []
        lister = self._node.create_client(ListParameters, f"{controller}/list_parameters")
        getter = self._node.create_client(GetParameters, f"{controller}/get_parameters")
        if not self._node.count_services(lister.srv_name) or not (listed := self._call(lister)):
            return []
        # One name that a node lacks empties its whole answer.
        names = [name for name in CONTROLLER_SETTINGS if name in listed.result.names]
        if not names or not (reply := self._call(getter, names=names)):
            return []
        values = dict(zip(names, map(parameter_value_to_python, reply.values), strict=False))
        return [readiness.check_controller_settings(values)]

    def _call(self, client: Any, **fields: Any) -> Any:
        """Return a service's answer, or None if there is none in time."""
        self._spin(ANSWER_SECONDS, client.service_is_ready)
        future = client.call_async(client.srv_type.Request(**fields))
        self._spin(ANSWER_SECONDS, future.done)
        return future.result() if future.done() else None

    def _spin(self, seconds: float, until: Callable[[], bool] = lambda: False) -> None:
        deadline = time.monotonic() + seconds
        while not until() and time.monotonic() < deadline:
            self._executor.spin_once(timeout_sec=0.05)
