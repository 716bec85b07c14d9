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
    random, results = np.random.default_rng(options.seed), []
    keep_on_loopback(os.environ)
    os.environ["ROS_DOMAIN_ID"] = "19"
    with Table() as sim:
        print("placed   off mm  degrees  slip mm")
        for _ in range(options.layouts):
            sim.lay_out(random_layout(random))
            results.append(result := sim.perform())
            figures = 1000 * result.metres, result.degrees, 1000 * result.slip
            remark = "" if result.placed else result.outcome
            print(f"{result.placed!s:>6}", *(f"{x:8.2f}" for x in figures), remark, flush=True)
            if not result.outcome.succeeded:
                sim.trigger("riem_lfd/gripper/open")
                sim.go_to_start()
    held, placed = sum(r.held for r in results), sum(r.placed for r in results)
    print(f"of {options.layouts} blocks, {held} were held and {placed} placed")
    sys.exit(min(held, placed) != options.layouts)


if __name__ == "__main__":
    main()
