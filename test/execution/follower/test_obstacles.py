"""The follower's check of the hand, and of work on an obstacle."""

from functools import cache

import numpy as np
import pytest
from support.arm import ACCELERATION, BASE, HOME, JERK, TOOL, line, panda

from riem_lfd_ros.errors import PlanError
from riem_lfd_ros.execution.follower.joint_solver import JointSolver
from riem_lfd_ros.execution.follower.solver import Solver, Start
from riem_lfd_ros.execution.protocol import ExecutionRequest
from riem_lfd_ros.geometry.solids import Box, Sphere
from riem_lfd_ros.geometry.trajectory import Plan, Stop
from riem_lfd_ros.planning.chains import then
from riem_lfd_ros.robot.settings import FollowerSettings

START = panda().pose(HOME)
GRASP = START[:3] - [0, 0, 0.1]
MODES = pytest.mark.parametrize("mode", ["cartesian", "joint"])


@cache
def solver(mode):
    if mode == "cartesian":
        return Solver(FollowerSettings(), TOOL)
    return JointSolver(FollowerSettings(), panda(), ACCELERATION, JERK)


def solve(mode, shifts, obstacles, stops=()):
    table = line(START, shifts[0]).table()
    for shift in shifts[1:]:
        table = then(table, line(table[-1, 1:8], shift).table())
    request = ExecutionRequest(1, BASE, TOOL, Plan.from_table(table, ""), stops)
    start = Start.at_rest(START, HOME if mode == "joint" else None)
    return solver(mode).solve(request, start, obstacles)


def table_below(point, metres):
    return Box(point - [-0.05, 0, metres + 0.01], (0.3, 0.4, 0.02), name="the table")


def pick(mode, obstacles, *more):
    grasp = Stop("grasp", 2.0, gripper=0.024, grasp=True)
    return solve(mode, [(0, 0, -0.1), (0, 0, 0.1), *more], obstacles, (grasp,))


@MODES
def test_a_pick_may_come_near_its_table_and_its_part(mode):
    solids = [table_below(GRASP, 0.012), Box(GRASP, (0.024, 0.024, 0.024))]
    assert pick(mode, solids).end >= 4
    with pytest.raises(PlanError, match="would hit the table"):
        solve(mode, [(0, 0, -0.1), (0, 0, 0.1)], solids[:1])


@MODES
def test_a_pick_may_not_go_into_the_table_or_near_it_elsewhere(mode):
    with pytest.raises(PlanError, match="would hit the table at 1"):
        pick(mode, [table_below(GRASP, -0.004)])
    with pytest.raises(PlanError, match="would hit the table at 5"):
        pick(mode, [table_below(GRASP, 0.012)], (0.05, 0, -0.1))
    with pytest.raises(PlanError, match="would hit a lid"):
        pick(mode, [Box(GRASP + np.array([0, 0, 0.025]), (0.2, 0.2, 0.002), name="a lid")])


@MODES
def test_a_plan_may_go_on_from_a_grasp(mode):
    assert solve(mode, [(0, 0, 0.1)], [table_below(START[:3], 0.012)]).end >= 2


@MODES
def test_a_pick_may_come_near_a_table_of_voxels_only_where_it_works(mode):
    def voxels(metres, point=GRASP):
        table = table_below(point, metres)
        offsets = 0.01 * (np.array(list(np.ndindex(30, 40, 2))) - [14.5, 19.5, 0.5])
        return Box(table.centre, [0.01] * 3, name="the table").copies_at(table.centre + offsets)

    assert pick(mode, voxels(0.016)).end >= 4
    assert solve(mode, [(0, 0, 0.1)], voxels(0.016, START[:3])).end >= 2
    if mode == "joint":  # without the fingers, a voxel at the tool point may be the part
        with pytest.raises(PlanError, match="would hit the table at 1"):
            pick(mode, voxels(-0.004))
    with pytest.raises(PlanError, match="would hit the table at 5"):
        pick(mode, voxels(0.016), (0.05, 0, -0.1))


def test_cartesian_mode_knows_the_franka_hand():
    beside = [Sphere(START[:3] + np.array([0.1, 0.09, 0.08]), 0.01, name="a lamp")]
    with pytest.raises(PlanError, match="the tool would hit a lamp"):
        solve("cartesian", [(0.2, 0, 0)], beside)
    request = ExecutionRequest(1, BASE, TOOL, line(START, (0.2, 0, 0)))
    ball = Solver(FollowerSettings(tool_radius=0.03), TOOL)
    assert ball.solve(request, Start.at_rest(START, None), beside).end == 2
