"""`recorder_node`: record demonstrations from TF or a pose topic into a folder of CSV files."""

import time
from collections.abc import Callable
from pathlib import Path

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from std_srvs.srv import Trigger

from riem_lfd_ros.demonstrations.recording import count_recordings, move_aside
from riem_lfd_ros.errors import DemonstrationError, SettingsError
from riem_lfd_ros.files import expand_home
from riem_lfd_ros.ros.common.frames import TF_INSTALLED
from riem_lfd_ros.ros.common.objects import declare_objects
from riem_lfd_ros.ros.common.parameters import declare
from riem_lfd_ros.ros.common.running import SERVICE_QOS, run_node, steady_clock
from riem_lfd_ros.ros.recorder.gripper import GripperSource
from riem_lfd_ros.ros.recorder.interface import PARAMETERS, SERVICES, STATE_TOPIC
from riem_lfd_ros.ros.recorder.joints import JointSource
from riem_lfd_ros.ros.recorder.objects import ObjectSource
from riem_lfd_ros.ros.recorder.recording import Recording, Sample
from riem_lfd_ros.ros.recorder.sources import PoseSource, TfSource, TopicSource, age
from riem_lfd_ros.ros.recorder.wrench import WrenchSource
from riem_lfd_ros.text import frame_name

POLL_SECONDS = 0.02  # between readings of what has arrived
TICK_SECONDS = 0.2  # between writes to the file, and between reports of the state
QUIET_SECONDS = 2.0  # discovery takes a moment, so only a problem that lasts is logged


