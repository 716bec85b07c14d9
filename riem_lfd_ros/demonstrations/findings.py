"""What a check of recordings or of a skill found, as data."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

# A figure's unit, with the factor and the unit in which people read it.
SHOWN_UNITS = {"m": (1000.0, " mm"), "rad": (57.29577951308232, "°"), "share": (100.0, "%")}


class Level(StrEnum):
    """A `FAULT` or an `UNCHECKED` keeps a skill from being called ready; a `NOTE` does not."""

    FAULT = "fault"
    UNCHECKED = "unchecked"
    NOTE = "note"
    PASS = "pass"


@dataclass(frozen=True)
class Finding:
    """The outcome of one check.

    Attributes:
        check: What was measured, as a short title such as "Scatter of grasp".
        level: Whether it passed.
        message: Whole sentences that name the recordings, the key pose and the figure.
        figure: What was measured, in `unit`, or None.
        threshold: The most that passes, or None.
        unit: "m", "rad", "share", or "" for a count.
        recordings: The file names of the recordings at fault.
        key_pose: The name of the key pose concerned, or "".
        position: Where to look, `x y z` in metres, or None.
        span: From when to when in the first of `recordings`: seconds from its first sample, or
            sample numbers from 1 where it has no times.
        mend: Options of `riem-lfd edit` that mend it, such as `(("--drop", "demo_0.csv"),)`.
    """

    check: str
    level: Level
    message: str = ""
    figure: float | None = None
    threshold: float | None = None
    unit: str = "m"
    recordings: tuple[str, ...] = ()
    key_pose: str = ""
    position: tuple[float, ...] | None = None
    span: tuple[float, ...] | None = None
    mend: tuple[tuple[str, ...], ...] = ()

    def to_mapping(self) -> dict[str, Any]:
        """Return it as a skill's manifest holds it."""
        return {
            "check": self.check,
            "level": self.level.value,
            "message": self.message,
            "figure": None if self.figure is None else float(self.figure),
            "threshold": None if self.threshold is None else float(self.threshold),
            "unit": self.unit,
            "recordings": list(self.recordings),
            "key_pose": self.key_pose,
            "position": None if self.position is None else [float(x) for x in self.position],
            "span": None if self.span is None else [float(x) for x in self.span],
            "mend": [list(option) for option in self.mend],
        }

    @classmethod
    def from_mapping(cls, entry: Mapping[str, Any]) -> Finding:
        """Read what `to_mapping` returned."""
        return cls(
            check=entry["check"],
            level=Level(entry["level"]),
            message=entry["message"],
            figure=entry["figure"],
            threshold=entry["threshold"],
            unit=entry["unit"],
            recordings=tuple(entry["recordings"]),
            key_pose=entry["key_pose"],
            position=entry["position"] and tuple(entry["position"]),
            span=entry["span"] and tuple(entry["span"]),
            mend=tuple(map(tuple, entry["mend"])),
        )


@dataclass(frozen=True)
class Verdict:
    """Everything that training found."""

    findings: tuple[Finding, ...]

    @property
    def ready(self) -> bool:
        """Whether every check was made, and none failed."""
        return not any(f.level in (Level.FAULT, Level.UNCHECKED) for f in self.findings)

    def __str__(self) -> str:
        return "\n".join(verdict_lines(self.findings, "SKILL"))


def quantity(value: float | None, unit: str = "m") -> str:
    """Return a figure as people read it: 0.0123 m is "12 mm"."""
    if value is None:
        return ""
    factor, suffix = SHOWN_UNITS.get(unit, (1.0, ""))
    value *= factor
    return f"{value:.{1 if unit in ('m', 'rad') and abs(value) < 10 else 0}f}{suffix}"


def edit_command(skill: str, findings: Iterable[Finding]) -> str:
    """Return the shell command that mends the findings on a skill folder, or "" if none can."""
    options = dict.fromkeys(option for finding in findings for option in finding.mend)
    dropped = {option[1] for option in options if option[0] == "--drop"}
    words = [
        word
        for option in options
        if not (option[0] == "--trim" and option[1] in dropped)
        for word in option
    ]
    return shlex.join(["riem-lfd", "edit", skill, *words]) if words else ""


def remarks(findings: Iterable[Finding]) -> list[Finding]:
    """Return the findings that did not simply pass, the gravest first."""
    told = [finding for finding in findings if finding.level is not Level.PASS]
    return sorted(told, key=lambda finding: list(Level).index(finding.level))


def headline(findings: Sequence[Finding], trained: bool = True) -> str:
    """Return the verdict in a sentence, on a skill or else on recordings alone."""
    faults = sum(finding.level is Level.FAULT for finding in findings)
    subject, purpose = ("The skill is", "use") if trained else ("The recordings are", "train on")
    if faults:
        return f"{subject} not ready: {faults} check{'s fail' if faults > 1 else ' fails'}."
    if any(finding.level is Level.UNCHECKED for finding in findings):
        return "No check fails, but some could not be made."
    return f"{subject} ready to {purpose}."


def verdict_lines(findings: Sequence[Finding], skill: str | None) -> list[str]:
    """Return the headline, each remark and the command that mends them.

    Args:
        findings: All of them.
        skill: The skill's folder, or None where the recordings were checked before training.
    """
    told = remarks(findings)
    lines = [headline(findings, skill is not None)]
    lines += [f"  {finding.level.capitalize()}: {finding.message}" for finding in told]
    if command := edit_command(skill or "SKILL", told):
        lines += ["To mend it:" if skill else "To mend it after training:", f"  {command}"]
    return lines
