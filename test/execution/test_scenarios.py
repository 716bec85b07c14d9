"""One set of mishaps, against `Policy` and against the planner's and the follower's core."""

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from support.tabletop import Tabletop
from support.workcell import BLOCK, Workcell, block_and_target, block_skill, lying

from riem_lfd_ros import Code, Policy
from riem_lfd_ros.geometry.poses import pose_distance

pytestmark = pytest.mark.slow
RETRIES, TICK = 2, 0.1
SECONDS = st.sampled_from([0.1, 1.0, 2.5, 4.0])
PLACES = st.tuples(st.sampled_from([0.4, 0.5, 0.6]), st.sampled_from([-0.14, -0.04, 0.06]))


class ByPolicy(Tabletop):
    def __init__(self):
        super().__init__(block_skill(), block_and_target())
        self.begin()

    def begin(self):
        self.policy = Policy(self.skill, retries=RETRIES)

    @property
    def ended(self):
        return self.policy.result


class ByNodes(Workcell):
    def __init__(self):
        super().__init__(block_skill(), block_skill().key_poses[0].pose, block_and_target(), False)
        self.run(0.5)
        self.begin()

    def begin(self):
        self.perform(retries=RETRIES)

    @property
    def pose(self):
        return self.bench.pose

    @property
    def ended(self):
        return self.performance.result


class Scenarios(RuleBasedStateMachine):
    """`since` counts the gripper's events before the present run."""

    @initialize(seconds=SECONDS)
    def lay_out(self, seconds):
        self.cell, self.since, self.judged, self.blind = self.make(), 0, False, False
        self.pose, self.disturbed_at, self.time = self.cell.pose, -np.inf, 0.0
        self.wait(seconds)

    @rule(seconds=SECONDS)
    def wait(self, seconds):
        for _ in range(round(seconds / TICK)):
            self.cell.run(TICK)
            self.time += TICK
            self.check()

    @rule()
    def wait_for_the_end(self):
        while not self.cell.ended:
            assert self.time < 1000
            self.wait(TICK)

    @precondition(lambda self: self.cell.ended and self.cell.in_hand is None)
    @rule(seconds=SECONDS)
    def ask_again(self, seconds):
        self.wait(0.5)
        is_done = self.off_target() < 0.003 and not self.blind
        self.since, self.judged = len(self.cell.events), False
        self.cell.begin()
        if is_done:
            before = self.cell.pose
            self.wait_for_the_end()
            assert pose_distance(self.cell.pose, before) < 1e-9, "a finished task was done again"
        self.wait(seconds)

    @rule(place=PLACES, seconds=SECONDS)
    def move_or_drop_the_block(self, place, seconds):
        if self.cell.in_hand is None:
            self.cell.objects["block"] = lying(*place, BLOCK / 2)
        else:
            self.cell.drop_part(lying(*place, BLOCK / 2))
        self.disturbed_at = self.time
        self.wait(seconds)

    @rule(x=st.sampled_from([0.42, 0.44, 0.55]), seconds=SECONDS)
    def move_the_target(self, x, seconds):
        self.cell.objects["target"], self.disturbed_at = lying(x, 0.14, 0), self.time
        self.wait(seconds)

    @rule(blind=st.booleans())
    def cover_the_camera(self, blind):
        self.cell.camera, self.blind = (lambda _, pose: None if blind else pose), blind
        self.disturbed_at = self.time

    @rule(wrong=st.sampled_from([np.eye(7)[6], lying(0.3, 0.3, 0.02)]))
    def misdetect_once(self, wrong):
        camera, left = self.cell.camera, [wrong]
        self.cell.camera = lambda name, pose: left.pop() if left else camera(name, pose)
        self.wait(0.2)
        self.cell.camera = camera

    def off_target(self):
        return np.linalg.norm((self.cell.objects["block"] - self.cell.objects["target"])[:2])

    @invariant()
    def check(self):
        cell, result = self.cell, self.cell.ended
        assert not self.judged or pose_distance(cell.pose, self.pose) < 1e-9, "a motion unasked"
        self.pose = cell.pose
        if result is None or self.judged:
            return
        self.judged = True
        assert result.code != Code.INTERNAL_ERROR
        grasps = sum(kind == "grasp" for kind, _ in cell.events[self.since :])
        assert grasps <= result.attempts <= RETRIES + 1, "a grasp was done twice"
        # A change in the last moment may come too late for any camera.
        if result.code == "succeeded" and self.time - self.disturbed_at > 0.45:
            assert not result.verified or self.off_target() < 0.015, "a false success"
            assert result.verified or self.blind, "a success that was not measured"


class WithPolicy(Scenarios):
    make = ByPolicy


class WithNodes(Scenarios):
    make = ByNodes


TestWithPolicy, TestWithNodes = WithPolicy.TestCase, WithNodes.TestCase
TestWithPolicy.settings = settings(max_examples=30, stateful_step_count=12)
TestWithNodes.settings = settings(max_examples=15, stateful_step_count=12)
