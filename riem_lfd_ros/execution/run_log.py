"""Keep the logs of the latest runs in a folder of a bounded size, and read one back.

A log has one JSON object a line, so all that was written before a crash can still be read.
"""

import itertools
import json
import os
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from riem_lfd_ros.errors import RiemLfdError

Event = dict[str, Any]
LOG_NAMES = "run-*.jsonl"
MOST_WAITING = 10_000  # events; while a disk hangs, further ones are dropped


def default_folder() -> Path:
    """Return where logs go unless the user says otherwise: beside ROS's own."""
    return Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser() / "riem_lfd" / "runs"


def read_log(path: Path) -> list[Event]:
    """Return a log's events, or raise `RiemLfdError`. A line that was cut short is left out."""
    events = []
    with path.open("rb") as lines:
        for line in lines:
            with suppress(ValueError, RecursionError):
                events.append(json.loads(line))
    if not (events and isinstance(events[0], dict) and events[0].get("kind") == "run"):
        raise RiemLfdError(f"{path} is not the log of a run; the planner names those {LOG_NAMES}")
    return events


class LogFolder:
    """Writes on a thread of its own, so that no disk can delay its caller or raise there."""

    def __init__(self, folder: Path, most_bytes: int, complain: Callable[[str], object]) -> None:
        """`complain` is told, on that thread, of each event that could not be written."""
        self._folder, self._most_bytes, self._complain = folder, most_bytes, complain
        self._sizes: dict[Path, int] = {}  # oldest first
        self._total = 0
        self._numbers = itertools.count(1)
        self._waiting: queue.Queue[tuple[Path, Event] | None] = queue.Queue(MOST_WAITING)
        self._thread = threading.Thread(target=self._work, name="run log", daemon=True)
        self._thread.start()

    def begin(self, **facts: Any) -> Path:
        """Begin a log, and return its path."""
        began = time.strftime("%Y%m%d-%H%M%S", time.gmtime())
        path = self._folder / f"run-{began}-{os.getpid()}-{next(self._numbers):06d}.jsonl"
        self.add(path, {"kind": "run", **facts})
        return path

    def add(self, path: Path, event: Event) -> None:
        """Append an event, which may hold arrays, to a log."""
        with suppress(queue.Full):
            self._waiting.put_nowait((path, event))

    def close(self, patience: float = 1.0) -> None:
        """Write what is waiting, unless that takes more than `patience` seconds."""
        with suppress(queue.Full):
            self._waiting.put_nowait(None)
        self._thread.join(patience)

    def _work(self) -> None:
        for path, event in iter(self._waiting.get, None):
            try:
                self._write(path, event)
            except OSError as error:
                self._complain(f"the run is not logged in {self._folder}: {error}")

    def _write(self, path: Path, event: Event) -> None:
        if event["kind"] == "run":
            self._folder.mkdir(parents=True, exist_ok=True)
            self._measure()  # another planner may share the folder
            self._sizes[path] = 0
        if path not in self._sizes:
            return
        text = json.dumps(event, separators=(",", ":"), default=lambda a: a.round(5).tolist())
        line = f"{text}\n".encode()
        while self._total + len(line) > self._most_bytes:
            oldest = next(iter(self._sizes))
            if oldest == path:
                raise OSError("it is larger than the parameter log_megabytes allows")
            oldest.unlink(missing_ok=True)
            self._total -= self._sizes.pop(oldest)
        with path.open("ab") as log:
            log.write(line)
        self._sizes[path] += len(line)
        self._total += len(line)

    def _measure(self) -> None:
        self._sizes = {}
        for path in sorted(self._folder.glob(LOG_NAMES)):
            with suppress(FileNotFoundError):
                self._sizes[path] = path.stat().st_size
        self._total = sum(self._sizes.values())
