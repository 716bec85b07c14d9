"""Teach a push in Gazebo with the recorder, then do it once in each of several directions.

python benchmarks/gazebo_push.py [--pushes 10] [--keep FOLDER]
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))

from support.pushing import PushingTable, push, push_layout, teach_push

from riem_lfd_ros.sim.processes import keep_on_loopback


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--pushes", type=int, default=10)
    parser.add_argument("--keep", type=Path, help="a new folder for the recordings and the skill")
    options = parser.parse_args()
    random, placed = np.random.default_rng(1), 0
    keep_on_loopback(os.environ)
    os.environ["ROS_DOMAIN_ID"] = "17"
    with (
        tempfile.TemporaryDirectory() as scratch,
        PushingTable(options.keep or Path(scratch)) as table,
    ):
        teach_push(table)
        print("heading °   off mm  attempts")
        for heading in np.linspace(-np.pi, np.pi, options.pushes, endpoint=False):
            result = push(table, push_layout(random, heading))
            placed += result.placed and result.outcome.attempts == 1
            row = f"{np.degrees(heading):9.0f} {1000 * result.metres:8.2f}"
            remark = "" if result.placed else result.outcome
            print(row, f"{result.outcome.attempts:9d}", remark, flush=True)
    print(f"of {options.pushes} pushes, {placed} ended within 5 mm at the first attempt")
    sys.exit(placed < 0.9 * options.pushes)


if __name__ == "__main__":
    main()
