"""Time each step of `Policy` on the bundled pick and place, for a robot that does as it is told."""

import time

import numpy as np

from benchmarks.common import print_table
from benchmarks.scenes import bundled, random_scene
from riem_lfd_ros import Observation, Policy

RUNS, PERIOD, DETECTOR_PERIOD, NOISE = 5, 0.001, 0.033, 0.0005


def step_times(seed, with_wrench):
    """Return the seconds of each step of one run."""
    (tool, objects), random = random_scene(seed), np.random.default_rng(seed)
    policy, width, holds, took = Policy(bundled(), retries=0), 0.08, False, []
    while policy.status == "running":
        if len(took) % round(DETECTOR_PERIOD / PERIOD) == 0:
            errors = np.c_[random.normal(0, NOISE, (2, 3)), np.zeros((2, 4))]
            seen = dict(zip(objects, np.array([*objects.values()]) + errors, strict=True))
        sunk = max(objects["target"][2] + 0.02 - tool[2], 0.0) if holds and width < 0.05 else 0.0
        near = np.linalg.norm((tool - objects["target"])[:2]) < 0.01
        wrench = np.r_[0, 0, 1 + 5000 * sunk * near, 0, 0, 0] if with_wrench else None
        observation = Observation(len(took) * PERIOD, tool, width, seen, wrench=wrench)
        began = time.perf_counter()
        command = policy.step(observation)
        took.append(time.perf_counter() - began)
        if holds:
            objects["block"][:3] += (command.pose - tool)[:3]
        if command.gripper is not None:
            width, holds = command.gripper, command.grasp
        tool = command.pose
    assert policy.status == "succeeded", policy.result
    return took


def main():
    rows = []
    for name, with_wrench in (("Poses and the gripper", False), ("With a wrench", True)):
        took = 1e3 * np.concatenate([step_times(seed, with_wrench) for seed in range(RUNS)])
        rows.append([name, *(f"{ms:.2f}" for ms in np.quantile(took, [0.5, 0.99, 0.999, 1]))])
    print_table("A step of Policy, ms", ["Observed", "Median", "p99", "p99.9", "Worst"], rows)


if __name__ == "__main__":
    main()
