"""Synthetic demonstrations that a Franka Panda can reach: carry a cup round a post, and tilt it.

`python -m riem_lfd_ros.demonstrations.synthetic FOLDER` writes them as CSV files.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.writing import write_csv
from riem_lfd_ros.geometry.poses import continuous

BASE_FRAME, TOOL_FRAME = "panda_link0", "panda_hand_tcp"
RATE = 100.0


class Post(NamedTuple):
    """An upright cylinder on the table; `centre` is halfway up."""

    centre: tuple[float, float, float]
    radius: float
    height: float


POST = Post((0.45, 0.0, 0.1), 0.02, 0.2)


def cup_around_post(count: int = 8, seed: int = 0) -> list[Demonstration]:
    """Return demonstrations that pass the post on alternate sides, each a little different."""
    random = np.random.default_rng(seed)
    demonstrations = []
    for number in range(count):
        swing = (0.15 if number % 2 == 0 else -0.15) * np.array([0, 0.72, 1, 0.72, 0])
        heights = [0.15, 0.2, 0.23, 0.22, 0.18]
        marks = np.c_[0.45 + swing, [-0.25, -0.15, 0, 0.15, 0.25], heights]
        marks += random.normal(0, 0.006, 3) + random.normal(0, 0.004, marks.shape)

        times = np.arange(round(random.uniform(6.5, 7.5) * RATE)) / RATE
        clock = times / times[-1]
        progress = clock**2 * (3 - 2 * clock)
        positions = CubicSpline(np.linspace(0, 1, 5), marks, bc_type="natural")(progress)

        pouring = np.clip((progress - 0.6) / 0.4, 0, 1)
        tilt = np.radians(random.normal(40, 2)) * pouring**2 * (3 - 2 * pouring)
        wobble = CubicSpline([0, 0.5, 1], random.normal(0, 0.02, (3, 3)))(progress)
        turn = Rotation.from_rotvec(wobble + np.outer(tilt, [1, 0, 0]))
        quaternions = (turn * Rotation.from_quat([1, 0, 0, 0])).as_quat()
        positions += random.normal(0, 1e-4, positions.shape)
        poses = continuous(np.c_[positions, quaternions])
        name = f"demo_{number:02d}.csv"
        demonstrations.append(Demonstration(poses, times, None, BASE_FRAME, TOOL_FRAME, name))
    return demonstrations


def main() -> None:
    """Write the example. A file of the same name may be a real recording, so none is replaced."""
    parser = argparse.ArgumentParser(description="Write the synthetic example as CSV files.")
    parser.add_argument("folder", type=Path)
    folder, demonstrations = parser.parse_args().folder, cup_around_post()
    if any((folder / demo.name).exists() for demo in demonstrations):
        parser.error(f"{folder} already holds demonstrations; name an empty folder")
    for demo in demonstrations:
        write_csv(demo, folder / demo.name)
    print(f"Wrote {len(demonstrations)} synthetic demonstrations to {folder}")


if __name__ == "__main__":
    main()
