"""Drive a running recorder, and follow its state."""

import time

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.client import Client
from rclpy.executors import Executor
from rclpy.node import Node
from std_srvs.srv import Trigger

from riem_lfd_ros.errors import RiemLfdError
from riem_lfd_ros.ros.common.gripper import CLOSE_SERVICE, OPEN_SERVICE
from riem_lfd_ros.ros.recorder.interface import SERVICES, STATE_TOPIC
from riem_lfd_ros.text import listed

ANSWER_SECONDS = 15.0
SILENT_SECONDS = 2.0


class RecorderClient:
    """Calls block; `spin` takes in the recorder's reports."""

    def __init__(self, node: Node, executor: Executor) -> None:
        self._node, self._executor = node, executor
        self._clients = {key: node.create_client(Trigger, name) for key, name in SERVICES.items()}
        self._gripper = {
            "open": node.create_client(Trigger, OPEN_SERVICE),
            "close": node.create_client(Trigger, CLOSE_SERVICE),
        }
        self._closed: bool | None = None
        self._state: dict[str, str] = {}
        self._heard = 0.0
        node.create_subscription(DiagnosticStatus, STATE_TOPIC, self._on_state, 1)

    @property
    def state(self) -> dict[str, str]:
        """The last report's values, and its `message`; empty if the recorder has gone silent."""
        return self._state if time.monotonic() - self._heard < SILENT_SECONDS else {}

    def spin(self, seconds: float) -> None:
        """Wait that long for one report or answer."""
        self._executor.spin_once(timeout_sec=seconds)

    def wait_for_recorder(self, seconds: float) -> None:
        """Return once the recorder is there, or say where one is."""
        deadline = time.monotonic() + seconds
        while not (self.state and all(c.service_is_ready() for c in self._clients.values())):
            if time.monotonic() > deadline:
                raise RiemLfdError(self._why_missing())
            self.spin(0.1)

    def call(self, action: str) -> tuple[bool, str]:
        """Call start, stop or discard; return whether it worked, and the recorder's answer."""
        return self._call(self._clients[action], f"the recorder did not answer {action}")

    def toggle_gripper(self) -> tuple[bool, str]:
        """Have the follower close the gripper if it is open, and else open it."""
        # Fingers on a wide object look open, so the last command counts too.
        close = self.state.get("gripper_open", "true") == "true" and not self._closed
        client = self._gripper["close" if close else "open"]
        if not client.wait_for_service(SILENT_SECONDS):
            return False, f"the follower works the gripper, and none offers {client.srv_name}"
        success, answer = self._call(client, "the follower did not answer")
        self._closed = close if success else None
        unrecorded = "" if "gripper" in self.state else "; the recorder has no gripper to record"
        return success, f"gripper: {answer}{unrecorded}"

    def _call(self, client: Client, silence: str) -> tuple[bool, str]:
        future = client.call_async(Trigger.Request())
        self._executor.spin_until_future_complete(future, ANSWER_SECONDS)
        if not future.done():
            client.remove_pending_request(future)
            return False, f"{silence} within {ANSWER_SECONDS:g} s"
        # The next key must not act on a report from before this call.
        answered = time.monotonic()
        while self._heard < answered + 0.1 and time.monotonic() < answered + SILENT_SECONDS:
            self.spin(0.1)
        return future.result().success, future.result().message

    def _on_state(self, report: DiagnosticStatus) -> None:
        self._state = {entry.key: entry.value for entry in report.values}
        self._state["message"], self._heard = report.message, time.monotonic()

    def _why_missing(self) -> str:
        here, ending = self._node.get_namespace(), f"/{STATE_TOPIC}"
        elsewhere = [
            name.removesuffix(ending) or "/"
            for name, _ in self._node.get_topic_names_and_types()
            if name.endswith(ending) and self._node.count_publishers(name)
        ]
        if elsewhere:
            return f"no recorder answers in {here}; pass --namespace with {listed(elsewhere)}"
        return "no recorder is running; start it with `ros2 launch riem_lfd_ros record.launch.py`"
