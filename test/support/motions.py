"""Synthetic demonstrations, and Hypothesis strategies for poses around the bundled skill."""

from functools import cache

import numpy as np
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support.skills import QUICK, example_skill

from riem_lfd_ros import Demonstration, train
from riem_lfd_ros.geometry.poses import continuous

DOWN = Rotation.from_quat([1, 0, 0, 0])


def shown(*marks, rate=100, speed=0.15, name="demo.csv", shift=(0, 0, 0)):
    """Return a recording that comes to rest at each (x, y, z, tilt[, seconds[, width]]) in turn.

    It waits there for the seconds, and halfway through them sets the gripper to the width.
    """
    rows, width = [], 0.08
    here = np.array(marks[0][:4], dtype=float)
    for mark in marks:
        there = np.array(mark[:4], dtype=float)
        seconds = np.linalg.norm((there - here) * [1, 1, 1, 0.1]) / speed
        clock = np.linspace(0, 1, round(seconds * rate), endpoint=False)[:, None]
        rows += [[*row, width] for row in here + (there - here) * clock**2 * (3 - 2 * clock)]
        waiting = round(rate * mark[4]) if len(mark) > 4 else 0
        rows += [[*there, width]] * (waiting // 2)
        width = mark[5] if len(mark) > 5 else width
        rows += [[*there, width]] * (waiting - waiting // 2 + 1)
        here = there
    table = np.array(rows)
    turns = Rotation.from_rotvec(np.outer(table[:, 3], [1, 0, 0])) * DOWN
    poses = continuous(np.c_[table[:, :3] + shift, turns.as_quat()])
    gripper = table[:, 4] if any(len(mark) > 5 for mark in marks) else None
    return Demonstration(poses, np.arange(len(poses)) / rate, gripper, name=name)


def learn(demonstrations, seed=0):
    return train(demonstrations, seed, QUICK, progress=False)


@cache
def taught(task, count=4):
    """Return the skill learnt from recordings of a task in `benchmarks.fine_tasks`."""
    return learn([task(number) for number in range(count)])


def displaced(pose, offset):
    """Return a pose moved by six numbers, whose norm is the pose distance."""
    turn = Rotation.from_rotvec(np.asarray(offset[3:]) / 0.1) * Rotation.from_quat(pose[3:])
    return np.r_[pose[:3] + offset[:3], turn.as_quat()]


@st.composite
def near_example(draw, within=0.0):
    """A pose at most `within` metres of pose distance from the bundled skill's demonstrations."""
    poses = np.concatenate(example_skill().demonstrations)
    pose = poses[draw(st.integers(0, len(poses) - 1))]
    direction = np.random.default_rng(draw(st.integers(0, 1000))).normal(size=6)
    pose = pose * np.repeat([1, draw(st.sampled_from([1, -1]))], [3, 4])
    return displaced(pose, direction / np.linalg.norm(direction) * draw(st.floats(0, within)))
