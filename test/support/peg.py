"""A square steel peg, and a hole with no chamfer that is 1 mm wider."""

from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from support.gazebo import down, position_of, put, standing

from riem_lfd_ros.settings import Settings
from riem_lfd_ros.sim.bodies import Body

WIDTH, LENGTH, CLEARANCE, DEPTH, WALL = 0.02, 0.07, 0.001, 0.03, 0.015
MASS, SQUEEZE = 0.22, 0.01
STAND, HOLE = np.array([0.38, -0.36]), np.array([0.54, -0.26])
# Heights of the tool: where it holds the standing peg, over the hole, and with the peg 25 mm in.
HELD, OVER, INSERTED = 0.055, 0.11, 0.06
START = np.array([*STAND, 0.15])
IN_HAND = np.array([0, 0, LENGTH / 2 - HELD])
TOLERANCE = 0.002


class Insertion(NamedTuple):
    """Metres: how far the peg ends above where it was shown to, and how far it slid in the hand."""

    succeeded: bool
    short: float
    slid: float
    off_axis: float

    @property
    def inserted(self):
        in_hole = self.off_axis < CLEARANCE and abs(self.short) < TOLERANCE
        return self.succeeded and in_hole and self.slid < TOLERANCE


@contextmanager
def holding_the_peg(sim):
    """Stand the hole on the table, and pick the peg up."""
    reach, long = (WIDTH + CLEARANCE + WALL) / 2, WIDTH + CLEARANCE + 2 * WALL
    walls = [
        Body(f"wall_{side}", "box", (WALL, long, DEPTH), (*HOLE + reach * way, DEPTH / 2), yaw=yaw)
        for side, yaw in enumerate(np.arange(4) * np.pi / 2)
        for way in [np.array([np.cos(yaw), np.sin(yaw)])]
    ]
    peg = Body("peg", "box", (WIDTH, WIDTH, LENGTH), (*STAND, LENGTH / 2), kind="loose", mass=MASS)
    sim.robot.guide([down(*START)], 1.2)
    with standing(peg, *walls):
        sim.robot.guide([down(*STAND, HELD)], 1.0)
        sim.robot.wait_for_rest()
        sim.robot.set_hand(WIDTH - SQUEEZE)
        sim.robot.guide([down(*START)], 1.0)
        yield
    sim.robot.set_hand(0.08)


def teach_insertion(sim):
    """Show it three times, each by another way, and train with the default settings."""
    robot, random = sim.robot, np.random.default_rng(0)
    for _ in range(3):
        start = START + random.normal(0, 0.005, 3)
        via = (START + np.r_[HOLE, OVER]) / 2 + [0, 0, 0.02] + random.normal(0, 0.008, 3)
        robot.guide([down(*start)], 1.2)
        _seat_the_peg(robot)
        aim = HOLE + random.normal(0, 1e-4, 2)
        with sim.recording():
            robot.guide([down(*via), down(*aim, OVER)], 2.0)
            robot.wait_for_rest()
            # The peg's weight bends the arm by half the clearance, which a person sees and mends.
            aim += aim - robot.pose[:2]
            robot.guide([down(*aim, OVER)], 0.3)
            robot.wait_for_rest()
            robot.guide([down(*aim, INSERTED)], 2.0)
            robot.wait(0.2)
        assert abs(_short(position_of("peg"))) < TOLERANCE, (
            "the demonstration itself missed the hole"
        )
        robot.guide([down(*aim, OVER)], 1.0)
    return sim.learn(Settings())


def insert(sim, start_offset):
    """Do the whole skill from a little beside its start, then draw the peg out again."""
    robot = sim.robot
    robot.guide([down(*START)], 1.2)
    sim.go_to_start()
    robot.guide([robot.pose + np.r_[start_offset, np.zeros(4)]], 0.5)
    _seat_the_peg(robot)
    outcome = sim.outcome(sim.request())
    robot.wait(0.2)
    peg = position_of("peg")
    slid = np.linalg.norm(peg - robot.pose[:3] - IN_HAND)
    off_axis = np.abs(peg[:2] - HOLE).max()
    result = Insertion(outcome.succeeded, _short(peg), float(slid), float(off_axis))
    robot.guide([down(*robot.pose[:2], OVER)], 1.0)
    return result


def _seat_the_peg(robot):
    """Stand for a new peg from a fixture: drawing the last one out may have tilted it."""
    robot.wait_for_rest()
    robot.wait(0.3)
    put("peg", robot.pose[:3] + IN_HAND)
    robot.wait(0.2)


def _short(peg):
    return float(peg[2] - LENGTH / 2 - (INSERTED - HELD))
