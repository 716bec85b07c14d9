"""Judge the bundled pick and place in random scenes, and time it beside a plan without objects."""

import argparse
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.common import print_table, timed
from benchmarks.promises import Judge
from riem_lfd_ros import PlanError, Skill
from riem_lfd_ros.demonstrations.synthetic import BLOCK_SIZE, DOWN, random_layout
from riem_lfd_ros.files import example_skill_directory

RATE = 200.0
ON_THE_SPOT, SQUARE = 0.002, np.radians(2)
UPRIGHT_FOR, UPRIGHT_WITHIN = 0.04, 0.003


@cache
def bundled():
    return Skill.load(example_skill_directory("block_on_target"))


def pose(position, turn):
    return np.r_[position, turn.as_quat()]


def random_scene(seed):
    """Return a tool and objects: any yaw, up to 10 cm above the table and tilted by up to 5°."""
    random, objects = np.random.default_rng(seed), {}
    places = zip(("block", "target"), random_layout(random), (BLOCK_SIZE / 2, 0), strict=True)
    for name, (x, y, yaw), height in places:
        turn = Rotation.from_euler("ZYX", [yaw, *np.radians(random.uniform(-3.5, 3.5, 2))])
        objects[name] = pose([x, y, height + random.uniform(0, 0.1)], turn)
    start = random.uniform([0.3, -0.2, 0.2], [0.6, 0.2, 0.45])
    return pose(start, Rotation.from_euler("z", random.uniform(-1.5, 1.5)) * DOWN), objects


def in_frame(frame, poses):
    back = Rotation.from_quat(frame[3:]).inv()
    return back.apply(poses[..., :3] - frame[:3]), back * Rotation.from_quat(poses[..., 3:])


def task_faults(plan, objects):
    """Return what is wrong with a plan as a way to put the cube squarely on its mark."""
    faults, times = [], {stop.name: stop.time for stop in plan.stops}
    for name, frame, height in (("grasp", "block", 0), ("release", "target", BLOCK_SIZE / 2)):
        near = plan.at(times[name] + np.linspace(-3, 3, 601)).poses
        positions, turns = in_frame(objects[frame], near)
        positions[:, 2] -= height
        roll, pitch, yaw = (turns[300] * DOWN.inv()).as_euler("xyz")
        askew = max(abs(roll), abs(pitch), abs((yaw + np.pi / 4) % (np.pi / 2) - np.pi / 4))
        if np.linalg.norm(positions[300]) > ON_THE_SPOT or askew > SQUARE:
            faults.append(f"{name} on the {frame}")
        for way in (positions[300:], positions[300::-1]):
            low = way[: np.argmax(way[:, 2] > UPRIGHT_FOR)]
            if not len(low) or np.linalg.norm(low[:, :2], axis=1).max() > UPRIGHT_WITHIN:
                faults.append(f"upright at the {name}")
    return faults


def judged(seed):
    """Return the source of one scene's plan, and the promises that it breaks."""
    tool, objects = random_scene(seed)
    try:
        plan = bundled().plan(tool, objects=objects)
    except PlanError as refusal:
        return f"refused: {refusal.code}", []
    placed = Skill(plan.scene.model)
    broken = Judge(placed).broken(plan, tool, placed.key_poses[-1].pose, rate=RATE)
    return plan.source, broken + task_faults(plan, objects)


def cost(count=500):
    """Return the median seconds of a plan with objects, and of the same without."""
    skill, seconds = bundled(), []
    for seed in range(count):
        tool, objects = random_scene(seed)
        plan, with_objects = timed(skill.plan, tool, objects=objects)
        seconds.append([with_objects, timed(Skill(plan.scene.model).plan, tool, after="start")[1]])
    return np.median(seconds, axis=0)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scenes", description=__doc__)
    parser.add_argument("--scenes", type=int, default=10_000)
    count = parser.parse_args().scenes
    bundled().warm_up()
    with_objects, without = cost()
    with ProcessPoolExecutor() as pool:
        sources, faults = zip(*pool.map(judged, range(count), chunksize=50), strict=True)
    rows = [
        *Counter(sources).items(),
        ("With a broken promise", sum(map(bool, faults))),
        *Counter(fault for found in faults for fault in found).items(),
        ("Whole plan with objects, median", f"{with_objects * 1e3:.2f} ms"),
        ("The same motion without", f"{without * 1e3:.2f} ms"),
    ]
    print_table(f"{count} scenes", ["Measure", "Result"], rows)


if __name__ == "__main__":
    main()
