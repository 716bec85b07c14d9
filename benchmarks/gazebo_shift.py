"""Do the bundled pick and place many times in a row, with a mishap in every third cycle.

python benchmarks/gazebo_shift.py [--cycles 100] [--speed 2] [--seed 0]
"""

import argparse
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))

from support.layouts import TOLERANCE, Table
from support.mishaps import MISHAPS, MomentMissedError

from riem_lfd_ros.demonstrations.synthetic import random_layout
from riem_lfd_ros.ros.client import Client
from riem_lfd_ros.sim.processes import keep_on_loopback

NODES = "planner", "follower"


def megabytes(table):
    """Return the resident memory of each node."""
    sizes, pid = {}, table.process.popen.pid
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        command, pages = (Path("/proc", child, name).read_text() for name in ("cmdline", "statm"))
        for node in (node for node in NODES if f"{node}.node" in command):
            sizes[node] = int(pages.split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
    return [sizes[node] for node in NODES]


def cycle(table, run, mishap):
    """Return how a cycle ended, and the name of what happened in it."""
    outcomes = []

    def run_and_keep():
        outcomes.append(run())
        return outcomes[0]

    if mishap is None:
        return table.judge(run()), ""
    try:
        return table.suffer(mishap, run_and_keep), mishap.__name__
    except MomentMissedError:
        return table.judge(outcomes[0]), ""


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--cycles", type=int, default=100)
    parser.add_argument("--speed", type=float, default=2.0)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    random, results, happened = np.random.default_rng(options.seed), [], 0
    keep_on_loopback(os.environ)
    home = tempfile.TemporaryDirectory()  # for the logs of the runs
    os.environ.update(ROS_DOMAIN_ID="18", ROS_HOME=home.name)
    with home, Table(auto_execute=False) as table, Client(table.namespace) as robot:
        run = partial(robot.run, retries=2, speed=options.speed)
        print("cycle   off mm  attempts  planner MB  follower MB")
        for number in range(options.cycles):
            table.lay_out(random_layout(random))
            mishap = MISHAPS[number // 3 % len(MISHAPS)] if number % 3 == 0 else None
            result, name = cycle(table, run, mishap)
            results.append(result)
            happened += bool(name)
            figures = number + 1, 1000 * result.metres, result.outcome.attempts, *megabytes(table)
            remark = "" if result.placed else result.outcome
            row = "{:5d} {:8.2f} {:9d} {:11.1f} {:12.1f}".format(*figures)
            print(row, name, remark, flush=True)
            if not result.outcome.succeeded:
                robot.open_gripper()
                robot.go_to_start(straight=True)
        logged = sum(path.stat().st_size for path in Path(home.name).rglob("run-*.jsonl"))
    in_place = sum(r.metres < TOLERANCE for r in results)
    false = sum(r.outcome.succeeded and not r.placed for r in results)
    print(
        f"of {len(results)} cycles, {happened} had a mishap; {in_place} parts are within "
        f"{1000 * TOLERANCE:g} mm; {false} false successes; {logged / 1e6:.1f} MB of logs"
    )
    sys.exit(false > 0 or in_place < 0.95 * len(results))


if __name__ == "__main__":
    main()
