"""Random requests, stops, restarts, late replans and lost objects, on the real follower."""

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from support.pouring import on_the_way
from support.workcell import Workcell, fetching

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.coordinator.task import Purpose
from riem_lfd_ros.execution.status import State
from riem_lfd_ros.geometry.poses import pose_distance
from riem_lfd_ros.geometry.solids import Sphere

pytestmark = pytest.mark.slow
SECONDS = st.sampled_from([0.0, 0.1, 0.4, 1.0, 2.5])
GRASP, END = 1, 2


class Life(RuleBasedStateMachine):
    """`round` is what the gripper has done, and what befell the block, since the last start."""

    @initialize(auto=st.booleans(), seconds=st.sampled_from([0.0, 1.5, 3.5, 4.0]))
    def begin(self, auto, seconds):
        self.cell = cell = Workcell(fetching(), auto=auto)
        self.goals, self.round, self.allowed = {}, [], False
        self.pose, self.events, self.statuses = cell.bench.pose, 0, 0
        self.ask(after="start")
        self.approve(seconds)

    def ask(self, purpose=Purpose.SKILL, **fields):
        status = self.cell.ask(purpose, **fields)
        assert status.state is State.PLANNED or status.code not in (None, Code.INTERNAL_ERROR)
        if status.state is State.PLANNED:
            self.goals[status.plan_id] = purpose, self.cell.sent[-1].trajectory.poses[-1]
            self.allowed |= self.cell.auto

    @rule(seconds=SECONDS)
    def ask_for_the_rest(self, seconds):
        self.ask()
        self.wait(seconds)

    @rule(seconds=SECONDS)
    def ask_for_the_start(self, seconds):
        self.ask(Purpose.TO_START)
        self.wait(seconds)

    @rule(share=st.sampled_from([0.0, 0.5, 1.0]), seconds=SECONDS)
    def ask_for_a_goal(self, share, seconds):
        self.ask(Purpose.GOAL, goal=on_the_way(share))
        self.wait(seconds)

    @rule(seconds=SECONDS)
    def approve(self, seconds):
        self.wait(0.06)
        self.allowed |= self.cell.execute() is not None
        self.wait(seconds)

    @rule(seconds=SECONDS)
    def wait(self, seconds):
        for _ in range(round(seconds / 0.02)):
            self.cell.run(0.02)
            self.check()

    @rule()
    def stop(self):
        self.wait(0.02)  # an id is a time, so a stop must come later to bar the plan
        self.cell.stop()
        while self.cell.moving:
            self.wait(0.02)
        self.allowed = False

    @rule(delay=st.sampled_from([0.0, 0.1, 0.8]))
    def delay_plans(self, delay):
        self.cell.delay = delay

    @rule(share=st.sampled_from([None, 0.3, 0.7]), seconds=SECONDS)
    def move_an_obstacle(self, share, seconds):
        beside = () if share is None else on_the_way(share)[:3] + np.array([0, 0, 0.02])
        self.cell.bench.obstacles = () if share is None else (Sphere(beside, 0.005),)
        self.wait(seconds)

    @precondition(lambda self: self.cell.in_hand is not None and self.cell.bench.hand.target < 0.04)
    @rule(seconds=st.sampled_from([0.2, 1.0]))
    def lose_the_block(self, seconds):
        self.cell.take_part_away()
        self.round.append("lost")
        self.wait(seconds)

    @precondition(lambda self: not self.cell.moving)
    @rule()
    def open_the_gripper_and_put_the_block_back(self):
        try:
            self.cell.work_gripper(close=False)
        except PlanError as error:
            assert error.code is Code.BUSY
            return
        if self.events < len(self.cell.events):
            self.round.append("lost")
        self.events = len(self.cell.events)
        self.cell.objects["block"] = on_the_way(1.0)

    @precondition(lambda self: not self.cell.moving)
    @rule(planner=st.booleans())
    def restart(self, planner):
        (self.cell.restart_planner if planner else self.cell.restart_follower)()
        self.wait(0.06)

    @invariant()
    def check(self):
        cell, key_poses = self.cell, fetching().key_poses
        pose = cell.bench.pose
        assert self.allowed or pose_distance(pose, self.pose) < 1e-9, (
            "a motion that nobody asked for"
        )
        self.pose = pose

        for kind, place in cell.events[self.events :]:
            assert kind not in self.round, f"a second {kind} with no new start"
            shown = key_poses[GRASP if kind == "grasp" else END].pose
            assert pose_distance(place, shown) < 0.003, f"a {kind} away from its key pose"
            self.round.append(kind)
        self.events = len(cell.events)

        for status in cell.statuses[self.statuses :]:
            if status.succeeded:
                self.check_success(status.plan_id)
            elif successor := status.values.get("successor"):
                self.goals.setdefault(int(successor.replace(".", "")), self.goals[status.plan_id])
        self.statuses = len(cell.statuses)

    def check_success(self, plan_id):
        purpose, goal = self.goals[plan_id]
        assert pose_distance(self.pose, goal) < 0.003, "a success away from the goal"
        if purpose is Purpose.SKILL:
            assert self.round == ["grasp", "release"], "a success that carried nothing"
        elif purpose is Purpose.TO_START and self.cell.in_hand is None:
            self.round = []


TestLife = Life.TestCase
TestLife.settings = settings(max_examples=25, stateful_step_count=20)
