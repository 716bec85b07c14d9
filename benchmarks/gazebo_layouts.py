"""Do the bundled pick and place on the simulated Panda, each time in another random layout.

python benchmarks/gazebo_layouts.py [--layouts 20] [--seed 100]
"""

import argparse
import os
import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))

from support.layouts import Table

from riem_lfd_ros.demonstrations.synthetic import random_layout
from riem_lfd_ros.sim.processes import keep_on_loopback


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--layouts", type=int, default=20)
    parser.add_argument("--seed", type=int, default=100)
    options = parser.parse_args()
    random, placed = np.random.default_rng(options.seed), 0
    keep_on_loopback(os.environ)
    os.environ["ROS_DOMAIN_ID"] = "19"
    with Table() as sim:
        print("placed     mm  degrees")
        for _ in range(options.layouts):
            sim.lay_out(random_layout(random))
            result = sim.perform()
            figures = f"{result.placed!s:>6} {1000 * result.metres:6.2f} {result.degrees:8.2f}"
            print(figures, "" if result.placed else result.outcome, flush=True)
            placed += result.placed
            if not result.outcome.succeeded:
                sim.trigger("riem_lfd/gripper/open")
                sim.go_to_start()
    print(f"{placed} of {options.layouts} were placed")
    sys.exit(placed != options.layouts)


if __name__ == "__main__":
    main()
