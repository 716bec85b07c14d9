"""The follower with a wrench, under the real coordinator."""

from dataclasses import replace

import numpy as np
import pytest
from support.arm import BASE, HOME, TOOL, line, panda
from support.bench import Bench
from support.wiping import unzeroed, wiping
from support.workcell import BLOCK, Workcell, block_and_target, block_skill

from riem_lfd_ros import Code, Skill
from riem_lfd_ros.execution.follower.follower import Follower
from riem_lfd_ros.execution.notes import read_request, write_request
from riem_lfd_ros.execution.protocol import ExecutionRequest, ForceRules, Need
from riem_lfd_ros.robot.inverse_kinematics import reach

UP = np.eye(7)[2]


class Floor:
    """Gives a bench a sensor, and a springy floor at `height`. `sensor(wrench)` is what is read."""

    def __init__(self, bench, height):
        self.height, self.forces, self.sensor = height, [], lambda wrench: wrench
        bench.cell = replace(bench.cell, feel=self.feel)
        bench.follower = Follower(bench.cell, True, bench.worker, bench.worker)

    def force(self, pose):
        return 1e4 * max(self.height - pose[2], 0.0)

    def feel(self, measured):
        self.forces.append(self.force(measured.pose))
        return measured.stamp, self.sensor(unzeroed(measured.pose, UP[:3] * self.forces[-1]))


@pytest.mark.parametrize("cartesian", [False, True])
def test_a_collision_brakes_hard_and_goes_back_until_the_tool_is_free(cartesian):
    bench = Bench(cartesian=cartesian)
    floor = Floor(bench, bench.pose[2] - 0.1)
    outcome = bench.outcome(bench.submit(line(bench.pose, (0, 0, -0.2), 2.5)))
    assert outcome.code is Code.CONTACT, str(outcome)
    # At 0.15 m/s the usual brake alone takes 22 mm.
    assert floor.height - bench.path()[:, 2].min() < 0.022
    assert floor.force(bench.pose) < 6 and bench.pose[2] < floor.height + 0.008


def test_a_blind_sensor_stops_a_plan_and_bars_the_next():
    bench = Bench()
    floor = Floor(bench, 0.0)
    plan_id = bench.submit(line(bench.pose, (0, 0.3, 0), 3.0))
    bench.run(1.0)
    floor.sensor = np.zeros_like
    for outcome in (
        bench.outcome(plan_id),
        bench.outcome(bench.submit(line(bench.pose, UP[:3] / 10))),
    ):
        assert outcome.code is Code.NO_STATE
        assert "exactly zero" in outcome.reason


def test_a_plan_that_needs_a_sensor_is_refused_without_one():
    bench = Bench()
    plan_id = bench.submit(line(bench.pose, (0, 0.1, 0)), forces=ForceRules(need=Need.SENSOR))
    assert "wrench_topic" in bench.outcome(plan_id).reason
    assert bench.silent


def test_a_skill_that_presses_is_refused_unless_its_poses_alone_are_asked_for():
    skill = Skill(replace(wiping().model, base_frame=BASE, tool_frame=TOOL))
    cell = Workcell(skill, skill.stages[0].pose)
    Floor(cell.bench, 0.0)
    assert "cannot hold a force" in cell.do().reason
    assert cell.bench.silent
    cell.serve(skill.with_settings(use_force=False))
    assert cell.do().succeeded


@pytest.mark.parametrize(("raised", "in_joints"), [(-0.015, True), (0.015, False), (-1, False)])
def test_a_part_is_let_go_only_where_it_touches(raised, in_joints):
    start = block_skill().stages[0].pose
    joints = reach(panda(), start, HOME) if in_joints else None
    cell = Workcell(block_skill(), start, block_and_target(), joints=joints)
    floor, asked = Floor(cell.bench, -1.0), cell.ask()
    cell.run_until(lambda: cell.events and cell.bench.pose[2] > 0.06)
    floor.height = cell.events[0][1][2] + raised
    outcome = cell.outcome(asked)
    if raised == -1:
        assert (outcome.code, len(cell.events)) == (Code.CONTACT, 1)
        return
    assert cell.objects["block"][2] == pytest.approx(BLOCK / 2 + raised, abs=0.002)
    assert 4 <= max(floor.forces) < 20
    assert cell.bench.pose[2] > 0.06, str(outcome)


def test_the_rules_survive_the_notes_and_the_defaults_need_none():
    plain = ExecutionRequest(1, BASE, TOOL, line(np.eye(7)[6], (0, 0.1, 0)))
    rules = ForceRules(((0.0, 25.0), (1.5, 90.0)), ("release",), 0.01, Need.SENSOR)
    assert read_request(write_request(replace(plain, forces=rules)), plain).forces == rules
    assert write_request(plain) == {}
    assert (rules.limit(1.0), rules.limit(2.0)) == (25.0, 90.0)
