"""Stand in for a guided arm. `python -m support.pose_source` runs one as a process."""

import threading
import time
from contextlib import contextmanager

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from std_srvs.srv import Trigger
from support.ros import Probe, start_node, unique_namespace, wait_until

from riem_lfd_ros.demonstrations.synthetic import BASE_FRAME, cup_around_post
from riem_lfd_ros.ros.common.running import run_node


def pose_message(pose, nanoseconds, frame):
    x, y, z, qx, qy, qz, qw = map(float, pose)
    turn = Quaternion(x=qx, y=qy, z=qz, w=qw)
    message = PoseStamped(pose=Pose(position=Point(x=x, y=y, z=z), orientation=turn))
    message.header.stamp, message.header.frame_id = Time(nanoseconds=nanoseconds).to_msg(), frame
    return message


def sliding_pose(number):
    """Return a pose whose x tells which message it came in."""
    return [number * 1e-4, 0.1, 0.3, 1.0, 0.0, 0.0, 0.0]


@contextmanager
def repeating(action, rate=100.0):
    """Call `action(1)`, `action(2)` and so on in a thread."""
    ending = threading.Event()

    def repeat():
        number = 0
        while not ending.wait(1 / rate):
            action(number := number + 1)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        ending.set()
        thread.join()


class Recorder:
    """Drives a recorder in another process through its services."""

    def __init__(self, probe, process, folder):
        self.probe, self.process, self.folder = probe, process, folder
        self.reports = probe.collect(DiagnosticStatus, "riem_lfd/record/state")

    @property
    def state(self):
        if not self.reports:
            return {"state": "", "message": ""}
        report = self.reports[-1]
        return {"message": report.message, **{entry.key: entry.value for entry in report.values}}

    def call(self, action):
        return self.probe.call(Trigger, f"riem_lfd/record/{action}")

    def wait_for(self, condition):
        wait_until(lambda: condition(self.state), 60, lambda: f"a state other than {self.state}")

    def wait_for_message(self, text):
        self.wait_for(lambda state: text in state["message"])

    def start(self):
        wait_until(lambda: self.call("start").success, 60, lambda: f"a start: {self.state}")

    def wait_for_samples(self, count):
        """Wait until the recording has grown by `count` samples."""
        self.reports.clear()
        self.wait_for(lambda state: "samples" in state)
        wanted = int(self.state["samples"]) + count
        self.wait_for(lambda state: int(state.get("samples", 0)) >= wanted)

    def record(self, count=20):
        self.start()
        self.wait_for_samples(count)
        answer = self.call("stop")
        assert answer.success, answer.message
        return answer.message


@contextmanager
def running_recorder(folder, namespace="", params_file=None, **parameters):
    namespace = namespace or unique_namespace()
    values = {"folder": folder, "pose_topic": "current_pose", "tool_frame": "tcp", **parameters}
    with (
        start_node(
            "riem_lfd_ros.ros.recorder.node", values, namespace, {"/clock": "clock"}, params_file
        ) as process,
        Probe(namespace) as probe,
    ):
        yield Recorder(probe, process, folder)


@contextmanager
def sliding(probe, stamp=lambda _: time.time_ns(), frame="base", qos=qos_profile_sensor_data):
    """Publish `sliding_pose` on current_pose; `stamp(number)` gives each stamp."""
    publisher = probe.publisher(PoseStamped, "current_pose", qos, subscribers=0)
    with repeating(lambda k: publisher.publish(pose_message(sliding_pose(k), stamp(k), frame))):
        yield


class GuidedArm(Node):
    """Holds still at the start of a synthetic demonstration, and plays it on `play`."""

    def __init__(self):
        super().__init__("guided_arm")
        self.demos = cup_around_post(8)[::2]
        self.row, self.playing, self.stamp = 0, False, 10**9
        self.publisher = self.create_publisher(PoseStamped, "current_pose", qos_profile_sensor_data)
        self.create_timer(0.0025, self.publish)  # its clock runs four times as fast as the wall's
        self.create_service(Trigger, "play", self.play)
        self.create_service(Trigger, "next", self.go_to_next)

    def publish(self):
        poses = self.demos[0].poses
        self.row = int(np.clip(self.row + self.playing, 0, len(poses) - 1))
        self.stamp += 10**7
        self.publisher.publish(pose_message(poses[self.row], self.stamp, BASE_FRAME))

    def play(self, _, response):
        self.playing, response.success = True, self.row == len(self.demos[0].poses) - 1
        return response

    def go_to_next(self, _, response):
        self.demos.pop(0)
        self.row, self.playing = 0, False
        return response


if __name__ == "__main__":
    run_node(GuidedArm)
