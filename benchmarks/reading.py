"""Time reading and training on synthetic recordings that grow tenfold, in CPU seconds."""

import argparse
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from riem_lfd_ros import Demonstration, DemonstrationError, load_demonstrations, train
from riem_lfd_ros.demonstrations.synthetic import cup_around_post
from riem_lfd_ros.demonstrations.writing import write_csv
from riem_lfd_ros.geometry.poses import POSE_COLUMNS, interpolate, resample
from riem_lfd_ros.importers.options import MAX_SAMPLES

REPEATS = 3


def as_csv(demo: Demonstration, folder: Path) -> Path:
    write_csv(demo, folder / "demo.csv")
    return folder / "demo.csv"


def as_spreadsheet(demo: Demonstration, folder: Path) -> Path:
    path = as_csv(demo, folder)
    path.write_bytes(path.read_bytes().translate(bytes.maketrans(b",.", b";,")))
    return path


def as_archive(demo: Demonstration, folder: Path) -> Path:
    columns = dict(zip(POSE_COLUMNS, demo.poses.T, strict=True))
    np.savez(folder / "demo.npz", t=demo.times, **columns)
    return folder / "demo.npz"


def as_bag(demo: Demonstration, folder: Path) -> Path:
    store, name = get_typestore(Stores.ROS2_HUMBLE), "geometry_msgs/msg/PoseStamped"

    def make(package: str, kind: str, *fields: object) -> object:
        return store.types[f"{package}/msg/{kind}"](*fields)

    with Writer(folder / "bag", version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        connection = writer.add_connection("/pose", name, typestore=store)
        for number, row in enumerate(demo.poses, 1):
            stamp = make("builtin_interfaces", "Time", *divmod(number * 10**6, 10**9))
            point = make("geometry_msgs", "Point", *row[:3])
            pose = make(
                "geometry_msgs", "Pose", point, make("geometry_msgs", "Quaternion", *row[3:])
            )
            message = store.types[name](make("std_msgs", "Header", stamp, "base"), pose)
            writer.write(connection, number * 10**6, store.serialize_cdr(message, name))
    return folder / "bag"


def with_product(path: Path) -> int:
    return len(load_demonstrations([path])[0].poses)


def with_numpy(path: Path) -> int:
    return len(np.loadtxt(path, delimiter=",", skiprows=1))


READINGS = {
    "CSV by numpy.loadtxt": (as_csv, with_numpy),
    "CSV": (as_csv, with_product),
    "CSV, decimal commas": (as_spreadsheet, with_product),
    "NumPy archive": (as_archive, with_product),
    "MCAP": (as_bag, with_product),
}


def seconds_to_read(name: str, count: int, reads: int) -> float:
    """Return the mean of some reads of one recording."""
    write, read = READINGS[name]
    demo = Demonstration(resample(cup_around_post(1)[0].poses, count), np.arange(count) / 1000)
    with tempfile.TemporaryDirectory() as folder:
        path, times = write(demo, Path(folder)), []
        for _ in range(reads):
            began = time.process_time()
            poses = read(path)
            times.append(time.process_time() - began)
            assert poses == count
    return sum(times) / reads


def seconds_to_refuse() -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "long.csv"
        path.write_text("1000.001,0.4512345,0.1234567,0.2345678,1,0,0,0\n" * (MAX_SAMPLES + 1000))
        began = time.process_time()
        with suppress(DemonstrationError):
            load_demonstrations([path])
            raise SystemExit("a file past the limit was read")
        return time.process_time() - began


def seconds_to_train(rate: int) -> float:
    demos = []
    for demo in cup_around_post():
        times = np.arange(0, demo.times[-1], 1 / rate)
        demos.append(Demonstration(interpolate(times, demo.times, demo.poses), times))
    began = time.process_time()
    train(demos, progress=False)
    return time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=3_600_000, help="in the longest recording")
    parser.add_argument("--train", action="store_true", help="also train, at two sample rates")
    arguments = parser.parse_args()
    counts = [arguments.samples // divisor for divisor in (100, 10, 1)]
    print(f"{'samples':20}" + "".join(f"{count:>12,}" for count in counts))
    for name in READINGS:
        # Equal work for each size, or only the short reads could miss the machine's slow spells.
        work = counts[-1] * (1 if name == "MCAP" else REPEATS)
        seconds = [seconds_to_read(name, count, work // count) for count in counts]
        cells = "".join(f"{mean:>10.3f} s" for mean in seconds)
        print(f"{name:20}{cells}", flush=True)
    print(f"A CSV past the limit is refused in {seconds_to_refuse():.2f} s")
    if not arguments.train:
        return
    seconds_to_train(100)  # loads torch and the compiled kernels
    for rate in (100, 1000):
        print(f"The example, sampled at {rate} Hz, trains in {seconds_to_train(rate):.1f} s")


if __name__ == "__main__":
    main()
