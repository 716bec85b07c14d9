"""Start the planner on a skill, call its service as any client would, and plot the answer."""

import argparse
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import rclpy
import yaml
from diagnostic_msgs.msg import DiagnosticStatus
from nav_msgs.srv import GetPlan
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from trajectory_msgs.msg import MultiDOFJointTrajectory

from riem_lfd_ros import Skill
from riem_lfd_ros.errors import Code, PlanError, RiemLfdError
from riem_lfd_ros.execution.status import Status
from riem_lfd_ros.geometry.poses import Array, format_pose, pose_distance
from riem_lfd_ros.geometry.trajectory import Trajectory
from riem_lfd_ros.report.plan_plot import save_plan_plot
from riem_lfd_ros.ros import messages
from riem_lfd_ros.ros.common.status import STATUS_QOS, STATUS_TOPIC, from_status
from riem_lfd_ros.sim.processes import Processes, Program, keep_on_loopback

# The first start compiles the kernels.
START_SECONDS, REPLY_SECONDS = 900.0, 60.0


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

    def ask(self, start: Array, goal: Array, frame: str) -> tuple[Status, Trajectory, float]:
        """Return the planner's status, the published trajectory, and the call's seconds."""
        self._wait(
            lambda: self.service.service_is_ready() and bool(self._statuses),
            START_SECONDS,
            "the planner",
        )
        request = GetPlan.Request(
            start=messages.to_pose_stamped(start, 0, frame),
            goal=messages.to_pose_stamped(goal, 0, frame),
        )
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
        return reports()[0], messages.from_trajectory(self._trajectories[0]).trajectory, seconds

    def _wait(self, condition: Callable[[], bool], seconds: float, what: str) -> None:
        deadline = time.monotonic() + seconds
        while not condition():
            if self._processes.ended():
                raise RiemLfdError("the planner ended; see above")
            if time.monotonic() > deadline:
                raise RiemLfdError(f"waited {seconds:.0f} s for {what}")
            rclpy.spin_once(self, timeout_sec=0.1)


def run_demo(folder: Path, plot: Path | None) -> None:
    """Plan from one end of a demonstration to the other, through ROS, and print the result."""
    skill = Skill.load(folder)
    start, goal = skill.demonstrations[0][[0, -1]]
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
        status, plan, seconds = client.ask(start, goal, skill.base_frame)
    finally:
        processes.stop()
        rclpy.try_shutdown()
    print(f"Called {client.service.srv_name} in another process")
    print(f"  start       {format_pose(start)}\n  goal        {format_pose(goal)}")
    print(f"  status      {status}")
    print(f"  round trip  {1000 * seconds:.0f} ms")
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
