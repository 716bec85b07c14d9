"""Where the spare joint of a Panda goes over many cycles."""

import numpy as np
import pytest
from support.arm import HOME, TrajectoryController, line, panda
from support.bench import Bench

from riem_lfd_ros.errors import Code, PlanError, SettingsError
from riem_lfd_ros.execution.status import State
from riem_lfd_ros.geometry.solids import Sphere
from riem_lfd_ros.robot.inverse_kinematics import reach

# Round a square, and each turn undone on another side.
SIDES = (
    ((0, 0.4, 0), (0, 0, 0)),
    ((0, 0, 0.2), (0.5, 0, 0)),
    ((0, -0.4, 0), (0, 0, 0)),
    ((0, 0, -0.2), (-0.5, 0, 0)),
)


def twisted():
    """The same tool pose as at `HOME`, with the elbow swung out."""
    return reach(panda(), panda().pose(HOME), HOME + np.array([0.6, 0, -0.6, 0, 0, 0, 0]))


def after_cycles(bench, count):
    for shift, turn in SIDES * count:
        assert bench.outcome(bench.submit(line(bench.pose, shift, 1.5, turn))).succeeded
    return bench.sense().joints


def test_each_cycle_ends_in_the_same_posture_which_is_near_the_first():
    bench = Bench()
    second, fourth = after_cycles(bench, 2), after_cycles(bench, 2)
    assert np.abs(fourth - second).max() < 0.01 and np.abs(fourth - HOME).max() < 0.15
    bench.controller.check_smooth()


def test_a_stated_posture_untwists_the_arm():
    bench = Bench(joints=twisted(), posture=HOME)
    assert np.abs(twisted() - HOME).max() > 0.5
    assert np.abs(after_cycles(bench, 2) - HOME).max() < 0.15


def test_a_posture_that_someone_has_put_the_arm_in_is_kept():
    bench = Bench()
    after_cycles(bench, 1)
    bench.controller = TrajectoryController(twisted())
    joints = after_cycles(bench, 2)
    assert np.abs(joints - twisted()).max() < np.abs(joints - HOME).max()


def test_a_posture_for_another_arm_is_refused():
    bench = Bench()
    plan = bench.submit(line(bench.pose, (0, 0.1, 0), 1.0), posture=tuple(HOME[:6]))
    assert bench.outcome(plan).code is Code.INVALID_REQUEST
    with pytest.raises(SettingsError, match="posture needs 7 values"):
        Bench(posture=HOME[:6])


def test_the_way_home_waits_for_approval_and_ends_on_the_posture():
    far = twisted() + np.array([0.4, 0, 0, 0, 0, 0, 1.0])
    bench = Bench(joints=far, posture=HOME)
    plan_id = bench.follower.plan_home(bench.now)
    bench.run(1.0)
    assert bench.reports[-1].state is State.HOLDING and (bench.sense().joints == far).all()
    bench.follower.execute(bench.now, plan_id)
    assert bench.outcome(plan_id).succeeded
    assert bench.sense().joints == pytest.approx(HOME, abs=1e-4)
    bench.controller.check_smooth()


def test_a_way_home_through_an_obstacle_is_refused():
    aside = np.array([1.0, 0, 0, 0, 0, 0, 0])
    bench = Bench(joints=HOME + aside, posture=HOME)
    bench.obstacles = (Sphere(panda().pose(HOME + aside / 2)[:3], 0.03),)
    assert bench.outcome(bench.follower.plan_home(bench.now)).code is Code.BLOCKED


@pytest.mark.parametrize(("cartesian", "cause"), [(False, "no posture"), (True, "joint mode")])
def test_with_no_posture_there_is_no_way_home(cartesian, cause):
    bench = Bench(cartesian=cartesian)
    with pytest.raises(PlanError, match=cause):
        bench.follower.plan_home(bench.now)
