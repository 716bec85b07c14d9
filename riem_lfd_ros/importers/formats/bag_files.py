"""Find the files of a bag, check what they unpack to, and open them."""

import math
import os
import re
import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import yaml
from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.typesys import Stores, get_typestore

from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.importers.formats.table import unreadable_as
from riem_lfd_ros.importers.formats.unpacking import (
    MAX_PIECE_BYTES,
    OPENERS,
    too_large,
    unpacked_steps,
)

# A file may unpack to this many bytes, or to so many times its own size if that is more.
MAX_BAG_BYTES, MAX_BAG_RATIO = 2_000_000_000, 100
MAX_METADATA_BYTES = 10_000_000
SPLIT_PAUSE = 0.5  # seconds; a longer pause between two files makes them two recordings
# `rosbag record` may put the date at which each part began before its number.
SPLIT_NAME = re.compile(r"(.*?)(?:\d{4}(?:-\d\d){5})?_(\d{1,9})((?:\.\w+)+)")
MCAP_CHUNK, MCAP_FOOTER, MCAP_MAGIC_BYTES = 0x06, 0x02, 8
Chunk = tuple[str, int, int]  # its compression, and its bytes unpacked and packed


def reading() -> AbstractContextManager[None]:
    """Return a context in which any error of the bag's libraries names a damaged bag."""
    return unreadable_as(
        "bag",
        "; if its recording was cut off, mend it with `ros2 bag reindex`, `mcap recover` or "
        "`rosbag reindex`",
    )


@contextmanager
def open_bag(paths: Sequence[Path]) -> Iterator[AnyReader]:
    """Yield a reader of a bag folder, of one file, or of the files that a bag was split into."""
    with TemporaryDirectory() as folder, ExitStack() as stack:
        with reading():
            files = [file for path in paths for file in _storage_files(path)]
            plain = [_plain(file, Path(folder, str(k))) for k, file in enumerate(files)]
            # Bags from Humble and before hold no type definitions.
            reader = AnyReader(plain, default_typestore=get_typestore(Stores.ROS2_HUMBLE))
            try:
                stack.enter_context(reader)
            except AnyReaderError as error:
                reason = str(error)
                for link, file in zip(plain, files, strict=True):
                    reason = reason.replace(str(link), file.name)
                raise AnyReaderError(reason) from error
        yield reader


def split_bags(files: Sequence[Path]) -> list[list[Path]]:
    """Return the runs of files that are one bag: numbered in turn, with no pause between them."""

    @cache
    def span(file: Path) -> tuple[float, float]:
        try:
            with open_bag([file]) as reader:
                return reader.start_time * 1e-9, reader.end_time * 1e-9
        except DemonstrationError:  # reading it will say why
            return math.nan, math.nan

    def continues(earlier: Path, later: Path) -> bool:
        (start, end), (next_start, _) = span(earlier), span(later)
        return start < next_start and abs(next_start - end) <= SPLIT_PAUSE

    runs: list[list[Path]] = []
    ends: dict[tuple[object, ...], list[list[Path]]] = defaultdict(list)
    named = ((SPLIT_NAME.fullmatch(file.name), file) for file in files)
    for number, series, file in sorted(
        (int(name[2]), (file.parent, name[1], name[3]), file) for name, file in named if name
    ):
        run = next((run for run in ends[series, number - 1] if continues(run[-1], file)), None)
        if run is None:
            runs.append(run := [])
        else:
            ends[series, number - 1].remove(run)
        run.append(file)
        ends[series, number].append(run)
    return [run for run in runs if len(run) > 1]


def _storage_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    metadata = path / "metadata.yaml"
    if metadata.stat().st_size > MAX_METADATA_BYTES:
        raise DemonstrationError("its metadata.yaml is larger than the limit of 10 MB")
    names = yaml.safe_load(metadata.read_bytes())["rosbag2_bagfile_information"]
    files = [path / Path(name).name for name in names["relative_file_paths"]]
    if missing := [file.name for file in files if not file.is_file()]:
        raise FileNotFoundError(f"{missing[0]} is missing")
    return files


def _plain(file: Path, stem: Path) -> Path:
    """Return a file unpacked and checked, under a name that SQLite takes for no URI."""
    limit = max(MAX_BAG_BYTES, MAX_BAG_RATIO * file.stat().st_size)
    if file.suffix.lower() == ".zstd":
        plain = stem.with_suffix(Path(file.stem).suffix.lower())
        with file.open("rb") as packed:
            for _ in unpacked_steps(packed, "zstd", limit, "it"):
                pass  # first only measured, so that a refused file never touches the disk
            packed.seek(0)
            with plain.open("wb") as out:
                out.writelines(unpacked_steps(packed, "zstd", limit, "it"))
    else:
        plain = stem.with_suffix(file.suffix.lower())
        plain.symlink_to(file.absolute())
    if chunks := {".mcap": _mcap_chunks, ".bag": _ros1_chunks}.get(plain.suffix):
        with plain.open("rb") as source:
            _check_chunks(source, chunks(source), limit)
    return plain


def _check_chunks(file: IO[bytes], chunks: Iterator[Chunk], limit: int) -> None:
    """Refuse by the sizes that chunks state, then any chunk that is larger than it states."""
    packed = [(*chunk, file.tell()) for chunk in chunks if chunk[0] in OPENERS]
    if any(size > MAX_PIECE_BYTES for _, size, _, _ in packed):
        raise too_large(MAX_PIECE_BYTES, "a chunk of it")
    if sum(size for _, size, _, _ in packed) > limit:
        raise too_large(limit)
    for method, size, length, start in packed:
        data = BytesIO(os.pread(file.fileno(), min(length, MAX_PIECE_BYTES), start))
        if sum(map(len, unpacked_steps(data, method, MAX_PIECE_BYTES, "a chunk of it"))) > size:
            raise ValueError("a chunk is larger than it states")


def _mcap_chunks(file: IO[bytes]) -> Iterator[Chunk]:
    """Yield each chunk of an MCAP file, with the file at its data."""
    if file.read(MCAP_MAGIC_BYTES)[1:5] != b"MCAP":
        return
    while len(head := file.read(9)) == 9 and head[0] not in (0, MCAP_FOOTER):
        end = file.tell() + int.from_bytes(head[1:], "little")
        if head[0] == MCAP_CHUNK:
            size, _, name_length = struct.unpack("<16xQII", file.read(32))
            method = file.read(min(name_length, 16)).decode(errors="replace")
            yield method, size, int.from_bytes(file.read(8), "little")
        file.seek(end)


def _ros1_chunks(file: IO[bytes]) -> Iterator[Chunk]:
    """Yield each chunk of a ROS 1 bag, with the file at its data."""

    def sized(source: IO[bytes]) -> bytes:
        return source.read(min(int.from_bytes(source.read(4), "little"), MAX_METADATA_BYTES))

    if file.readline(20) != b"#ROSBAG V2.0\n":
        return
    while header := sized(file):
        source, fields = BytesIO(header), {}
        while field := sized(source):
            name, _, fields[name] = field.partition(b"=")
        length = int.from_bytes(file.read(4), "little")
        if b"compression" in fields:
            size = int.from_bytes(fields[b"size"], "little")
            yield fields[b"compression"].decode(errors="replace"), size, length
        file.seek(length, os.SEEK_CUR)
