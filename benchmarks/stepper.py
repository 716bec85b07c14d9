"""Time each step of a 1 kHz loop whose goal changes every 0.1 s. It uses only the public API."""

import argparse
import itertools
import time

import numpy as np

from riem_lfd_ros import Box, Skill, Sphere, Stepper
from riem_lfd_ros.files import example_skill_directory

PERIOD, STEPS_PER_GOAL, STEPS_PER_FRAME, STEPS_PER_STAGE = 0.001, 100, 33, 4000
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


def new_goals(goals, obstacles):
    """Return a stepper on the bundled skill, and what a loop tells it before each step."""
    random, skill = np.random.default_rng(0), Skill.load(example_skill_directory())
    poses = skill.demonstrations[0]
    if obstacles:
        poses = max(skill.demonstrations, key=lambda shown: shown[:, 0].max())
    stepper, places = Stepper(skill, poses[0]), goals(random, poses)
    stepper.set_obstacles(obstacles)

    def news(step):
        if step % STEPS_PER_GOAL == 0:
            yield stepper.set_goal, next(places) + np.r_[random.normal(0, NOISE, 3), np.zeros(4)]

    return stepper, news


def moving_scene():
    """The same for the pick and place, while both objects circle and a ball swings overhead."""
    skill = Skill.load(example_skill_directory().with_name("block_on_target"))
    stepper, goals = Stepper(skill, "start"), itertools.cycle(["grasp", "release", "end", "start"])

    def news(step):
        phase = step * PERIOD
        if step % STEPS_PER_FRAME == 0:
            shift = np.r_[0.02 * np.cos(phase), 0.02 * np.sin(phase), np.zeros(5)]
            yield stepper.set_objects, {n: pose + shift for n, pose in skill.model.objects.items()}
            yield stepper.set_obstacles, [Sphere((0.53, 0.15 * np.sin(phase), 0.42), 0.04)]
        if step % STEPS_PER_STAGE == 0:
            yield stepper.set_goal, next(goals)

    return stepper, news


def loop(stepper, news, seconds, clock):
    """Return the seconds that each step took, with the calls before it, and the share blocked."""
    took, blocked, due = [], 0, time.perf_counter()
    for step in range(round(seconds / PERIOD)):
        calls, began = list(news(step)), clock()
        for call, argument in calls:
            call(argument)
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
    clock = time.thread_time if options.cpu else time.perf_counter
    print("| The goal | Median, µs | p99, ms | p99.9, ms | Worst, ms | Blocked |")
    print("| --- " * 6 + "|")
    for name, (stepper, news) in (
        ("Drifts", new_goals(drifting, [])),
        ("Jumps", new_goals(jumping, [])),
        ("Jumps, with a wall", new_goals(jumping, [WALL])),
        ("Follows moving objects, under a moving ball", moving_scene()),
    ):
        took, blocked = loop(stepper, news, options.seconds, clock)
        median, *tail = 1e3 * np.quantile(took, [0.5, 0.99, 0.999, 1])
        cells = [name, f"{1e3 * median:.0f}", *(f"{ms:.2f}" for ms in tail), f"{blocked:.1%}"]
        print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
