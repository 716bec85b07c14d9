"""Record a best-effort pose topic from another process; report losses, memory and CPU (Linux)."""

import argparse
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import rclpy
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from std_srvs.srv import Trigger

from riem_lfd_ros import load_demonstrations


def usage(pid: int) -> tuple[float, float]:
    """Return a process's resident megabytes and CPU seconds."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    megabytes = int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6
    return megabytes, (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Arm(Node):
    """Publishes poses whose x is their number, in millionths."""

    def __init__(self, rate: float) -> None:
        super().__init__("arm", namespace=f"benchmark_{os.getpid()}")
        self.rate, self.sent = rate, 0
        self.poses = self.create_publisher(PoseStamped, "current_pose", qos_profile_sensor_data)

    def publish_for(self, seconds: float) -> None:
        message, began = PoseStamped(), time.monotonic()
        message.header.frame_id = "base"
        for tick in range(round(seconds * self.rate)):
            time.sleep(max(0.0, began + tick / self.rate - time.monotonic()))
            self.sent += 1
            message.header.stamp = self.get_clock().now().to_msg()
            message.pose.position.x = self.sent * 1e-6
            message.pose.position.y = 0.2 * math.sin(self.sent / self.rate)
            self.poses.publish(message)

    def call(self, action: str) -> Trigger.Response:
        client = self.create_client(Trigger, f"riem_lfd/record/{action}")
        if not client.wait_for_service(60):
            sys.exit("the recorder did not come up")
        answer = client.call_async(Trigger.Request())
        rclpy.spin_until_future_complete(self, answer, timeout_sec=60)
        return answer.result()


def measure(arm: Arm, pid: int, seconds: float, folder: str) -> None:
    while not arm.call("start").success:
        arm.publish_for(1.0)
    before, began, (_, cpu) = arm.sent, time.monotonic(), usage(pid)
    for part in range(1, 7):
        arm.publish_for(seconds / 6)
        print(f"{part * seconds / 6:5.0f} s  {usage(pid)[0]:6.1f} MB resident")
    elapsed, cpu = time.monotonic() - began, usage(pid)[1] - cpu
    time.sleep(0.1)
    print(arm.call("stop").message)
    (demo,) = load_demonstrations([folder])
    sent, written = arm.sent - before, int((demo.poses[:, 0] > (before + 0.5) * 1e-6).sum())
    print(f"{sent} sent at {sent / elapsed:.0f} Hz, {written} in the file, {sent - written} lost")
    print(f"the recorder used {100 * cpu / elapsed:.0f}% of one core")
    print(f"that is {1e6 * cpu / sent:.0f} µs for each pose")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=float, default=1000.0, help="poses a second")
    parser.add_argument("--seconds", type=float, default=60.0)
    options = parser.parse_args()
    for inherited in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        os.environ.pop(inherited, None)
    os.environ.update(
        ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID=str(20 + os.getpid() % 80)
    )
    rclpy.init()
    arm = Arm(options.rate)
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "riem_lfd_ros.ros.recorder.node", "--ros-args"]
        command += ["-r", f"__ns:={arm.get_namespace()}", "--log-level", "error"]
        for parameter in (f"folder:={folder}", "pose_topic:=current_pose", "tool_frame:=tool"):
            command += ["-p", parameter]
        with subprocess.Popen(command) as recorder:
            try:
                measure(arm, recorder.pid, options.seconds, folder)
            finally:
                recorder.send_signal(signal.SIGINT)


if __name__ == "__main__":
    main()
