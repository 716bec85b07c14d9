"""Set the block down on a target that is seen too low or too high, and run into a wall.

python benchmarks/gazebo_force.py [--trials 10]
"""

import argparse
import os
import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))

from support.feeling import FeelingTable

from riem_lfd_ros.demonstrations.synthetic import random_layout
from riem_lfd_ros.sim.processes import keep_on_loopback

WALLED = np.array([[0.45, -0.08, 0.3], [0.55, 0.08, -0.2]])
NO_GUARD = 1000.0  # newtons, so that only the tracking error stops the arm


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--trials", type=int, default=10)
    random = np.random.default_rng(0)
    keep_on_loopback(os.environ)
    os.environ["ROS_DOMAIN_ID"] = "16"
    with FeelingTable() as table:
        home = table.robot.pose
        print("seen off mm  let go at mm   peak N")
        for error in np.resize([-0.015, 0.015], parser.parse_args().trials):
            outcome, height = table.set_down(random_layout(random), error)
            figures = 1000 * error, 1000 * height, table.newtons.max()
            print("{:11.0f} {:13.2f} {:8.1f}".format(*figures), outcome.code or "", flush=True)
        for name in ("with the guard", "without it"):
            table.robot.guide([home], 1.5)
            table.robot.wait_for_rest()
            outcome, last = table.meet_wall(WALLED)
            print(f"a wall, {name}: {outcome.code}, {table.newtons.max():.0f} N, then {last:.0f} N")
            table.set_parameter("max_force", NO_GUARD)


if __name__ == "__main__":
    main()
