"""`Policy` with a wrench: the guard, the press and setting down."""

import numpy as np
import pytest
from support.wiping import SHOWN, SURFACE, Sprung, wiping
from support.workcell import BLOCK, block_and_target, block_skill

from riem_lfd_ros import Code, PlanError
from riem_lfd_ros.execution.force.guard import Guard
from riem_lfd_ros.execution.force.pressing import Touchdown

UP = np.eye(7)[2]


@pytest.mark.parametrize("raised", [-0.01, 0.01])
@pytest.mark.parametrize(
    ("stiffness", "delay", "rate"), [(500, 0.2, 20), (5e3, 0.1, 100), (3e4, 0.1, 50), (5e3, 0, 6)]
)
def test_the_force_is_held_on_soft_and_stiff_arms(raised, stiffness, delay, rate):
    arm = Sprung(wiping(), (), SURFACE + raised, stiffness, delay, rate)
    assert arm.result().code == "succeeded"
    wipes = np.abs(np.array([command.pose[0] for command in arm.commands]) - 0.5) < 0.07
    assert np.array(arm.forces)[wipes] == pytest.approx(SHOWN, rel=0.25)
    assert arm.commands[-1].pose[2] > arm.height


@pytest.mark.parametrize(
    ("arm", "reason"),
    [
        ({"stiffness": 1e6}, "N are allowed"),
        ({"stiffness": 100}, "too soft"),
        ({"height": 0.0}, "nothing to rest on"),
    ],
)
def test_a_press_that_cannot_be_held_ends_before_the_wipe_with_no_pressure(arm, reason):
    arm = Sprung(wiping(), **arm)
    assert arm.result().code == Code.CONTACT
    assert reason in arm.policy.result.message
    arm.run(0.3)
    assert arm.forces[-1] < 4
    assert arm.pose[0] < 0.42
    assert arm.pose[2] > SURFACE - 0.023


def test_a_collision_stops_the_tool_and_takes_the_pressure_off():
    arm = Sprung(wiping(), height=SURFACE + 0.07, stiffness=3e3, delay=0.04)
    assert arm.result().code == Code.CONTACT
    arm.run(0.3)
    assert 20 < max(arm.forces) < 40
    assert arm.forces[-1] < 4
    assert arm.pose[2] < arm.height + 0.005
    assert not arm.commands[-1].velocity.any()


@pytest.mark.parametrize(("reading", "reason"), [(None, "silent"), (np.zeros(6), "exactly zero")])
def test_a_sensor_that_says_nothing_ends_the_press(reading, reason):
    arm = Sprung(wiping(), stiffness=1e3)
    arm.run_until(lambda: arm.pose[0] > 0.45)
    arm.sensor = lambda _: reading
    assert arm.result().code == Code.NO_STATE
    assert reason in arm.policy.result.message
    arm.run(0.3)
    assert arm.forces[-1] < 4
    assert arm.pose[0] < 0.5


def test_a_skill_that_was_shown_with_force_needs_a_sensor_unless_told_otherwise():
    blind, told = Sprung(wiping()), Sprung(wiping().with_settings(use_force=False))
    blind.sensor = told.sensor = lambda _: None
    assert blind.result().code == Code.NO_STATE
    assert "use_force" in blind.policy.result.message
    assert len(blind.commands) == 1
    assert told.result().code == "succeeded"


@pytest.mark.parametrize("error", [-0.015, 0.0, 0.015])
def test_a_part_is_set_down_where_it_touches(error):
    skill = block_skill().with_settings(floor_margin=0.02)
    arm = Sprung(skill, block_and_target(), height=-1.0, delay=0.06)
    arm.camera = lambda name, pose: pose + UP * error * (name == "target")
    arm.run_until(lambda: arm.events and arm.pose[2] > 0.05)
    arm.height = arm.events[0][1][2]
    arm.run_until(lambda: len(arm.events) == 2)
    arm.run(1.5)
    assert arm.objects["block"][2] == pytest.approx(BLOCK / 2, abs=0.0005)
    assert 4 <= max(arm.forces) < 20
    steps = np.diff([command.pose[:3] for command in arm.commands], axis=0)
    assert np.abs(np.diff(steps, axis=0)).max() / arm.period**2 < 3


def test_a_part_is_not_let_go_over_nothing():
    arm = Sprung(block_skill(), block_and_target(), height=-1.0)
    assert arm.result().code == Code.CONTACT
    assert [event for event, _ in arm.events] == ["grasp"]


@pytest.mark.parametrize(
    ("speed", "newtons", "stops_at"),
    [(0.05, [50, 20, 50, 50], 3), (0.05, [90], 0), (0.2, [50], 0)],
)
def test_only_a_slow_and_light_tap_is_let_pass(speed, newtons, stops_at):
    guard, step = Guard(0.0), 0.05
    with pytest.raises(PlanError):
        for k, force in enumerate([0, *newtons]):
            guard.read(
                k * step, np.r_[k * step * speed, 0, 0, 1, 0, 0, 0], (1 + force) * np.eye(6)[2]
            )
            guard.check(k * step, 40)
    assert k - 1 == stops_at


@pytest.mark.parametrize(
    ("rises", "felt"),
    [
        ([0, 5], True),
        ([3] * 30, True),
        ([2.5, 3.5, 0.8] * 10, True),
        ([3, 0] * 30, False),
        ([1] * 60, False),
    ],
)
def test_a_light_touch_counts_once_it_lasts(rises, felt):
    touchdown = Touchdown(free_force=-7.0)
    assert any(touchdown.is_felt(k / 100, rise - 7.0) for k, rise in enumerate(rises)) == felt


def test_a_soft_arm_that_slides_under_the_press_is_kept_on_its_path():
    def misses(slide):
        arm = Sprung(wiping(), stiffness=800)
        arm.slide = slide
        while arm.pose[0] < 0.55 and arm.policy.status == "running":
            arm.run(0.1)
        return arm._reached[1], slide * arm.forces[-1] / arm.stiffness

    (straight, _), (kept, uncorrected) = misses(0.0), misses(0.5)
    assert uncorrected > 0.01 and abs(kept - straight) < uncorrected / 3
