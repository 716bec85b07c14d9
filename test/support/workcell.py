"""The real coordinator and follower, with a block to grasp and a clock that the test turns."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from support.arm import BASE, MILLISECOND, SECOND, TOOL
from support.bench import Bench
from support.pouring import on_the_way, out_and_back

from riem_lfd_ros import Skill
from riem_lfd_ros.errors import PlanError
from riem_lfd_ros.execution.coordinator.connections import Connections
from riem_lfd_ros.execution.coordinator.coordinator import Coordinator
from riem_lfd_ros.execution.coordinator.performance import Goal, Performance
from riem_lfd_ros.execution.coordinator.skills import serve
from riem_lfd_ros.execution.coordinator.task import Purpose, Request
from riem_lfd_ros.execution.follower.follower import Follower
from riem_lfd_ros.execution.status import State
from riem_lfd_ros.files import example_skill_directory
from riem_lfd_ros.geometry.transforms import compose, invert
from riem_lfd_ros.planning.detections import Detections
from riem_lfd_ros.skill.stages import Grasp, Release

OPEN, BLOCK, BETWEEN_FINGERS = 0.08, 0.04, 0.015
GRASP, RELEASE = {"gripper": BLOCK}, {"gripper": OPEN}
PERIOD, FEEDBACK_PERIOD = 20 * MILLISECOND, 50 * MILLISECOND


def with_gripper(start, turn, end):
    """Return the skill that goes out and back, with these changes to its three key poses."""
    model = out_and_back().with_settings(pace=2.0).model
    changes = zip(model.task.stages, (start, turn, end), strict=True)
    stages = [replace(stage, **change) for stage, change in changes]
    for k in (1, 2):
        if width := stages[k].gripper:
            stages[k] = (Grasp if width == BLOCK else Release)(**vars(stages[k]))
    return Skill(replace(model.with_stages(stages), base_frame=BASE, tool_frame=TOOL))


@cache
def fetching():
    """Open, grasp at the far end, and release back at the start."""
    return with_gripper(RELEASE, {"name": "grasp", **GRASP}, RELEASE)


@cache
def picking():
    return with_gripper(RELEASE, {"name": "grasp", **GRASP}, {})


@cache
def placing():
    return with_gripper({}, {"name": "release", **RELEASE}, {})


@cache
def block_skill():
    """The bundled skill that puts a cube on a square mark."""
    return Skill.load(example_skill_directory().parent / "block_on_target").with_settings(pace=1.5)


def lying(x, y, z, degrees=0.0):
    half = np.radians(degrees) / 2
    return np.array([x, y, z, 0, 0, np.sin(half), np.cos(half)])


def block_and_target():
    return {"block": lying(0.55, -0.12, BLOCK / 2, 20), "target": lying(0.42, 0.12, 0, -15)}


class Workcell:
    """`objects` holds the true poses, and the one named "block" can be grasped.

    `camera(name, pose)` gives what is seen, or None. A plan takes `delay` seconds to the follower.
    `events` lists each grasp and release with the tool's pose. With `joints`, the follower is in
    joint mode.
    """

    def __init__(self, skill, tool=None, objects=None, auto=True, joints=None, posture=()):
        mode = {"cartesian": True} if joints is None else {"joints": joints, "posture": posture}
        self.bench = bench = Bench(auto=auto, **mode)
        bench.period, self.auto = PERIOD, auto
        bench.targets[:] = [(bench.now, on_the_way(0.0) if tool is None else tool)]
        self.objects = {"block": on_the_way(1.0)} if objects is None else dict(objects)
        self.in_hand, self.events = None, []
        self.camera, self.delay, self.alive = lambda name, pose: pose, 0.0, True
        self.sent, self.statuses, self.performance = [], [], None
        self._underway, self._heard, self._fed = [], 0, 0
        self.serve(skill)
        self.restart_planner()
        self.run(0.1)

    def serve(self, skill):
        self.served = serve(Path("skill"), skill, {"base_frame": BASE, "tool_frame": TOOL})

    def restart_planner(self):
        def fail():
            raise

        bench, self.detections = self.bench, Detections(2.0)
        self.connections = Connections(
            now=lambda: bench.now,
            steady=lambda: bench.now / SECOND,
            tool_pose=lambda _: bench.pose,
            obstacles=lambda _: bench.obstacles,
            read_objects=lambda: None,
            follower_listens=lambda: True,
            report=self._on_planner_status,
            send=self._send,
            stop=self.stop,
            approve=self.execute,
            log_bug=fail,
        )
        self.coordinator = Coordinator(self.connections, self.detections)

    def restart_follower(self):
        bench = self.bench
        bench.follower = Follower(bench.cell, self.auto, bench.worker, bench.worker)
        self._underway.clear()

    @property
    def moving(self):
        return self.bench.follower.moving

    def ask(self, purpose=Purpose.SKILL, **fields):
        """Return the planner's status."""
        return self.coordinator.answer(lambda: Request(self.served, purpose, **fields)).status

    def do(self, purpose=Purpose.SKILL, **fields):
        """Ask, and return the outcome."""
        return self.outcome(self.ask(purpose, **fields))

    def perform(self, go_to_start=False, allow_straight_line=False, **fields):
        """Begin a goal of the action."""
        goal = Goal(Request(self.served, **fields), go_to_start, allow_straight_line)
        self.performance = Performance(self.coordinator, self.connections, lambda: goal)
        return self.performance

    def latest(self, asked):
        return self.coordinator.outcomes.latest(asked.plan_id)

    def outcome(self, asked):
        self.run_until(lambda: (status := self.latest(asked)) and status.final)
        return self.latest(asked)

    def result(self):
        self.run_until(lambda: self.performance.result)
        return self.performance.result

    def execute(self, plan_id=None):
        try:
            return self.bench.follower.execute(self.bench.now, plan_id)
        except PlanError:
            return None

    def stop(self):
        self.bench.follower.stop(self.bench.now, "riem_lfd/stop was called")

    def work_gripper(self, close):
        action = self.bench.follower.work_gripper(close, self.bench.now)
        self.run_until(lambda: action.over)
        self.run(0.1)

    def take_part_away(self):
        self.in_hand = None
        self.objects["block"] = self.objects["block"] + np.eye(7)[2] * 0.5

    def drop_part(self, pose):
        self.in_hand, self.objects["block"] = None, pose

    def run_until(self, condition, limit=60.0):
        deadline = self.bench.now + limit * SECOND
        while not condition():
            assert self.bench.now < deadline, list(map(str, self.statuses[-10:]))
            self.run(PERIOD / SECOND)

    def run(self, seconds):
        bench = self.bench
        for _ in range(round(seconds * SECOND / PERIOD)):
            self._move_part()
            while self._underway and self._underway[0][0] <= bench.now:
                bench.follower.receive(self._underway.pop(0)[1], bench.now)
            if self.alive:
                bench.run(PERIOD / SECOND)
                self._report()
            else:
                bench.stall(PERIOD / SECOND)
            if self.performance is not None:
                self.performance.step()

    def _move_part(self):
        hand, tool, part = self.bench.hand, self.bench.pose, self.objects["block"]
        if self.in_hand is not None:
            part = self.objects["block"] = compose(tool, self.in_hand)
        between = np.linalg.norm(part[:3] - tool[:3]) < BETWEEN_FINGERS and hand.width >= BLOCK
        hand.object_width = BLOCK if between else 0.0
        pressed = between and hand.width == BLOCK and hand.target < BLOCK
        if pressed != (self.in_hand is not None):
            self.events.append(("grasp" if pressed else "release", tool))
            self.in_hand = compose(invert(tool), part) if pressed else None

    def _report(self):
        bench = self.bench
        due = bench.now // FEEDBACK_PERIOD != self._fed
        if due:
            self._fed = bench.now // FEEDBACK_PERIOD
            for name in self.served.objects:
                if (
                    name in self.objects
                    and (pose := self.camera(name, self.objects[name])) is not None
                ):
                    self.detections.add(name, pose, bench.now / SECOND)
        if due or self._heard < len(bench.reports):
            self.coordinator.hear_feedback(bench.follower.feedback(bench.now))
        else:
            self.coordinator.watch_scene()
        while self._heard < len(bench.reports):
            status = replace(bench.reports[self._heard], source="follower")
            self._heard += 1
            self.statuses.append(status)
            self.coordinator.hear_status(status)

    def _send(self, request):
        self.sent.append(request)
        self._underway.append((self.bench.now + self.delay * SECOND, request))

    def _on_planner_status(self, status):
        self.statuses.append(status)
        if status.state is State.REFUSED:
            self.bench.follower.drop_pending(status.plan_id)
