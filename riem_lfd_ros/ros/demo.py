"""Start the planner on a skill, call its service as any client would, and plot the answer.

A skill with objects is asked for its whole task, in a scene that no recording showed.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import rclpy
import yaml
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseStamped
from nav_msgs.srv import GetPlan
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from trajectory_msgs.msg import MultiDOFJointTrajectory

from riem_lfd_ros import Skill
from riem_lfd_ros.demonstrations.objects import OBJECTS_TOPIC
from riem_lfd_ros.errors import Code, PlanError, RiemLfdError
from riem_lfd_ros.execution.protocol import ExecutionRequest
from riem_lfd_ros.execution.status import Status
from riem_lfd_ros.geometry.poses import Array, format_pose, pose_distance
from riem_lfd_ros.geometry.transforms import compose
from riem_lfd_ros.report.plan_plot import save_plan_plot
from riem_lfd_ros.ros import messages
from riem_lfd_ros.ros.common.status import STATUS_QOS, STATUS_TOPIC, from_status
from riem_lfd_ros.sim.processes import Processes, Program, keep_on_loopback

# The first start compiles the kernels.
START_SECONDS, REPLY_SECONDS = 900.0, 60.0
DETECTOR_SECONDS, FIRST_DETECTIONS = 0.05, 10
# How each object lies from where it was shown: 4 cm off, and turned by 20°.
ELSEWHERE = np.array([0.04, 0.0, 0.0, 0.0, 0.0, np.sin(np.radians(10)), np.cos(np.radians(10))])


class DemoClient(Node):
    """Asks a planner, which runs among `processes`, for one plan."""

    def __init__(self, namespace: str, processes: Processes) -> None:
        super().__init__("demo", namespace=namespace)
        self._processes = processes
        self._trajectories: list[MultiDOFJointTrajectory] = []
        self._statuses: list[Status | None] = []
        self.service = self.create_client(GetPlan, "plan_geodesic")
        self._subscription = self.create_subscription(
            MultiDOFJointTrajectory, messages.TRAJECTORY_TOPIC, self._trajectories.append, 10
        )
        self.create_subscription(
            DiagnosticStatus,
            STATUS_TOPIC,
            lambda message: self._statuses.append(from_status(message)),
            STATUS_QOS,
        )

    def detect(self, name: str, pose: Array, frame: str) -> None:
        """Keep publishing an object's pose, as a detector does, and wait until it is heard."""
        publisher, heard = self.create_publisher(PoseStamped, f"{OBJECTS_TOPIC}/{name}", 1), []

        def publish() -> None:
            now = self.get_clock().now().nanoseconds
            publisher.publish(messages.to_pose_stamped(pose, now, frame))
            if publisher.get_subscription_count():
                heard.append(now)

        self.create_timer(DETECTOR_SECONDS, publish)
        self._wait(lambda: len(heard) >= FIRST_DETECTIONS, START_SECONDS, "the planner")

    def ask(
        self, start: Array, goal: Array | None, frame: str
    ) -> tuple[Status, ExecutionRequest, float]:
        """Return the planner's status, the published plan, and the call's seconds."""
        self._wait(
            lambda: self.service.service_is_ready() and bool(self._statuses),
            START_SECONDS,
            "the planner",
        )
        request = GetPlan.Request(start=messages.to_pose_stamped(start, 0, frame))
        if goal is not None:
            request.goal = messages.to_pose_stamped(goal, 0, frame)
        began, call = time.perf_counter(), self.service.call_async(request)
        self._wait(call.done, REPLY_SECONDS, "the reply")
        seconds, path = time.perf_counter() - began, call.result().plan
        plan_id = messages.nanoseconds(path.header.stamp)

        def reports() -> list[Status]:
            return [status for status in self._statuses if status and status.plan_id == plan_id]

        self._wait(lambda: bool(reports()), REPLY_SECONDS, "the status")
        if not path.poses:
            raise PlanError(Code.NO_PATH, str(reports()[0]))
        self._wait(lambda: bool(self._trajectories), REPLY_SECONDS, "the trajectory")
        return reports()[0], messages.from_trajectory(self._trajectories[0]), seconds

    def _wait(self, condition: Callable[[], bool], seconds: float, what: str) -> None:
        deadline = time.monotonic() + seconds
        while not condition():
            if self._processes.ended():
                raise RiemLfdError("the planner ended; see above")
            if time.monotonic() > deadline:
                raise RiemLfdError(f"waited {seconds:.0f} s for {what}")
            rclpy.spin_once(self, timeout_sec=0.1)


def run_demo(folder: Path, plot: Path | None) -> None:
    """Plan a skill's task, or else between a demonstration's ends, and print the result."""
    skill = Skill.load(folder)
    start, goal = skill.demonstrations[0][[0, -1]]
    objects = {name: compose(skill.shown_objects[name], ELSEWHERE) for name in skill.objects}
    # A domain and a namespace of its own keep the plan from a follower on this computer.
    keep_on_loopback(os.environ)
    os.environ["ROS_DOMAIN_ID"] = str(215 + os.getpid() % 15)
    namespace = f"/demo_{os.getpid()}"
    quoted = yaml.safe_dump(str(folder), default_style='"', width=sys.maxsize).strip()
    command = [sys.executable, "-m", "riem_lfd_ros.ros.planner.node", "--ros-args"]
    options = ["-r", f"__ns:={namespace}", "-p", f"skill:={quoted}"]
    processes = Processes()
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    try:
        client = DemoClient(namespace, processes)
        processes.start(Program("the planner", [*command, *options]))
        for name, pose in objects.items():
            client.detect(name, pose, skill.base_frame)
        status, order, seconds = client.ask(start, None if objects else goal, skill.base_frame)
    finally:
        processes.stop()
        rclpy.try_shutdown()
    print(f"Called {client.service.srv_name} in another process")
    plan = order.trajectory
    print(f"  start       {format_pose(start)}")
    print(f"  status      {status}")
    print(f"  round trip  {1000 * seconds:.0f} ms")
    if objects:
        print("The objects lie where no recording had them, and the plan follows:")
        for name, pose in objects.items():
            print(f"  {name:11} {format_pose(pose[:3])}")
        for stop in order.stops:
            if stop.gripper is not None and stop.time > 0:
                print(f"  {stop.name:11} {format_pose(plan.at(stop.time).positions[0])}")
        skill = skill.placed(objects, {"start": start})
    else:
        print(f"  goal        {format_pose(goal)}")
        print(f"  goal error  {float(pose_distance(plan.poses[-1], goal)):.1e} m")
    if plot is not None:
        save_plan_plot(skill, plan, plot)
        print(f"  plot        {plot}")


def main() -> None:
    """Run the demo from the command line."""
    parser = argparse.ArgumentParser(prog="python -m riem_lfd_ros.ros.demo", description=__doc__)
    parser.add_argument("skill", type=Path, help="the skill's folder")
    parser.add_argument("--plot", type=Path, metavar="FILE.png", help="where to save a plot")
    arguments = parser.parse_args()
    try:
        run_demo(arguments.skill, arguments.plot)
    except (RiemLfdError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
