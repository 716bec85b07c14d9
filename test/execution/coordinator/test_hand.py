"""A skill goes on only with what it grasped, and drops nothing by starting over."""

import pytest
from support.pouring import on_the_way
from support.workcell import BLOCK, Workcell, fetching, picking, placing, with_gripper

from riem_lfd_ros.errors import Code
from riem_lfd_ros.execution.coordinator.task import Purpose
from riem_lfd_ros.execution.status import State

pytestmark = pytest.mark.slow


def carrying(skill=None, **options):
    """Return a cell that is on its way back with the block, and the request."""
    cell = Workcell(skill or fetching(), **options)
    asked = cell.ask(after="start")
    cell.run(0.1)
    cell.execute()
    cell.run_until(lambda: cell.events and cell.bench.pose[0] < 0.55)
    return cell, asked


def stopped(skill=None, **options):
    cell, asked = carrying(skill, **options)
    cell.stop()
    assert cell.outcome(asked).code is Code.STOPPED
    return cell


def kinds(cell):
    return [kind for kind, _ in cell.events]


def test_a_resume_with_the_block_in_the_hand_releases_it_at_the_end():
    cell = stopped()
    assert cell.do().succeeded
    assert kinds(cell) == ["grasp", "release"]
    assert cell.objects["block"][:3] == pytest.approx(on_the_way(0.0)[:3], abs=0.015)


@pytest.mark.parametrize("when", ["in motion", "at rest"])
def test_a_resume_without_the_block_is_refused_until_the_skill_starts_over(when):
    cell, asked = carrying() if when == "in motion" else (stopped(), None)
    cell.take_part_away()
    if asked is not None:
        assert cell.outcome(asked).code is Code.OBJECT_LOST
    cell.run(0.5)
    refusal = cell.ask()
    assert (refusal.state, refusal.code) == (State.REFUSED, Code.OBJECT_LOST)
    assert "riem_lfd/plan_to_start" in refusal.reason
    cell.work_gripper(close=False)
    assert cell.ask().code is cell.ask(after="grasp").code is Code.OBJECT_LOST
    cell.objects["block"] = on_the_way(1.0)
    assert cell.do(Purpose.TO_START).succeeded and cell.do().succeeded


def test_starting_over_does_not_drop_the_block():
    cell = stopped()
    assert cell.do(Purpose.TO_START).succeeded
    assert cell.do().code is Code.HOLDING
    assert kinds(cell) == ["grasp"]
    cell.work_gripper(close=False)
    assert cell.ask().state is State.PLANNED


def test_a_plan_that_waits_for_approval_is_dropped_with_the_block():
    cell = stopped(picking(), auto=False)
    asked = cell.ask()
    cell.run(0.2)
    assert cell.latest(asked).state is State.HOLDING
    cell.take_part_away()
    cell.run(0.5)
    assert cell.execute() is None
    assert cell.latest(asked).code is Code.OBJECT_LOST


@pytest.mark.parametrize("taken", [False, True])
def test_after_a_restart_of_the_follower_the_fingers_tell_whether_the_block_is_there(taken):
    cell = stopped()
    if taken:
        cell.take_part_away()
        cell.run(0.5)
    cell.restart_follower()
    cell.run(0.1)
    assert cell.do(after="grasp").code is (Code.OBJECT_LOST if taken else None)


def test_a_stop_during_the_hold_after_a_grasp_does_not_grasp_again():
    grasp = {"name": "grasp", "gripper": BLOCK, "hold": 2.0}
    cell = Workcell(with_gripper({"gripper": 0.08}, grasp, {"gripper": 0.08}))
    asked = cell.ask(after="start")
    cell.run_until(lambda: cell.events)
    cell.run(1.0)
    cell.stop()
    cell.outcome(asked)
    assert cell.do().succeeded and kinds(cell) == ["grasp", "release"]


@pytest.mark.parametrize("taken", [False, True])
def test_a_second_skill_places_what_the_first_picked(taken):
    cell = Workcell(picking())
    assert cell.do(after="start").succeeded
    if taken:
        cell.take_part_away()
        cell.run(0.5)
    cell.serve(placing())
    assert cell.do(after="start").code is (Code.OBJECT_LOST if taken else None)
    assert kinds(cell) == (["grasp"] if taken else ["grasp", "release"])
