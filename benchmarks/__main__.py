"""Run the planning benchmarks and print their tables as Markdown."""

import argparse
import importlib
import tempfile
from pathlib import Path

from benchmarks.common import Tasks

NAMES = [
    "paper",
    "peers",
    "shortness",
    "ablation",
    "networks",
    "drawing",
    "fidelity",
    "speed",
    "obstacles",
    "scale",
]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="holds letters/j_c and robotasks/*, a CSV a demo")
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--keep", type=Path, help="reuse skills from here; empty it after changes")
    parser.add_argument("--out", type=Path, default=Path("out"), help="where figures go")
    options = parser.parse_args()
    for needed in ("letters/j_c", "robotasks"):
        if not (options.data / needed).is_dir():
            parser.error(f"{options.data / needed} is not a folder")
    with tempfile.TemporaryDirectory() as scratch:
        tasks = Tasks(options.data, options.keep or Path(scratch), options.out)
        for name in options.only:
            print(f"\n## {name}", flush=True)
            importlib.import_module(f"benchmarks.{name}").run(tasks)


if __name__ == "__main__":
    main()
