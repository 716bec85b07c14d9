"""Time each step of a 1 kHz loop whose goal changes every 0.1 s. It uses only the public API."""

import argparse
import time

import numpy as np

from riem_lfd_ros import Box, Skill, Stepper
from riem_lfd_ros.files import example_skill_directory

PERIOD, STEPS_PER_GOAL = 0.001, 100
NOISE = 0.005  # metres in each axis, by which a goal lies off the demonstration
WALL = Box((0.3, 0, 0.2), (0.1, 0.02, 0.4))  # closes one way round the bundled skill's post


def drifting(random, poses):
    """Go to and fro along a demonstration, as a tracked target does."""
    while True:
        yield from poses[:: 2 * random.choice([1, -1])]


def jumping(random, poses):
    """Go anywhere on a demonstration."""
    while True:
        yield poses[random.integers(len(poses))]


def loop(skill, goals, obstacles, seconds, clock):
    """Return the seconds that each step took, with its `set_goal`, and the share blocked."""
    random, poses = np.random.default_rng(0), skill.demonstrations[0]
    if obstacles:
        poses = max(skill.demonstrations, key=lambda shown: shown[:, 0].max())
    stepper, places, took, blocked = Stepper(skill, poses[0]), goals(random, poses), [], 0
    stepper.set_obstacles(obstacles)
    due = time.perf_counter()
    for step in range(round(seconds / PERIOD)):
        is_new = step % STEPS_PER_GOAL == 0
        goal = next(places) + np.r_[random.normal(0, NOISE, 3), np.zeros(4)] if is_new else None
        began = clock()
        if is_new:
            stepper.set_goal(goal)
        stepper.step(PERIOD)
        took.append(clock() - began)
        blocked += stepper.status == "blocked"
        due += PERIOD
        time.sleep(max(due - time.perf_counter(), 0))
    return np.array(took), blocked / len(took)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30, help="of each loop")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, on a busy machine")
    options = parser.parse_args()
    skill, clock = Skill.load(example_skill_directory()), time.perf_counter
    print("| The goal | Median, µs | p99, ms | p99.9, ms | Worst, ms | Blocked |")
    print("| --- " * 6 + "|")
    for name, goals, obstacles in (
        ("Drifts", drifting, []),
        ("Jumps", jumping, []),
        ("Jumps, with a wall", jumping, [WALL]),
    ):
        clock = time.thread_time if options.cpu else clock
        took, blocked = loop(skill, goals, obstacles, options.seconds, clock)
        median, *tail = 1e3 * np.quantile(took, [0.5, 0.99, 0.999, 1])
        cells = [name, f"{1e3 * median:.0f}", *(f"{ms:.2f}" for ms in tail), f"{blocked:.1%}"]
        print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
