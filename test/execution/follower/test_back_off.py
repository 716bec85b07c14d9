"""How a stop ends: measured at rest, with the target drawn back to a blocked arm."""

import numpy as np
import pytest
from support.arm import SECOND, line, panda
from support.bench import Bench, under_way

from riem_lfd_ros.errors import Code
from riem_lfd_ros.execution.status import State
from riem_lfd_ros.geometry.poses import pose_distance
from riem_lfd_ros.robot.inverse_kinematics import reach

both_modes = pytest.mark.parametrize("cartesian", [False, True], ids=["joint", "cartesian"])


@pytest.mark.slow
@both_modes
def test_a_blocked_arm_gets_its_target_back_and_so_stays_when_it_is_freed(cartesian):
    bench, plan, plan_id = under_way(0.6, cartesian=cartesian)
    bench.blocked = bench.sense()
    status = bench.outcome(plan_id, limit=5)
    assert status.state is State.STOPPED and "tracking error" in status.reason
    assert pose_distance(bench.path()[-1], bench.blocked.pose) < 0.001
    dense = plan.sample(2000.0).poses
    off_path = max(pose_distance(dense, pose).min() for pose in bench.path()[::5])
    assert off_path < (2e-4 if cartesian else 0.002)
    if not cartesian:
        bench.controller.check_smooth()


@pytest.mark.slow
@both_modes
def test_after_a_glancing_contact_the_target_goes_to_the_arm_beside_the_path(cartesian):
    bench, _, plan_id = under_way(0.6, cartesian=cartesian)
    touched, normal = bench.pose[:3], np.array([0.94, 0.34, 0.0])

    def slide_along_the_wall():
        bench.blocked = None
        free = bench.sense()
        pose = free.pose - np.r_[normal, 0, 0, 0, 0] * max((free.pose[:3] - touched) @ normal, 0)
        joints = None if cartesian else reach(panda(), pose, free.joints)
        bench.blocked = free._replace(pose=pose, joints=joints)

    while not bench.status(plan_id).final:
        bench.run(0.02, slide_along_the_wall)
    assert bench.status(plan_id).code is Code.TRACKING
    assert pose_distance(bench.path()[-1], bench.pose) < 0.001


def test_an_arm_that_slips_back_as_the_force_falls_still_gets_its_target():
    bench, _, plan_id = under_way(0.6, cartesian=True)
    bench.blocked = bench.sense()
    bench.run(1.4)
    bench.blocked = bench.blocked._replace(pose=bench.pose + np.eye(7)[0] * 0.011)
    assert "drawn back" in bench.outcome(plan_id, limit=4).reason
    assert pose_distance(bench.path()[-1], bench.pose) < 0.001


def test_an_arm_blocked_just_short_of_its_goal_is_relieved_soon_after_the_timeout():
    bench = Bench(settle_timeout=1.0)
    plan_id = bench.submit(line(bench.pose, (0, 0.05, 0), 1.0))
    bench.run(0.8)
    bench.blocked = bench.sense()
    status = bench.outcome(plan_id, limit=3.5)
    assert "did not settle" in status.reason and float(status.values["distance"]) > 0.005
    assert pose_distance(bench.path()[-1], bench.pose) < 0.001
    bench.controller.check_smooth()


@both_modes
def test_the_target_stops_going_back_once_the_arm_is_free(cartesian):
    bench, _, plan_id = under_way(0.6, cartesian=cartesian)
    bench.blocked = bench.sense()
    bench.run(1.8)
    assert bench.follower.feedback(bench.now).state is not None
    bench.blocked = None
    freed_at = bench.pose
    bench.outcome(plan_id, limit=0.6)
    assert 0 < pose_distance(bench.pose, freed_at) < 0.012


def test_a_sudden_sag_is_not_followed_down():
    bench, _, plan_id = under_way(0.6, cartesian=True)
    bench.offset[1] = -0.06
    assert "drawn back" not in bench.outcome(plan_id, limit=3).reason
    across = bench.path()[:, 1]
    assert across.max() - across[-1] < 1e-6
    assert (np.maximum.accumulate(across) - across).max() < 0.0021


def test_an_arm_that_lags_but_moves_is_not_drawn_back():
    bench, plan, plan_id = under_way(0.6, cartesian=True)

    def fall_behind():
        bench.offset[1] -= 0.0004

    def catch_up():
        bench.offset[1] *= 0.9

    bench.run(0.3, fall_behind)
    bench.run(0.4, catch_up)
    assert "tracking error" in bench.outcome(plan_id, limit=0.7).reason
    assert (np.diff(pose_distance(bench.path(), plan.poses[0])) >= -1e-9).all()


@pytest.mark.parametrize(("seconds", "at_rest"), [(1.0, "true"), (5.0, "false")])
def test_stopped_waits_for_an_arm_that_still_moves(seconds, at_rest):
    bench, _, plan_id = under_way(0.6, cartesian=True, success_tolerance=0.05)
    bench.follower.stop(bench.now, "asked")

    def creep():
        bench.offset[1] += 0.00002

    asked = bench.now
    while bench.now < asked + seconds * SECOND and not bench.status(plan_id).final:
        bench.run(0.005, creep)
    assert bench.now >= asked + SECOND
    status = bench.outcome(plan_id, limit=0.2)
    assert (status.code, status.values["at_rest"]) == (Code.STOPPED, at_rest)
