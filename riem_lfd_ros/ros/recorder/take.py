"""One demonstration in the making: its clock, its file and what it missed."""

import math
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from riem_lfd_ros.demonstrations.options import MAX_SAMPLES
from riem_lfd_ros.demonstrations.recording import RecordingFile
from riem_lfd_ros.demonstrations.stamps import REORDER_SECONDS
from riem_lfd_ros.demonstrations.writing import csv_head
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import UNIT_TOLERANCE

GAP_SECONDS = 0.5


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
        unit = abs(math.hypot(*self.pose[3:]) - 1) <= UNIT_TOLERANCE
        return unit and math.isfinite(sum(self.pose))


class Take:
    """A recording that begins with the two latest samples, so that its file always opens."""

    def __init__(
        self,
        folder: Path,
        first: Sequence[Sample],
        tool_frame: str,
        width: float | None,
        stamped: bool,
    ) -> None:
        """Create the file. `stamped` says whether to time by the stamps, or else by arrival."""
        self._frame, self._stamped, self._gripper = first[0].frame, stamped, width is not None
        self._start = self._latest = self._nanoseconds(first[0])
        self._steps: deque[int] = deque(maxlen=31)
        self.samples, self.missed, self.invalid, self.longest_gap = len(first), 0, 0, 0.0
        self.missed_is_estimate = first[-1].missed is None
        head = csv_head(self._frame, tool_frame, timed=True, gripper=self._gripper)
        self.file = RecordingFile(folder, head, [self._row(sample, width) for sample in first])

    @property
    def seconds(self) -> float:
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
        self.file.append(self._row(sample, width))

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

    def _row(self, sample: Sample, width: float | None) -> tuple[float, ...]:
        self._latest = max(self._latest, self._nanoseconds(sample))
        row = (self.seconds, *sample.pose)
        return (*row, math.nan if width is None else width) if self._gripper else row

    def _missed_in(self, step: int) -> int:
        """Estimate from the usual step between stamps; up to 2.5 of them may be jitter."""
        usual = median(self._steps) if len(self._steps) >= 5 else 0
        if self.missed and step < 0.4 * usual:
            return -1  # its source was only late, and is catching up
        self._steps.append(step)
        return round(step / usual) - 1 if usual and step > 2.5 * usual else 0