class RecorderNode(Node):
    """Serves start, stop and discard, and reports its state."""

    def __init__(self) -> None:
        super().__init__("recorder_node")
        text = {
            name: declare(self, name, *details)
            for name, details in PARAMETERS.items()
            if name != "objects"
        }
        objects = declare_objects(self, PARAMETERS["objects"][1])
        self._folder = expand_home(Path(text["folder"])).absolute()
        self._tool = frame_name(text["tool_frame"])
        self._recording: Recording | None = None
        self._last: Recording | None = None  # the one that discard moves aside
        self._cut_short = ""  # why the last one ended by itself
        self._remarks: dict[str, str] = {}
        self._logged: str | None = None
        self._latest_problem, self._problem_since = "", time.monotonic()

        self._gripper = GripperSource(self, text["gripper_joints"])
        self._joints = JointSource(self)
        self._source = self._make_source(text["pose_topic"], frame_name(text["base_frame"]))
        self._objects = ObjectSource(self, self._source.frames, objects)
        self._wrench: WrenchSource | None = None
        if topic := text["wrench_topic"]:
            self._wrench = WrenchSource(self, self._source.frames, topic, text["wrench_acts_on"])
        self._state = self.create_publisher(DiagnosticStatus, STATE_TOPIC, 1)
        for name, action in (("start", self.start), ("stop", self.stop), ("discard", self.discard)):
            self._serve(SERVICES[name], action)
        self.create_timer(POLL_SECONDS, self._catch_up, clock=steady_clock())
        self.create_timer(TICK_SECONDS, self._tick, clock=steady_clock())

    def start(self) -> str:
        """Begin a new file."""
        self._catch_up()
        if self._recording is not None:
            raise DemonstrationError(f"already recording {self._recording.summary()}")
        if problem := self._problem():
            raise DemonstrationError(f"cannot start: {problem}")
        source = self._source
        try:
            self._recording = Recording(
                self._folder,
                source.latest,
                self._tool,
                self._gripper.width,
                source.stamped,
                self._objects.present(),
                self._wrench.latest if self._wrench else None,
                self._joints.take(),
            )
        except OSError as error:
            raise DemonstrationError(f"cannot write to {self._folder}: {error.strerror}") from error
        self._cut_short, self._remarks = "", {}
        return f"recording {self._recording.summary()}"

    def stop(self) -> str:
        """End the file."""
        self._catch_up()
        if self._recording is None:
            raise DemonstrationError(self._cut_short or "not recording")
        if unseen := self._recording.unseen:
            self._remarks["objects"] = f"never seen: {', '.join(unseen)}"
        summary = self._finish(self._recording)
        if self._cut_short:
            raise DemonstrationError(self._cut_short)
        return "; ".join([f"saved {summary}", *self._remarks.values()])

    def discard(self) -> str:
        """Move aside the file that is being recorded, or else the last one."""
        if self._recording is not None:
            self._finish(self._recording)
        if self._last is None:
            raise DemonstrationError("nothing to discard: only the latest recording can be")
        try:
            moved = move_aside(self._last.file.path)
        except OSError as error:
            raise DemonstrationError(
                f"cannot move {self._last.file.path} aside: {error.strerror}"
            ) from error
        summary, self._last, self._cut_short = self._last.summary(), None, ""
        return f"discarded {summary}; it is kept as {moved}"

    def save_on_shutdown(self) -> None:
        """Save a recording that is under way."""
        if self._recording is not None:
            self.get_logger().info(self.stop())

    def _make_source(self, topic: str, base_frame: str) -> PoseSource:
        if not topic and TF_INSTALLED:
            return TfSource(self, self._on_sample, base_frame, self._tool)
        try:
            source = TopicSource(self, self._on_sample, topic or "current_pose", base_frame)
        except InvalidTopicNameException as error:
            raise SettingsError(f"pose_topic {topic!r} is not a valid topic name") from error
        if not topic:
            self.get_logger().info(f"tf2_ros is not installed, so poses come from {source.topic}")
        return source

    def _serve(self, name: str, action: Callable[[], str]) -> None:
        def answer(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            try:
                response.message, response.success = action(), True
                self.get_logger().info(response.message)
            except DemonstrationError as error:
                response.message = str(error)
                self.get_logger().warning(response.message)
            self._publish_state(self._problem())
            return response

        self.create_service(Trigger, name, answer, qos_profile=SERVICE_QOS)

    def _problem(self) -> str:
        no_tool = "" if self._tool else "set tool_frame to the frame whose pose the topic carries"
        problem = self._source.problem() or no_tool or self._gripper.problem()
        return problem or self._objects.problem or (self._wrench.problem() if self._wrench else "")

    def _catch_up(self) -> None:
        self._gripper.catch_up()
        self._source.catch_up()
        if self._source.latest:
            for name, sighting in self._objects.catch_up(self._source.latest[-1].frame):
                if self._recording is not None:
                    self._recording.see(name, sighting.poses[0], sighting.stamp)
        if self._source.latest and self._wrench:
            readings = self._wrench.catch_up(self._source.latest[-1], self._tool)
            if self._recording is not None:
                self._recording.feel(readings)

    def _on_sample(self, sample: Sample) -> None:
        if self._recording is not None:
            try:
                self._recording.add(sample, self._gripper.width)
            except DemonstrationError as error:
                self._finish(self._recording, str(error))

    def _finish(self, recording: Recording, reason: str = "") -> str:
        """Close the file and return its summary; `reason` says why nobody asked for that."""
        self._recording, self._last = None, recording
        self._objects.recording_ended()
        try:
            recording.close()
        except OSError as error:
            reason = reason or f"cannot write: {error.strerror}"
        if recording.file.is_gone():
            self._cut_short = f"{recording.file.path} was moved or deleted while it was recorded"
        elif reason:
            self._cut_short = f"the recording ended early ({reason}); kept {recording.summary()}"
        if self._cut_short:
            self.get_logger().error(self._cut_short)
        return recording.summary()

    def _tick(self) -> None:
        self._catch_up()
        if self._recording is not None:
            self._keep_recording(self._recording)
        problem = self._problem()
        self._publish_state(problem)
        if problem != self._latest_problem:
            self._latest_problem, self._problem_since = problem, time.monotonic()
        if problem != self._logged and (not problem or age(self._problem_since) > QUIET_SECONDS):
            self._logged = problem
            if problem:
                self.get_logger().warning(problem)
            else:
                self.get_logger().info(f"poses arrive; ready to record into {self._folder}")

    def _keep_recording(self, recording: Recording) -> None:
        try:
            recording.flush()
        except OSError as error:
            self._finish(recording, f"cannot write: {error.strerror}")
            return
        if (conflict := self._source.conflict()) or recording.file.is_gone():
            self._finish(recording, conflict)
        if self._source.silence():
            self._remarks["poses"] = "the poses stopped for a while"
        if self._gripper.problem():
            self._remarks["gripper"] = "the gripper's width was missing or wrong for a while"
        if self._wrench and self._wrench.problem():
            self._remarks["wrench"] = "the wrench was missing for a while"
        if self._objects.problem:
            self._remarks["unused"] = f"detections were left out: {self._objects.problem}"

    def _publish_state(self, problem: str) -> None:
        recording = self._recording
        values: dict[str, object] = {
            "state": "recording" if recording else "waiting" if problem else "ready",
            "folder": self._folder,
            "saved": count_recordings(self._folder) - (recording is not None),
        }
        if recording is not None:
            values |= {"file": recording.file.path, "seconds": f"{recording.seconds:.1f}"}
            values |= {"samples": recording.samples, "missed": recording.missed}
        if self._gripper.width is not None:
            values["gripper"] = f"{self._gripper.width:.4f}"
            values["gripper_open"] = str(self._gripper.is_open).lower()
        absent = [name for name, pose in self._objects.present().items() if pose is None]
        if unseen := recording.unseen if recording else absent:
            values["unseen"] = ",".join(unseen)
        level = DiagnosticStatus.WARN if problem else DiagnosticStatus.OK
        self._state.publish(
            DiagnosticStatus(
                level=DiagnosticStatus.ERROR if self._cut_short else level,
                name="riem_lfd/recorder",
                hardware_id=self.get_fully_qualified_name(),
                message="; ".join(filter(None, [self._cut_short, problem])),
                values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
            )
        )


def main() -> None:
    """Run the node until Ctrl-C, which saves a recording that is under way."""
    run_node(RecorderNode, RecorderNode.save_on_shutdown)


if __name__ == "__main__":
    main()
