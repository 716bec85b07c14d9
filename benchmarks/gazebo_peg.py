"""Teach the simulated Panda three times to put a peg into a hole, then let it do that by itself.

python benchmarks/gazebo_peg.py [--runs 10]
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))

from support.peg import holding_the_peg, insert, teach_insertion
from support.teaching import Classroom

from riem_lfd_ros.sim.processes import keep_on_loopback

START_SCATTER = 0.004


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=10)
    runs, random, inserted = parser.parse_args().runs, np.random.default_rng(0), 0
    keep_on_loopback(os.environ)
    os.environ["ROS_DOMAIN_ID"] = "19"
    with (
        tempfile.TemporaryDirectory() as folder,
        Classroom(Path(folder)) as sim,
        holding_the_peg(sim),
    ):
        teach_insertion(sim)
        print("inserted  short mm   slid mm  off axis mm")
        for _ in range(runs):
            result = insert(sim, random.normal(0, START_SCATTER, 3))
            print(f"{result.inserted!s:>8}", *(f"{1000 * x:9.2f}" for x in result[1:]), flush=True)
            inserted += result.inserted
    print(f"{inserted} of {runs} went in")
    sys.exit(inserted != runs)


if __name__ == "__main__":
    main()
