"""The waits of teaching: the first start, training, training again, and its memory.

    python benchmarks/training.py DATA/robotasks/* --beside OTHER_CHECKOUT

Each figure comes from a new process on one checkout, and the checkouts take turns.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

ROWS = ["start", "train", "objects", "memory"]


def timed(work):
    """Return a call's result, and its seconds on the clock and on the processors."""

    def clocks():
        return time.perf_counter(), sum(os.times()[:4])

    before, result, after = clocks(), work(), clocks()
    return result, f"{after[0] - before[0]:.1f} s ({after[1] - before[1]:.1f} s)"


def start():
    """By the clock alone: the second process's time is not counted before it ends."""
    began = time.perf_counter()
    from riem_lfd_ros import Skill
    from riem_lfd_ros.files import example_skill_directory

    Skill.load(example_skill_directory()).warm_up()
    return {"Start": f"{time.perf_counter() - began:.1f} s"}


def train(task):
    from riem_lfd_ros import load_demonstrations, train

    demos, name = load_demonstrations([task]), Path(task).name
    fewer = train(demos[:-1], progress=False)  # which also loads the kernels
    whole = again = timed(lambda: train(demos, progress=False))[1]
    if hasattr(fewer, "with_recordings"):
        again = timed(lambda: fewer.with_recordings(demos[-1:], progress=False))[1]
    return {f"Training on {name}": whole, f"Adding the last recording of {name}": again}


def objects():
    """Time the bundled pick and place, with more recordings and with bystanders."""
    from dataclasses import replace

    import numpy as np

    from riem_lfd_ros import train
    from riem_lfd_ros.demonstrations.synthetic import block_on_target

    def among_bystanders(demo, count):
        places = np.c_[random.uniform(-1, 1, (count, 2)), np.tile([0, 0, 0, 0, 1], (count, 1))]
        more = {f"other{k}": np.tile(p, (len(demo.poses), 1)) for k, p in enumerate(places)}
        return replace(demo, objects={**demo.objects, **more})

    random, seconds = np.random.default_rng(0), {}
    train(block_on_target(3), progress=False)  # to load the kernels
    for recordings, count in ((5, 2), (5, 20), (20, 20), (100, 20)):
        demos = [among_bystanders(demo, count - 2) for demo in block_on_target(recordings)]
        row = f"Training on {recordings} synthetic with {count} objects"
        seconds[row] = timed(partial(train, demos, progress=False))[1]
    return seconds


def memory(count):
    from riem_lfd_ros import train
    from riem_lfd_ros.demonstrations.synthetic import cup_around_post

    demos = cup_around_post(int(count))
    seconds = timed(lambda: train(demos, progress=False))[1]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {f"Training on {count} synthetic": seconds, "Its peak memory": f"{peak:.0f} MB"}


def measured(checkout, cache, *call):
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    environment |= {"NUMBA_CACHE_DIR": cache} if cache else {}
    command = [sys.executable, "-P", __file__, "--measure", *map(str, call)]
    return json.loads(subprocess.check_output(command, env=environment))


def column(checkout, row, task=None):
    if row == "start":
        with tempfile.TemporaryDirectory() as cache:
            first, later = (measured(checkout, cache, "start")["Start"] for _ in range(2))
        return {"The first start": first, "A later start": later}
    if row == "memory":
        measured(checkout, None, "memory", 3)  # so that the compiler's memory does not count
        return measured(checkout, None, "memory", 100)
    return measured(checkout, None, row, *filter(None, [task]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", type=Path, help="folders of real recordings")
    parser.add_argument("--beside", type=Path, help="another checkout to measure in the same run")
    parser.add_argument("--only", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--measure", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        print(json.dumps(globals()[options.measure[0]](*options.measure[1:])))
        return
    checkouts = [Path(__file__).resolve().parents[1], *filter(None, [options.beside])]
    print("| Wall time (processor time) | " + " | ".join(path.name for path in checkouts) + " |")
    print("|---" * (len(checkouts) + 1) + "|", flush=True)
    for row in options.only:
        for task in options.tasks if row == "train" else [None]:
            columns = [column(checkout, row, task) for checkout in checkouts]
            for name in columns[0]:
                print(f"| {name} | " + " | ".join(c[name] for c in columns) + " |", flush=True)


if __name__ == "__main__":
    main()
