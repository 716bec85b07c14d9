"""A recording in plain words."""

import numpy as np

from riem_lfd_ros.demonstrations.cleaning import clean, find_breaks, find_pauses
from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.timing import usual_step
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.text import listed


def describe(demo: Demonstration) -> list[str]:
    """Return a recording's figures on one line, then a line for each kind of flaw that it has."""
    segments = [segment.poses[:, :3] for segment in clean(demo)]
    metres = sum(np.linalg.norm(np.diff(path, axis=0), axis=1).sum() for path in segments)
    timing = "no times"
    if demo.times is not None:
        timing = f"{demo.times[-1]:.2f} s at {_rate(demo.times):.0f} Hz"
    breaks = find_breaks(demo)

    def at(index: int) -> str:
        return f"sample {index + 1}" if demo.times is None else f"{demo.times[index]:.2f} s"

    flaws = {
        "gaps": [
            f"{gap.seconds:.2f} s after {at(gap.index - 1)}" for gap in breaks if gap.kind == "gap"
        ],
        "jumps": [
            f"{1000 * jump.metres:.0f} mm at {at(jump.index)}"
            for jump in breaks
            if jump.kind == "jump"
        ],
        "dropped rows": [str(line) for line in demo.dropped_lines],
    }
    counts = ", ".join(
        f"{len(found)} {kind[:-1] if len(found) == 1 else kind}" for kind, found in flaws.items()
    )
    lines = [f"{len(demo.poses)} poses, {metres:.3f} m, {timing}; {counts}"]
    flaws["pauses"] = [f"{p.seconds:.1f} s from {at(p.index)}" for p in find_pauses(demo)]
    lines += [f"{kind}: {listed(found, 6)}" for kind, found in flaws.items() if found]
    if demo.gripper is not None:
        lines.append(
            f"gripper: {1000 * demo.gripper.min():.0f} to {1000 * demo.gripper.max():.0f} mm"
        )
    if demo.wrenches is not None:
        forces = np.linalg.norm(demo.wrenches[:, :3], axis=1)
        lines.append(f"force: {np.nanmin(forces):.1f} to {np.nanmax(forces):.1f} N")
    if not segments:
        lines.append("it never moves")
    return lines


def _rate(times: Array) -> float:
    """Return the samples a second, with gaps left out and rows that share a stamp counted."""
    steps = np.diff(times)
    regular = steps[steps <= 10 * usual_step(times)]
    return len(regular) / regular.sum() if regular.any() else 0.0
