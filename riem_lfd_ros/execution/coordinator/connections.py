"""What the coordinator is connected to."""

from collections.abc import Callable
from dataclasses import dataclass

from riem_lfd_ros.execution.coordinator.skills import ServedSkill
from riem_lfd_ros.execution.protocol import NANOSECONDS, ExecutionRequest
from riem_lfd_ros.execution.status import Status
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.solids import Obstacle


@dataclass(frozen=True)
class Connections:
    """No call waits. `tool_pose` and `obstacles` raise `PlanError` with the reason.

    Attributes:
        now: The robot's clock, in nanoseconds.
        steady: Seconds that pass even while simulated time is paused.
        tool_pose: The measured pose in a skill's base frame.
        obstacles: Those in a frame: the very same tuple for as long as none changes.
        read_objects: Bring the detections up to date.
        follower_listens: Whether anything takes the plans that are sent.
        stop: Call `riem_lfd/stop`.
        approve: Let the follower run the plan of an id.
        log_bug: Log the exception that is being handled.
    """

    now: Callable[[], int]
    steady: Callable[[], float]
    tool_pose: Callable[[ServedSkill], Array]
    obstacles: Callable[[str], tuple[Obstacle, ...]]
    read_objects: Callable[[], None]
    follower_listens: Callable[[], bool]
    report: Callable[[Status], None]
    send: Callable[[ExecutionRequest], None]
    stop: Callable[[], None]
    approve: Callable[[int], None]
    log_bug: Callable[[], None]

    def seconds(self) -> float:
        """Return the robot's clock in seconds."""
        return self.now() / NANOSECONDS
