"""Synthetic demonstrations that a Franka Panda can reach, from which the bundled skills come.

`python -m riem_lfd_ros.demonstrations.synthetic FOLDER [--task NAME]` writes them as CSV files.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.writing import write_csv
from riem_lfd_ros.geometry.poses import Array, continuous

BASE_FRAME, TOOL_FRAME = "panda_link0", "panda_hand_tcp"
RATE = 100.0
DOWN = Rotation.from_quat([1, 0, 0, 0])

BLOCK_SIZE, HAND_OPEN = 0.04, 0.08
# The corners of the part of the table on which block and target lie, and their least distance.
AREA, APART = ((0.35, -0.15), (0.65, 0.15)), 0.1
# Quarter turns of block and target. A skill uses only the sides that were shown, so all four are.
QUARTER_TURNS = ((0, 0), (1, 2), (2, 3), (3, 1), (0, 3))


class Post(NamedTuple):
    """An upright cylinder on the table; `centre` is halfway up."""

    centre: tuple[float, float, float]
    radius: float
    height: float


POST = Post((0.45, 0.0, 0.1), 0.02, 0.2)


def cup_around_post(count: int = 8, seed: int = 0) -> list[Demonstration]:
    """Return `count` demonstrations that carry a cup round the post, on alternate sides."""
    random = np.random.default_rng(seed)
    demonstrations = []
    for number in range(count):
        swing = (0.15 if number % 2 == 0 else -0.15) * np.array([0, 0.72, 1, 0.72, 0])
        heights = [0.15, 0.2, 0.23, 0.22, 0.18]
        marks = np.c_[0.45 + swing, [-0.25, -0.15, 0, 0.15, 0.25], heights]
        marks += random.normal(0, 0.006, 3) + random.normal(0, 0.004, marks.shape)

        times = np.arange(round(random.uniform(6.5, 7.5) * RATE)) / RATE
        progress = _smooth_step(times, 0.0, times[-1])
        positions = CubicSpline(np.linspace(0, 1, 5), marks, bc_type="natural")(progress)

        tilt = np.radians(random.normal(40, 2)) * _smooth_step(progress, 0.6, 1.0)
        wobble = CubicSpline([0, 0.5, 1], random.normal(0, 0.02, (3, 3)))(progress)
        turn = Rotation.from_rotvec(wobble + np.outer(tilt, [1, 0, 0]))
        quaternions = (turn * DOWN).as_quat()
        positions += random.normal(0, 1e-4, positions.shape)
        poses = continuous(np.c_[positions, quaternions])
        name = f"demo_{number:02d}.csv"
        demonstrations.append(Demonstration(poses, times, None, BASE_FRAME, TOOL_FRAME, name))
    return demonstrations


def random_layout(random: np.random.Generator) -> Array:
    """Return (2, 3) `x y yaw` of a block and its target, in metres and radians."""
    while True:
        places = random.uniform(*AREA, (2, 2))
        if np.linalg.norm(places[0] - places[1]) > APART:
            return np.c_[places, random.uniform(-np.pi, np.pi, 2)]


def block_on_target(count: int = 5, seed: int = 0) -> list[Demonstration]:
    """Return `count` demonstrations that put a cube on a square mark, each in another layout.

    They hold the objects `block`, whose origin is its centre, and `target`, on the table.
    """
    random = np.random.default_rng(seed)
    return [_pick_and_place(random, number) for number in range(count)]


def _pick_and_place(random: np.random.Generator, number: int) -> Demonstration:
    # A place is `x y z yaw`. The hand takes the side that turns the wrist least.
    (*block_at, block_yaw), (*target_at, target_yaw) = random_layout(random)
    pick = np.r_[block_at, BLOCK_SIZE / 2, block_yaw / 4]
    place = np.r_[target_at, BLOCK_SIZE / 2 + 0.001, target_yaw / 4]
    sides = np.outer(QUARTER_TURNS[number % len(QUARTER_TURNS)], [0, 0, 0, np.pi / 2])
    block, target = pick + sides[0], place * [1, 1, 0, 1] + sides[1]

    exact, loose = np.array([4e-4, 4e-4, 2e-4, 0.008]), np.array([0.002, 0.002, 0.008, 0.015])
    grasp, release = random.normal(pick, exact), random.normal(place, exact)
    up = np.array([0, 0, 0.11, 0])
    home = random.normal([0.42, 0, 0.3, 0], [0.015, 0.015, 0.015, 0.05])
    # Each move is a place, and when it begins and ends. They overlap, as a person's do.
    moves = [
        (random.normal(grasp + up, loose), 0.2, 2.2),
        (grasp, 1.6, 3.2),
        (random.normal(grasp + up, loose), 4.2, 5.6),
        (random.normal(release + up, loose), 5.0, 7.2),
        (release, 6.6, 8.2),
        (random.normal(release + up, loose), 9.2, 10.6),
    ]
    closing, opening, end = (3.4, 3.9), (8.4, 8.9), 10.8

    pace = random.uniform(0.9, 1.1)
    times = np.arange(round(end / pace * RATE)) / RATE
    clock, tool, before = times * pace, home, home
    for after, *span in moves:
        tool, before = tool + np.outer(_smooth_step(clock, *span), after - before), after
    closed = _smooth_step(clock, *closing) - _smooth_step(clock, *opening)
    carried = np.select(
        [clock[:, None] < closing[1], clock[:, None] > opening[0]], [grasp, release], tool
    )
    moved = block + carried - grasp
    moved[clock > opening[0], 2] = block[2]

    def seen(places: Array, turn: Rotation) -> Array:
        positions = places[:, :3] + random.normal(0, 1e-4, (len(times), 3))
        turns = Rotation.from_rotvec(np.outer(places[:, 3], [0, 0, 1])) * turn
        return continuous(np.c_[positions, turns.as_quat()])

    objects = {"block": moved, "target": np.tile(target, (len(times), 1))}
    return Demonstration(
        seen(tool, DOWN),
        times,
        HAND_OPEN - closed * (HAND_OPEN - BLOCK_SIZE),
        BASE_FRAME,
        TOOL_FRAME,
        f"demo_{number:02d}.csv",
        objects={name: seen(places, Rotation.identity()) for name, places in objects.items()},
    )


def _smooth_step(times: Array, begin: float, end: float) -> Array:
    share = np.clip((times - begin) / (end - begin), 0, 1)
    return share**2 * (3 - 2 * share)


TASKS = {task.__name__: task for task in (cup_around_post, block_on_target)}


def main() -> None:
    """Write an example. A file of the same name may be a real recording, so none is replaced."""
    parser = argparse.ArgumentParser(description="Write a synthetic example as CSV files.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--task", choices=TASKS, default=cup_around_post.__name__)
    options = parser.parse_args()
    folder, demonstrations = options.folder, TASKS[options.task]()
    if any((folder / demo.name).exists() for demo in demonstrations):
        parser.error(f"{folder} already holds demonstrations; name an empty folder")
    for demo in demonstrations:
        write_csv(demo, folder / demo.name)
    print(f"Wrote {len(demonstrations)} synthetic demonstrations to {folder}")


if __name__ == "__main__":
    main()
