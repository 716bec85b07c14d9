"""One demonstration in the making: its clock, its file and what it missed."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.demonstrations.recording import RecordingFile
from riem_lfd_ros.demonstrations.timing import REORDER_SECONDS
from riem_lfd_ros.demonstrations.wrenches import in_base_axes, nearest_readings
from riem_lfd_ros.demonstrations.writing import csv_head
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import UNIT_TOLERANCE, Array
from riem_lfd_ros.importers.options import MAX_SAMPLES

GAP_SECONDS = 0.5
# A camera reports late, so rows wait this long for the sightings of their moment.
SIGHTING_DELAY = 0.5
# A sighting or a wrench stamped further than this from the tool's last pose is on another clock.
SAME_CLOCK_SECONDS = 5.0
MAX_READINGS = 20_000  # of the wrench, which pile up while no pose arrives
UNSEEN = (math.nan,) * 7


class Sample(NamedTuple):
    """A pose as it arrived.

    Attributes:
        pose: x y z qx qy qz qw.
        frame: The frame that it is in.
        stamp: Its own stamp in nanoseconds; 0 if it has none.
        arrival: When it arrived, in nanoseconds on the node's clock; 0 until `/clock` is up.
        missed: How many were lost just before it; None if its source does not number them.
    """

    pose: tuple[float, ...]
    frame: str
    stamp: int
    arrival: int
    missed: int | None

    @property
    def valid(self) -> bool:
        """Whether its numbers are finite, and its quaternion of unit length."""
        unit = abs(math.hypot(*self.pose[3:]) - 1) <= UNIT_TOLERANCE
        return unit and math.isfinite(sum(self.pose))


class Recording:
    """It begins with the two latest samples, so that its file always opens.

    Attributes:
        unseen: The objects that it has no pose of.
    """

    def __init__(
        self,
        folder: Path,
        first: Sequence[Sample],
        tool_frame: str,
        width: float | None,
        stamped: bool,
        objects: Mapping[str, Array | None] | None = None,
        wrench: Array | None = None,
        start_joints: Mapping[str, float] | None = None,
    ) -> None:
        """Create the file, or raise `OSError`.

        Args:
            stamped: Whether to time by the stamps, or else by arrival.
            objects: The objects to record, each with its pose (7,) now, if that is known.
            wrench: The wrench (6,) now, in the tool's frame; None records no wrench.
            start_joints: The joints' positions now, by name.
        """
        objects = objects or {}
        self._frame, self._stamped, self._gripper = first[0].frame, stamped, width is not None
        self._start = self._latest = self._nanoseconds(first[0])
        self._steps: deque[int] = deque(maxlen=31)
        self.samples, self.missed, self.invalid, self.longest_gap = len(first), 0, 0, 0.0
        self.missed_is_estimate = first[-1].missed is None
        self.unseen = [name for name, pose in objects.items() if pose is None]
        self._columns = {name: 8 + self._gripper + 7 * k for k, name in enumerate(objects)}
        self._blank = UNSEEN * len(objects)
        self._delayed: deque[list[float]] = deque()
        rows = [self._row(sample, width) for sample in first]
        for name, pose in objects.items():
            if pose is not None:
                self._write(rows[0], name, pose)
        self._has_wrench = wrench is not None
        self._readings = deque(
            [] if wrench is None else [(self.seconds, wrench)], maxlen=MAX_READINGS
        )
        head = csv_head(
            self._frame,
            tool_frame,
            timed=True,
            gripper=self._gripper,
            objects=objects,
            wrench=self._has_wrench,
            start_joints=start_joints,
        )
        self.file = RecordingFile(folder, head, self._with_wrenches(rows))
        self._early: dict[str, Array] = {}  # seen since, while no row has come to hold it

    @property
    def seconds(self) -> float:
        """The time of the latest sample."""
        return (self._latest - self._start) * 1e-9

    def add(self, sample: Sample, width: float | None) -> None:
        """Record a sample, or raise `DemonstrationError` if the recording cannot go on."""
        self.missed += sample.missed or 0
        now = self._nanoseconds(sample)
        step = now - self._latest
        if not sample.valid or now == 0 or -REORDER_SECONDS * 1e9 <= step < 0:
            self.invalid += 1
            return
        if step < 0:
            raise DemonstrationError(f"time jumped back by {-step * 1e-9:.3f} s")
        if sample.frame != self._frame:
            raise DemonstrationError(f"the frame changed from {self._frame!r} to {sample.frame!r}")
        if self.samples >= MAX_SAMPLES:
            raise DemonstrationError(f"it reached the limit of {MAX_SAMPLES:,} samples")
        if sample.missed is None:
            self.missed += self._missed_in(step)
        self.longest_gap = max(self.longest_gap, step * 1e-9)
        self.samples += 1
        self._delayed.append(self._row(sample, width))
        while self._early:
            self._write(self._delayed[-1], *self._early.popitem())

    def see(self, name: str, pose: Array, stamp: int) -> None:
        """Put an object's pose (7,) into the one row that is nearest to its stamp."""
        rows, seconds = self._delayed, self._seconds_of(stamp)
        if not rows:
            self._early[name] = pose
            return
        after = bisect_left(rows, seconds, key=lambda row: row[0])
        near = (rows[max(after - 1, 0)], rows[min(after, len(rows) - 1)])
        self._write(min(near, key=lambda row: abs(row[0] - seconds)), name, pose)

    def feel(self, readings: Iterable[tuple[int, Array]]) -> None:
        """Take stamps with wrenches (6,) in the tool's frame, for the rows nearest to them."""
        self._readings.extend((self._seconds_of(stamp), wrench) for stamp, wrench in readings)

    def flush(self) -> None:
        """Write the rows that wait for nothing, or raise `OSError`."""
        rows_wait = self._columns or self._has_wrench
        self._hand_on(self.seconds - SIGHTING_DELAY if rows_wait else math.inf)
        self.file.flush()

    def close(self) -> None:
        """Write every row and close the file, or raise `OSError`."""
        self._hand_on(math.inf)
        self.file.close()

    def summary(self) -> str:
        """Return the file, its duration, its sample count and anything that went wrong."""
        file, about = self.file, "about " if self.missed_is_estimate and self.missed else ""
        text = (
            f"{file.path}: {file.seconds:.2f} s, {file.rows} samples, {about}{self.missed} missed"
        )
        if self.invalid:
            text += f", {self.invalid} invalid or out of order"
        if self.longest_gap > GAP_SECONDS:
            text += f", longest gap {self.longest_gap:.1f} s"
        return text if self._stamped else f"{text}, timed on arrival"

    def _nanoseconds(self, sample: Sample) -> int:
        return sample.stamp if self._stamped else sample.arrival

    def _seconds_of(self, stamp: int) -> float:
        seconds = (stamp - self._start) * 1e-9
        on_same_clock = stamp and abs(seconds - self.seconds) <= SAME_CLOCK_SECONDS
        return seconds if on_same_clock else self.seconds

    def _row(self, sample: Sample, width: float | None) -> list[float]:
        self._latest = max(self._latest, self._nanoseconds(sample))
        widths = [math.nan if width is None else width] * self._gripper
        return [self.seconds, *sample.pose, *widths, *self._blank]

    def _write(self, row: list[float], name: str, pose: Array) -> None:
        row[self._columns[name] : self._columns[name] + 7] = pose.tolist()
        if name in self.unseen:
            self.unseen.remove(name)

    def _hand_on(self, until: float) -> None:
        rows = []
        while self._delayed and self._delayed[0][0] <= until:
            rows.append(self._delayed.popleft())
        for row in self._with_wrenches(rows):
            self.file.append(row)

    def _with_wrenches(self, rows: list[list[float]]) -> list[list[float]]:
        if not (rows and self._has_wrench):
            return rows
        table = np.array(rows)
        times, readings = map(np.array, zip(*self._readings, strict=True))
        wrenches = in_base_axes(table[:, 1:8], nearest_readings(table[:, 0], times, readings))
        # The last reading before the rows that still wait may be the nearest to them.
        while len(self._readings) > 1 and self._readings[1][0] <= table[-1, 0]:
            self._readings.popleft()
        return [row + wrench for row, wrench in zip(rows, wrenches.tolist(), strict=True)]

    def _missed_in(self, step: int) -> int:
        """Estimate from the usual step between stamps; up to 2.5 of them may be jitter."""
        usual = median(self._steps) if len(self._steps) >= 5 else 0
        if self.missed and step < 0.4 * usual:
            return -1  # its source was only late, and is catching up
        self._steps.append(step)
        return round(step / usual) - 1 if usual and step > 2.5 * usual else 0
