"""The follower's logic on a stand-in arm, with a clock that the test turns. No ROS."""

from concurrent.futures import Executor, Future

import numpy as np
from support.arm import (
    ACCELERATION,
    BASE,
    HOME,
    JERK,
    MILLISECOND,
    SECOND,
    TOOL,
    Hand,
    TrajectoryController,
    line,
    panda,
)

from riem_lfd_ros.execution.follower.cell import Cell, Measured
from riem_lfd_ros.execution.follower.follower import Follower
from riem_lfd_ros.execution.follower.gripper import PositionGripper
from riem_lfd_ros.execution.follower.joint_solver import JointSolver
from riem_lfd_ros.execution.follower.solver import Solver
from riem_lfd_ros.execution.protocol import ExecutionRequest, next_id
from riem_lfd_ros.robot.settings import FollowerSettings

EPOCH = 1_800_000_000 * SECOND + 3_456_789


class Worker(Executor):
    """Each job takes `seconds` of the bench's time."""

    def __init__(self, bench):
        self.seconds, self._bench, self._jobs = 0.0, bench, []

    def submit(self, function, *arguments):
        future = Future()
        self._jobs.append((self._bench.now + self.seconds * SECOND, future, function, arguments))
        return future

    def finish_due_jobs(self):
        while self._jobs and self._jobs[0][0] <= self._bench.now:
            _, future, function, arguments = self._jobs.pop(0)
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function(*arguments))
                except Exception as error:
                    future.set_exception(error)


class Bench:
    """Set `frozen` to stop the state, `offset` to push the joints, `absent` for no controller.

    Set `blocked` to a state, and the arm stays there. With a `cycle` in nanoseconds, the
    controller is `joint_trajectory_controller`; without, it reports nothing.
    """

    def __init__(
        self,
        cartesian=False,
        auto=True,
        hand=True,
        joints=HOME,
        acceleration=ACCELERATION,
        cycle=0,
        arm=None,
        jerk=JERK,
        posture=(),
        **more,
    ):
        self.now, self.last_id, self.arm = EPOCH, 0, arm or panda()
        self.period = (5 if cartesian else 20) * MILLISECOND
        self.cartesian, self.worker = cartesian, Worker(self)
        self.controller, self.hand = (
            TrajectoryController(joints, cycle, self.arm.joint_names),
            Hand(),
        )
        self.transport = lambda: MILLISECOND // 2 if cycle else 5 * MILLISECOND
        self.connected = False
        self.targets = [(self.now, self.arm.pose(joints))]
        self.reports, self.obstacles = [], ()
        self.frozen, self.offset, self.absent = None, np.zeros(len(joints)), ""
        self.blocked, self.program_runs = None, True
        settings = FollowerSettings(**more)
        solver = (
            Solver(settings)
            if cartesian
            else JointSolver(settings, self.arm, acceleration, jerk, posture)
        )
        gripper = PositionGripper(
            self.hand.command, lambda: (self.now, self.hand.width), lambda _: "", settings
        )
        links = self, gripper if hand else None, self.sense, self._obstacles, self.reports.append
        self.cell = Cell(BASE, TOOL, solver, *links)
        self.follower = Follower(self.cell, auto, self.worker, self.worker)

    def problem(self):
        return self.absent

    def halt(self):
        return "" if self.program_runs else "the robot's program has stopped"

    def state(self):
        return self.controller.state(self.now)

    def connect(self):
        self.connected = True
        return True

    def disconnect(self):
        self.connected = False

    def send(self, window):
        assert self.connected
        if self.now > window.deadline:
            return False
        if self.cartesian:
            self.targets.append((window.stamp, window.points.tool.poses[0]))
        else:
            arrival = self.now + self.transport()
            self.controller.receive(
                self.arm.joint_names, window.stamp, *window.points.joints, arrival
            )
        return True

    def sense(self):
        if self.frozen is not None:
            return self.frozen
        if self.blocked is not None:
            return self.blocked._replace(stamp=self.now)
        if self.cartesian:
            return Measured(self.now, self.targets[-1][1] + self.offset, None)
        joints = self.controller.at(self.now) + self.offset
        return Measured(self.now, self.arm.pose(joints), joints)

    def _obstacles(self):
        if isinstance(self.obstacles, Exception):
            raise self.obstacles
        return self.obstacles

    @property
    def pose(self):
        return self.sense().pose

    @property
    def silent(self):
        return not self.controller.windows and len(self.targets) == 1

    def submit(self, trajectory, **fields):
        self.last_id = next_id(self.now, self.last_id)
        header = {"plan_id": self.last_id, "base_frame": BASE, "tool_frame": TOOL}
        request = ExecutionRequest(trajectory=trajectory, **header | fields)
        self.follower.receive(request, self.now)
        return request.plan_id

    def run(self, seconds, each_tick=lambda: None):
        for _ in range(round(seconds * SECOND / self.period)):
            self.now += self.period
            self.hand.step(self.period / SECOND)
            each_tick()
            self.worker.finish_due_jobs()
            self.follower.tick(self.now)

    def stall(self, seconds):
        self.now += round(seconds * SECOND)

    def status(self, plan_id):
        return next((r for r in reversed(self.reports) if r.plan_id == plan_id), None)

    def outcome(self, plan_id, limit=60.0):
        deadline = self.now + limit * SECOND
        while not ((status := self.status(plan_id)) and status.final):
            assert self.now < deadline, self.reports
            self.run(self.period / SECOND)
        return status

    def path(self, step=10 * MILLISECOND):
        """The commanded tool poses so far."""
        if self.cartesian:
            return np.array([pose for _, pose in self.targets])
        joints = self.controller.sample(np.arange(EPOCH, self.now + SECOND, step))
        return np.array([self.arm.pose(row) for row in joints])


def under_way(seconds=1.0, **options):
    """Return a bench that has run a plan across the table for a while, the plan and its id."""
    bench = Bench(**options)
    plan = line(bench.pose, (0.0, 0.3, 0.0), 2.25, turn=(0.4, 0, 0.3))
    plan_id = bench.submit(plan)
    bench.run(seconds)
    return bench, plan, plan_id
