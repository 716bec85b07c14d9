"""Log each run: its detections, its plans, the measured tool, the gripper and the result."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rclpy.node import Node

from riem_lfd_ros.errors import PlanError
from riem_lfd_ros.execution.coordinator.connections import Connections
from riem_lfd_ros.execution.coordinator.coordinator import Coordinator
from riem_lfd_ros.execution.coordinator.skills import ServedSkill
from riem_lfd_ros.execution.coordinator.task import Task
from riem_lfd_ros.execution.executive import Executive
from riem_lfd_ros.execution.protocol import NANOSECONDS
from riem_lfd_ros.execution.run_log import LogFolder, default_folder
from riem_lfd_ros.execution.status import State, Status
from riem_lfd_ros.files import expand_home
from riem_lfd_ros.ros.common.objects import Sighting
from riem_lfd_ros.ros.common.parameters import declare

PLAN_POINTS = 100
COMPLAINT_SECONDS = 60.0


class _Run(NamedTuple):
    """A request that is under way. `plan_id` is its first plan's."""

    log: Path
    plan_id: int
    served: ServedSkill


class RunLogger:
    """Declares the parameters on logs. A run lasts from a request's plan to its last word."""

    def __init__(self, node: Node, coordinator: Coordinator, connections: Connections) -> None:
        description = "Where the logs of runs go; empty for riem_lfd/runs in ROS's home"
        named = declare(node, "log_folder", "", description)
        description = "The size of all logs together, in MB; 0 keeps none"
        megabytes = declare(node, "log_megabytes", 50.0, description, limits=(0.0, 1e5))
        self._folder = LogFolder(
            expand_home(Path(named)).absolute() if named else default_folder(),
            round(megabytes * 1e6),
            lambda text: node.get_logger().warning(text, throttle_duration_sec=COMPLAINT_SECONDS),
        )
        self._is_on, self._coordinator, self._connections = megabytes > 0, coordinator, connections
        # A run's replans and retries share its executive.
        self._runs: dict[Executive, _Run] = {}
        self._sightings: dict[str, Sighting] = {}

    def note_plan(self, plan_id: int, task: Task) -> None:
        """Log a plan. A request's first begins a run, if there is a follower to move the arm."""
        is_new = task.inputs.executive not in self._runs
        if is_new and self._is_on and self._coordinator.history.follower_alive:
            self._begin(plan_id, task)
        if self._runs:
            plan = task.plan
            rows = np.unique(np.linspace(0, len(plan.times) - 1, PLAN_POINTS).astype(int))
            path = {"times": plan.times[rows], "poses": plan.poses[rows]}
            self._add("plan", id=plan_id, key_poses=task.key_poses_ahead(), **path)

    def note_status(self, status: Status) -> None:
        """Log what the planner or the follower says."""
        self._add("status", source=status.source, text=str(status))
        self._end_runs()

    def note_sighting(self, name: str, sighting: Sighting) -> None:
        """Log a detection as it came, unless it is the same as the last."""
        if sighting is not self._sightings.get(name):
            self._sightings[name] = sighting
            self._add("detection", **_detection(name, sighting))

    def note_arm(self) -> None:
        """Log the measured tool and the gripper. Call it with each report of the follower."""
        self._end_runs()
        hand = self._coordinator.history.feedback.hand
        for run in filter(self._is_active, self._runs.values()):
            with suppress(PlanError):
                pose = self._connections.tool_pose(run.served)
                self._write(run, "tool", pose=pose, width=hand.width if hand else None)

    def close(self) -> None:
        """Finish writing."""
        self._folder.close()

    def _begin(self, plan_id: int, task: Task) -> None:
        served, now = task.served, self._connections.seconds()
        log = self._folder.begin(time=now, skill=str(served.folder), given=task.request.objects)
        run = self._runs[task.inputs.executive] = _Run(log, plan_id, served)
        for name in self._sightings.keys() & set(served.objects):
            self._write(run, "detection", **_detection(name, self._sightings[name]))

    def _end_runs(self) -> None:
        outcomes = self._coordinator.outcomes
        for executive, run in list(self._runs.items()):
            last = outcomes.latest(run.plan_id)
            if last is not None and last.final:
                result = {"text": str(last), "succeeded": last.succeeded, "values": last.values}
                self._write(run, "result", **result)
            elif self._is_known(run):
                continue
            del self._runs[executive]

    def _is_known(self, run: _Run) -> bool:
        """Whether more may be said of it: neither node has forgotten its plan."""
        outcomes, history = self._coordinator.outcomes, self._coordinator.history
        plan_id = outcomes.current_id(run.plan_id)
        return history.get(plan_id) is not None and not outcomes.is_orphaned(plan_id)

    def _is_active(self, run: _Run) -> bool:
        """A plan may wait for approval for hours, of which there is nothing to tell."""
        last = self._coordinator.outcomes.latest(run.plan_id)
        is_held = last is not None and last.state is State.HOLDING
        return self._coordinator.history.follower_alive and not is_held

    def _add(self, kind: str, **facts: Any) -> None:
        for run in self._runs.values():
            if kind != "detection" or self._is_active(run):
                self._write(run, kind, **facts)

    def _write(self, run: _Run, kind: str, **facts: Any) -> None:
        self._folder.add(run.log, {"kind": kind, "time": self._connections.seconds(), **facts})


def _detection(name: str, sighting: Sighting) -> dict[str, Any]:
    return {"name": name, "stamp": sighting.stamp / NANOSECONDS, "poses": sighting.poses}
