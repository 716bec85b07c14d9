"""Report the CPU that an idle follower takes while joint states arrive at 1 kHz (Linux).

python -m benchmarks.follower_idle [--seconds 20] [--publish-pose]
"""

import argparse
import os
import subprocess
import sys
import time

import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.node import Node
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from benchmarks.recorder import usage
from riem_lfd_ros.files import share_directory
from riem_lfd_ros.ros.common.status import STATUS_QOS, STATUS_TOPIC
from riem_lfd_ros.sim.panda import ARM_JOINTS, FINGER_JOINTS, description_folder
from riem_lfd_ros.sim.processes import keep_on_loopback

FOLLOWER = "riem_lfd_ros.ros.follower.node"
RATE = 1000
POSITIONS = [0.0, 0.0, 0.0, -2.2, 0.0, 2.2, 0.8, 0.04, 0.04]


class Arm(Node):
    """A Panda that stands still."""

    def __init__(self) -> None:
        super().__init__("arm", namespace=f"benchmark_{os.getpid()}")
        self.states = self.create_publisher(JointState, "joint_states", 10)
        self.create_subscription(JointTrajectory, "sim/arm/joint_trajectory", print, 1)
        self.reports: list[DiagnosticStatus] = []
        self.create_subscription(DiagnosticStatus, STATUS_TOPIC, self.reports.append, STATUS_QOS)

    def publish_for(self, seconds: float) -> None:
        still, began = [0.0] * len(POSITIONS), time.monotonic()
        names = [*ARM_JOINTS, *FINGER_JOINTS]
        message = JointState(name=names, position=POSITIONS, velocity=still, effort=still)
        for tick in range(round(seconds * RATE)):
            time.sleep(max(0.0, began + tick / RATE - time.monotonic()))
            message.header.stamp = self.get_clock().now().to_msg()
            self.states.publish(message)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=float, default=20.0)
    parser.add_argument("--publish-pose", action="store_true")
    options = parser.parse_args()
    seconds = options.seconds
    keep_on_loopback(os.environ)
    os.environ["ROS_DOMAIN_ID"] = str(20 + os.getpid() % 80)
    rclpy.init()
    arm = Arm()
    command = [sys.executable, "-m", FOLLOWER, "--ros-args", "-r", f"__ns:={arm.get_namespace()}"]
    command += ["--params-file", share_directory() / "config/follower/sim_panda.yaml"]
    command += ["-p", f"urdf:={description_folder() / 'urdf/panda.urdf'}"]
    command += ["-p", "use_sim_time:=false", "-p", f"publish_pose:={options.publish_pose}"]
    with subprocess.Popen(command) as follower:
        try:
            while follower.poll() is None and not arm.reports:
                arm.publish_for(0.5)
                rclpy.spin_once(arm, timeout_sec=0)
            arm.publish_for(1.0)
            began, (_, before) = time.monotonic(), usage(follower.pid)
            arm.publish_for(seconds)
            elapsed, (megabytes, after) = time.monotonic() - began, usage(follower.pid)
        finally:
            follower.terminate()
    print(f"joint states at {seconds * RATE / elapsed:.0f} Hz; {megabytes:.0f} MB resident")
    print(f"the idle follower used {100 * (after - before) / elapsed:.0f}% of one core")


if __name__ == "__main__":
    main()
