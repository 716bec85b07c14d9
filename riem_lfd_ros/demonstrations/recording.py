"""Write a demonstration while it is recorded. No file is ever overwritten or deleted."""

import itertools
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from riem_lfd_ros.demonstrations.writing import csv_rows
from riem_lfd_ros.files import flush_to_disk

DISCARDED = "discarded"
NUMBERED = re.compile(r"demo_([0-9]{1,9})\b")


class RecordingFile:
    """The next `demo_NNN.csv` of a folder. Whenever the process dies, it ends on a whole row.

    Attributes:
        path: The file.
        rows: How many samples it holds; those that wait for `flush` do not count.
        seconds: The time of the last of them.
    """

    def __init__(self, folder: Path, head: str, first_rows: Sequence[Sequence[float]]) -> None:
        """Create the file with its first rows, or raise `OSError` and leave none behind."""
        folder.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(_highest_number(folder) + 1):
            self.path = folder / f"demo_{number:03d}.csv"
            with suppress(FileExistsError):  # another recorder was quicker
                self._file = self.path.open("xb", buffering=0)
                break
        self.rows, self.seconds = 0, 0.0
        self._head, self._waiting = head, list(first_rows)
        try:
            self.flush()
        except OSError:
            self._file.close()
            self.path.unlink()
            raise

    def append(self, row: Sequence[float]) -> None:
        """Add a sample: its time, then the other columns."""
        self._waiting.append(row)

    def flush(self) -> None:
        """Hand the waiting rows to the system. An `OSError` loses them, and nothing else."""
        rows, self._waiting = self._waiting, []
        if not rows:
            return
        data = (self._head + csv_rows(rows)).encode()
        whole = self._file.tell()
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError:
            self._file.seek(whole)
            self._file.truncate()
            raise
        self._head, self.rows, self.seconds = "", self.rows + len(rows), rows[-1][0]

    def is_gone(self) -> bool:
        """Say whether someone moved or deleted the file; writing to it would still succeed."""
        return not os.access(self.path, os.F_OK)

    def close(self) -> None:
        """Write what waits and wait for the disk. The file is closed even on `OSError`."""
        with self._file:
            self.flush()
            os.fsync(self._file.fileno())
        flush_to_disk(self.path.parent)


def move_aside(path: Path) -> Path:
    """Move a recording into `discarded/` beside it, where training does not look."""
    folder = path.parent / DISCARDED
    folder.mkdir(exist_ok=True)
    others = (folder / f"{path.stem}.{number}{path.suffix}" for number in itertools.count(2))
    free = next(name for name in itertools.chain([folder / path.name], others) if not name.exists())
    return path.rename(free)


def count_recordings(folder: Path) -> int:
    """Return how many of the recorder's files a folder holds."""
    return sum(1 for _ in folder.glob("demo_*.csv"))


def _highest_number(folder: Path) -> int:
    names = (path.name for place in (folder, folder / DISCARDED) for path in place.glob("demo_*"))
    return max((int(found[1]) for name in names if (found := NUMBERED.match(name))), default=0)
