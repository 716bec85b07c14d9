"""Synthetic fine work: each recording is loose in free space and exact where it touches."""

import numpy as np
from scipy.spatial.transform import Rotation

from riem_lfd_ros import Demonstration
from riem_lfd_ros.geometry.poses import continuous

DOWN = Rotation.from_quat([1, 0, 0, 0])
RATE, NOISE = 50, 0.00005
PICK, HOLE, UP = np.array([0.4, -0.1, 0.04, 0]), np.array([0.45, 0.15, 0.06, 0]), np.eye(4)[2]
HINGE, LEAF = np.array([0.55, 0.25, 0.3]), 0.25
BOARD, NORMAL = np.array([0.45, 0, 0.15]), np.array([-0.5, 0, np.sqrt(0.75)])


class Teacher:
    """Records one demonstration, stroke by stroke. A place is (x, y, z, yaw)."""

    def __init__(self, number, start, scatter=0.01):
        self.number, self.random = number, np.random.default_rng(number)
        self.rows = [np.r_[start + self.off(scatter), 0.08]]

    def off(self, metres):
        return np.r_[self.random.normal(0, metres, 3), 0]

    def along(self, curve, seconds, width=None):
        """Follow a curve of u from 0 to 1, from rest to rest, and set the gripper meanwhile."""
        u = np.linspace(0, 1, round(seconds * RATE * self.random.uniform(0.9, 1.1)))[1:]
        before = self.rows[-1][4]
        widths = np.interp(u, [0.25, 0.75], [before, before if width is None else width])
        places = map(curve, u**3 * (10 - 15 * u + 6 * u**2))
        self.rows += [np.r_[pair] for pair in zip(places, widths, strict=True)]
        return self

    def to(self, place, seconds=1.0, loose=0.0, width=None):
        here, bulge = self.rows[-1][:4], self.off(loose)
        return self.along(
            lambda u: here + u * (place - here) + bulge * np.sin(np.pi * u), seconds, width
        )

    def wait(self, seconds, width=None):
        return self.to(self.rows[-1][:4], seconds, width=width)

    def recording(self):
        table = np.array(self.rows)
        positions = table[:, :3] + self.random.normal(0, NOISE, (len(table), 3))
        turns = Rotation.from_rotvec(np.outer(table[:, 3], [0, 0, 1])) * DOWN
        return Demonstration(
            continuous(np.c_[positions, turns.as_quat()]),
            np.arange(len(table)) / RATE,
            table[:, 4] if np.ptp(table[:, 4]) else None,
            name=f"demo_{self.number}.csv",
        )


def inserting(number, hole=HOLE, start=(0.35, -0.15, 0.2, 0)):
    hand = Teacher(number, start).to(PICK + 0.04 * UP, 1.5, 0.01).to(PICK).wait(0.4, 0.02)
    hand.to(PICK + 0.05 * UP).to(hole + 0.04 * UP, 2.5, 0.015).to(hole, 1.5).wait(0.4, 0.08)
    return hand.to(hole + 0.06 * UP).recording()


def door_at(u):
    angle = 1.2 * u
    return np.r_[HINGE - LEAF * np.array([np.sin(angle), np.cos(angle), 0]), -angle]


def opening(number):
    hand = Teacher(number, door_at(0) + np.array([-0.15, -0.05, 0.05, 0])).to(door_at(0), 1.5, 0.01)
    hand.wait(0.4, 0.02).along(door_at, 4).wait(0.4, 0.08)
    return hand.to(door_at(1) + 0.06 * UP).recording()


def on_board(up, across):
    return np.r_[BOARD + up * np.cross([0, 1, 0], NORMAL) + [0, across, 0], 0]


def wiping(number):
    hand = Teacher(number, on_board(0, -0.1) + 0.08 * UP)
    wobble = hand.random.normal(0, 0.005, 4)
    hand.to(on_board(wobble[0], -0.1))
    for k in (1, 2, 3):
        hand.to(on_board(0.04 * k + wobble[k], 0.1 if k % 2 else -0.1), 2)
    return hand.to(hand.rows[-1][:4] + 0.06 * UP).recording()


def pressing(number):
    hand = Teacher(number, PICK + 0.1 * UP).to(HOLE + 0.006 * UP, 2.5, 0.01)
    hand.to(HOLE, 0.4).to(HOLE + 0.006 * UP, 0.4)
    return hand.to(HOLE + np.array([0.1, 0, 0.1, 0]) + hand.off(0.01), 1.5).recording()


def writing(number):
    """A Z and a square, 12 mm high, with the pen lifted between them."""
    hand = Teacher(number, HOLE + 0.05 * UP, 0.003)
    corners = [(0, 0, 0), (0, 3, 0), (3, 0, 0), (3, 3, 0), (3, 3, 1), (0, 5, 1), (0, 5, 0)]
    for corner in [*corners, (3, 5, 0), (3, 8, 0), (0, 8, 0), (0, 5, 0), (0, 5, 8)]:
        hand.to(HOLE + 0.004 * np.r_[corner, 0], 0.7)
    return hand.recording()


def stirring(number, radius=0.015, laps=4):
    def circle(u):
        angle = 2 * np.pi * laps * u
        return HOLE + radius * np.array([np.cos(angle), np.sin(angle), 0, 0])

    hand = Teacher(number, circle(0) + 0.08 * UP).to(circle(0)).along(circle, 2 * laps)
    return hand.to(circle(1) + 0.08 * UP).recording()


def unscrewing(number):
    loosened = HOLE + np.array([0, 0, 0.003, np.radians(400)])
    hand = Teacher(number, HOLE + 0.1 * UP).to(HOLE, 1.5, 0.003).wait(0.4, 0.03)
    return hand.to(loosened, 15).to(loosened + 0.06 * UP).recording()


def teleoperating(number):
    """The fingers close on the way down, and open on the way up."""
    hand = Teacher(number, PICK + 0.12 * UP).to(PICK, 2, width=0.02).to(PICK + 0.08 * UP)
    hand.to(HOLE + 0.08 * UP, 2, 0.01).to(HOLE).to(HOLE + 0.12 * UP, 2, width=0.08)
    return hand.recording()
