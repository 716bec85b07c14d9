import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support.skills import example_skill

from benchmarks.promises import differences
from riem_lfd_ros import PlanError, Trajectory
from riem_lfd_ros.geometry.poses import angle_between
from riem_lfd_ros.planning.kernels.curve import state_at


def closed_form(times):
    """A quintic along x, and a turn of t² radians about z."""
    zero = np.zeros((len(times), 2))
    turns = Rotation.from_rotvec(np.c_[zero, times**2]).as_quat()
    poses = np.c_[times**5 - times**2, zero, turns]
    velocities = np.c_[5 * times**4 - 2 * times, zero, zero, 2 * times]
    return Trajectory(times, poses, velocities, np.c_[20 * times**3 - 2, zero, zero, 2 + 0 * times])


def test_the_curve_reproduces_a_quintic_and_a_speeding_turn():
    dense = closed_form(np.linspace(0, 1, 11)).sample(97.0)
    truth = closed_form(dense.times)
    np.testing.assert_allclose(dense.positions, truth.positions, atol=1e-12)
    assert angle_between(dense.quaternions, truth.quaternions).max() < 1e-8
    np.testing.assert_allclose(dense.velocities, truth.velocities, atol=1e-6)
    np.testing.assert_allclose(dense.accelerations, truth.accelerations, atol=1e-4)


def test_velocity_and_acceleration_are_the_derivatives_of_the_poses():
    plan = example_skill().plan()
    dense = plan.at(np.arange(0, plan.duration, 1e-3))
    velocities, accelerations = differences(dense.times, dense.poses)
    np.testing.assert_allclose(velocities, plan.at(dense.times[1:] - 5e-4).velocities, atol=1e-6)
    np.testing.assert_allclose(accelerations, dense.accelerations[1:-1], atol=0.02)


@given(st.floats(0, 1.2))
def test_the_compiled_curve_equals_the_numpy_one(time):
    curve = closed_form(np.linspace(0, 1, 7))
    compiled = state_at(curve.table(), time)[1:]
    np.testing.assert_allclose(compiled, curve.at([time]).table()[0, 1:], atol=1e-9)


@given(st.floats(0.1, 2000))
def test_samples_include_both_ends(rate):
    times = closed_form(np.linspace(0, 1, 5)).sample(rate).times
    assert (times[0], times[-1]) == (0, 1)
    assert 0 < np.diff(times).min() <= np.diff(times).max() <= 1.002 / rate


@pytest.mark.parametrize("rate", [0, -1, np.nan, np.inf, 1e12, "100", None])
def test_a_senseless_rate_is_refused(rate):
    with pytest.raises(PlanError, match="rate"):
        closed_form(np.linspace(0, 1, 5)).sample(rate)


def test_one_time_serves_as_a_list_of_one():
    curve = closed_form(np.linspace(0, 1, 5))
    np.testing.assert_array_equal(curve.at(0.3).table(), curve.at([0.3]).table())


@pytest.mark.parametrize("times", [[0.1, np.nan], None, "soon", [[0.1, 0.2]]])
def test_senseless_times_are_refused(times):
    with pytest.raises(PlanError, match="seconds"):
        closed_form(np.linspace(0, 1, 5)).at(times)


def test_sampling_takes_little_more_memory_than_its_result():
    curve = closed_form(np.linspace(0, 1, 5))
    tracemalloc.start()
    dense = curve.sample(200_000.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * dense.table().nbytes
    np.testing.assert_allclose(dense.positions, closed_form(dense.times).positions, atol=1e-12)
