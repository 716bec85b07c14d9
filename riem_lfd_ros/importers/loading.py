"""Load recordings from files, bags and folders."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.recording import DISCARDED
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.files import expand_home
from riem_lfd_ros.importers.column_mapping.reading import read_samples
from riem_lfd_ros.importers.episodes import EpisodeChoice
from riem_lfd_ros.importers.formats import array_files, parquet
from riem_lfd_ros.importers.formats.table import Table
from riem_lfd_ros.importers.formats.text import read_text
from riem_lfd_ros.importers.formats.text_head import NotATableError
from riem_lfd_ros.importers.options import MAX_RECORDINGS, ReadOptions
from riem_lfd_ros.importers.samples import Samples, log, to_demonstration
from riem_lfd_ros.text import listed

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tum", ".dat")
MAY_BE_NOTES = (".txt", ".dat")
ARRAY_READERS: dict[str, Callable[[Path, ReadOptions], Iterator[Table]]] = {
    ".npy": array_files.read_npy,
    ".npz": array_files.read_npz,
    ".mat": array_files.read_mat,
    ".h5": array_files.read_hdf5,
    ".hdf5": array_files.read_hdf5,
    ".parquet": parquet.read_parquet,
}
BAG_SUFFIXES = (".bag", ".db3", ".mcap", ".db3.zstd", ".mcap.zstd")
NOT_READ = {
    (".pkl", ".pickle", ".pt", ".pth"): "a pickle can run code, so none is ever loaded; "
    "save its arrays with numpy.savez",
    (".json", ".jsonl", ".xlsx", ".xls", ".ods"): "this kind of file is not read; save it as CSV",
    (".zip", ".gz", ".xz", ".bz2", ".7z", ".tar"): "it is packed; unpack it first",
}
SUFFIXES = (*TEXT_SUFFIXES, *ARRAY_READERS, *BAG_SUFFIXES)


def load_demonstrations(
    paths: Iterable[str | Path] | str | Path, **options: Any
) -> list[Demonstration]:
    """Read files, bags and folders. Each file or bag is one demonstration, or one an episode.

    Dropped rows, skipped files and whatever had to be assumed are warnings of the logger
    `riem_lfd_ros`. An episode is named `FILE#EPISODE`.

    Args:
        paths: Text tables, `.npy`, `.npz`, `.mat`, HDF5 or Parquet files, ROS 1 or ROS 2 bags, or
            folders of them.
        topic: The topic or pose to read, where a bag or a table holds several.
        base_frame: The frame that the poses are in. It picks among TF frames and URDF links, names
            the frame of a recording that names none, and refuses one that names another.
        tool_frame: The frame whose pose is wanted, likewise.
        columns: A dict from roles to columns, each a name or a number from 1, as in
            `{"episode": "demo", "x": 7}`. None leaves out `t`, `z`, `gripper`, `wrench` or
            `episode`.
        episodes: The episodes to read, by name or number: `[0, 3]`, `range(5)` or `"0-4,7"`.
        unit: `m`, `cm` or `mm`. Without it, positions must look like metres.
        time_unit: `s`, `ms`, `us` or `ns`. Without it, stamps must be seconds or epoch stamps.
        sample_rate: Rows a second, for a recording with no times.
        orientation: `quaternion`, `rpy`, `rotvec`, `matrix`, or Euler axes such as `ZYX`, where no
            header tells.
        quaternion_order: `xyzw` or `wxyz`, for columns with no names or only numbers.
        angle_unit: `rad` or `deg`. Without it, angles must look like radians.
        fixed_orientation: The quaternion `(x, y, z, w)` of a recording of positions.
        gripper_unit: `m`, `cm` or `mm`, for a gripper's width.
        gripper_range: `(open, closed)`, for a gripper's flag, count or angle.
        wrench_frame: `base` or `tool`: the frame in whose axes the wrench is given.
        wrench_acts_on: `tool`, or `environment` for a sensor with the opposite sign.
        objects: The objects to read: a list of TF frames, pose topics or a table's poses, or a
            dict from each object's name to one.
        urdf: The robot's file, for a recording of joints.

    Raises:
        DemonstrationError: It names the file and the cause and, where the file is ambiguous, its
            columns and the option to add.
    """
    stated = ReadOptions(**options)
    given = paths if isinstance(paths, Iterable) and not isinstance(paths, str | bytes) else [paths]
    asked = [_path(path) for path in given]
    demonstrations: list[Demonstration] = []
    choice = EpisodeChoice(stated.episodes or ())
    for parts in _joined(find_recordings(asked)):
        path = parts[0]
        try:
            demonstrations += _read(parts, stated, choice)
        except (DemonstrationError, OSError) as error:
            is_note = isinstance(error, NotATableError) and path.suffix.lower() in MAY_BE_NOTES
            if path in asked or not is_note:
                reason = error.strerror if isinstance(error, OSError) else error
                raise DemonstrationError(f"{path}: {reason}") from error
            log.warning("%s: skipped, because it holds no table", path)
        if len(demonstrations) > MAX_RECORDINGS:
            raise DemonstrationError(f"{path}: more than the limit of {MAX_RECORDINGS} recordings")
    choice.check()
    if not demonstrations:
        raise DemonstrationError(f"no recordings in {listed(asked) or 'an empty list'}")
    return demonstrations


def find_recordings(paths: Iterable[Path]) -> list[Path]:
    """Return the files and bags that `paths` name, each once. Subfolders are not searched."""
    found: dict[Path, Path] = {}
    for path in paths:
        try:
            if not (path.is_file() or path.is_dir()):
                raise DemonstrationError(f"{path}: no such file or folder")
            inside = [path] if path.is_file() or _is_bag(path) else _recordings_in(path)
        except OSError as error:
            raise DemonstrationError(f"{path}: {error.strerror}") from error
        for recording in inside:
            found.setdefault(recording.resolve(), recording)
        if len(found) > MAX_RECORDINGS:
            raise DemonstrationError(f"{path}: more than the limit of {MAX_RECORDINGS} recordings")
    return list(found.values())


def _path(given: object) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise DemonstrationError(f"a recording is named by its path, got {type(given).__name__}")
    return expand_home(Path(given))


def _is_bag(path: Path) -> bool:
    if not path.is_dir():
        return path.name.lower().endswith(BAG_SUFFIXES)
    metadata = path / "metadata.yaml"
    if not metadata.is_file():
        return False
    with metadata.open("rb") as file:
        from_rosbag = b"rosbag2_bagfile_information" in file.read(1000)
    return from_rosbag or any(part for name in ("*.db3*", "*.mcap*") for part in path.glob(name))


def _refuse_unfinished_bag(path: Path) -> None:
    """Refuse what a killed bag recorder leaves, which would otherwise be left out in silence."""
    if path.name.endswith(".bag.active"):
        raise DemonstrationError(
            f"{path}: its recording never ended; mend it with `rosbag reindex` and name it .bag, "
            "or move it away"
        )
    first_parts = (path / f"{path.name}_0{suffix}" for suffix in (".db3", ".mcap"))
    if any(map(os.path.isfile, first_parts)) and not _is_bag(path):
        raise DemonstrationError(
            f"{path}: this bag has no metadata.yaml; mend it with `ros2 bag reindex`, "
            "or move it away"
        )


def _recordings_in(folder: Path) -> list[Path]:
    if (folder / "meta/info.json").is_file() and (
        tables := sorted(folder.glob("data/*/*.parquet"))
    ):
        return tables  # a LeRobot data set
    # Editors and spreadsheets keep their lock files beside the real ones.
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")))
    for path in entries:
        _refuse_unfinished_bag(path)
    recordings = [
        path
        for path in entries
        if _is_bag(path) or (path.name.lower().endswith(SUFFIXES) and not path.is_dir())
    ]
    others = sorted(set(entries).difference(recordings))
    if not recordings:
        subfolders = listed(path.name for path in others if path.is_dir())
        raise DemonstrationError(
            f"{folder}: it has no {listed(SUFFIXES)} file and no bag folder"
            + (f"; its subfolders ({subfolders}) are not searched" if subfolders else "")
        )
    if skipped := [path.name + "/" * path.is_dir() for path in others if path.name != DISCARDED]:
        log.warning(
            "%s: skipped %s, of no known kind; name any that holds recordings",
            *(folder, listed(skipped, 100)),
        )
    return recordings


def _joined(paths: list[Path]) -> list[list[Path]]:
    """Return the files of each recording: several, for a bag that was split as it grew."""
    bags = [path for path in paths if path.is_file() and _is_bag(path)]
    recordings = {path: [path] for path in paths}
    if len(bags) > 1:
        from riem_lfd_ros.importers.formats.bag_files import split_bags

        for parts in split_bags(bags):
            recordings[parts[0]] = parts
            for part in parts[1:]:
                del recordings[part]
            log.warning(
                "%s: continued by %s, as one recording", parts[0], listed(p.name for p in parts[1:])
            )
    return list(recordings.values())


def _read(
    parts: list[Path], options: ReadOptions, choice: EpisodeChoice
) -> Iterator[Demonstration]:
    path, said = parts[0], set()

    def note(text: str, episode: str = "") -> None:
        if text not in said:  # once for a file, however many episodes it has
            said.add(text)
            log.warning("%s%s: %s", path, episode and f"#{episode}", text)

    def demonstration(samples: Samples) -> Demonstration:
        name = f"{path}#{samples.episode}" if samples.episode else str(path)
        try:
            return to_demonstration(samples, name, options, partial(note, episode=samples.episode))
        except DemonstrationError as error:
            if not samples.episode:
                raise
            raise type(error)(f"episode {samples.episode}: {error}") from error

    if _is_bag(path):
        # rosbags is slow to import.
        from riem_lfd_ros.importers.column_mapping.topics import read_topics
        from riem_lfd_ros.importers.formats.bag_files import open_bag
        from riem_lfd_ros.importers.formats.bags import Bag

        with open_bag(parts) as reader:
            yield from map(
                demonstration, filter(choice.takes, read_topics(Bag(reader), options, note))
            )
        return
    suffix = path.suffix.lower()
    if reason := next((text for suffixes, text in NOT_READ.items() if suffix in suffixes), ""):
        raise DemonstrationError(reason)
    for table in (
        ARRAY_READERS[suffix](path, options) if suffix in ARRAY_READERS else [read_text(path)]
    ):
        with table.asking():
            yield from map(demonstration, filter(choice.takes, read_samples(table, options)))
        for text in table.notes:
            note(text)
