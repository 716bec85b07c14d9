import pytest
from support.bench import Bench

from riem_lfd_ros.execution import readiness
from riem_lfd_ros.execution.follower.checks import check_cell
from riem_lfd_ros.execution.readiness import Level

FRAMES = {"base_frame": "base", "tool_frame": "tcp"}
CLOCK = {"use_sim_time": "False", "clock_runs": "True", "clock_offset": "0.0"}


def failure(check):
    assert bool(check.cure) == (check.level is not Level.OK)
    return check.finding if check.level is Level.FAILURE else ""


@pytest.mark.parametrize(
    ("changes", "words"),
    [({"tool_frame": "link8"}, "link8 in base"), ({"base_frame": ""}, "name none")],
)
def test_a_skill_in_other_frames_or_in_none_fails(changes, words):
    assert words in failure(readiness.check_frames(FRAMES | changes, FRAMES))
    assert not failure(readiness.check_frames(FRAMES | {"base_frame": "/base"}, FRAMES))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"use_sim_time": "True"}, "only the planner"),
        ({"clock_runs": "False"}, "stands still"),
        ({"clock_offset": "-0.5"}, "0.50 s apart"),
    ],
)
def test_clocks_must_agree_and_run(changes, words):
    nodes = {"planner": CLOCK, "follower": CLOCK}
    assert not failure(readiness.check_clocks(nodes, 0.1))
    assert words in failure(readiness.check_clocks(nodes | {"planner": CLOCK | changes}, 0.1))


@pytest.mark.parametrize(
    ("period", "level"),
    [(0.0, Level.FAILURE), (0.002, Level.OK), (0.07, Level.WARNING), (0.2, Level.FAILURE)],
)
def test_the_states_rate_is_judged_by_the_timeout(period, level):
    check = readiness.check_rate("/states", [100 + k * period for k in range(9)], 0.1)
    assert check.level is level and "/states" in check.finding
    assert not period or f"at {1 / period:.0f} Hz" in check.finding


def test_a_controller_that_does_not_interpolate_fails():
    assert failure(readiness.check_controller_settings({"interpolation_method": "none"}))
    assert not failure(readiness.check_controller_settings({"interpolation_method": "splines"}))


def test_the_follower_names_each_fault_at_once():
    bench = Bench()

    def checks():
        found = check_cell(bench.cell, bench.follower.hand.state, bench.now)
        return {check.subject: check for check in found}

    assert not any(map(failure, checks().values()))
    bench.frozen, bench.absent = bench.sense(), "no controller is subscribed"
    bench.hand.width = 0.04
    bench.stall(1.0)
    assert "stale" in failure(checks()["arm"])
    assert "no controller" in failure(checks()["controller"])
    assert checks()["gripper"].level is Level.WARNING
