"""What became of a plan."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.protocol import format_id


class State(StrEnum):
    """A step in a node's or a plan's life."""

    READY = "ready"
    PLANNED = "planned"
    HOLDING = "holding"
    EXECUTING = "executing"
    SUCCEEDED = "succeeded"
    REPLACED = "replaced"
    STOPPED = "stopped"
    REFUSED = "refused"


@dataclass(frozen=True)
class Status:
    """One report.

    Attributes:
        plan_id: The stamp of the planner's reply in nanoseconds, or 0 for the node itself.
        values: Details as text, such as `position_error` in metres.
        source: "planner" or "follower".
        code: Why it was refused or stopped, else None.
    """

    state: State
    reason: str
    plan_id: int = 0
    values: Mapping[str, str] = field(default_factory=dict)
    source: str = ""
    code: Code | None = None

    @classmethod
    def from_error(cls, state: State, error: PlanError, plan_id: int = 0) -> Self:
        """Return a refusal or a stop with the error's message, code and details."""
        values = {name: _text(value) for name, value in error.details.items()}
        return cls(state, str(error), plan_id, values, code=error.code)

    @property
    def succeeded(self) -> bool:
        """Whether the arm was measured at the plan's end; from the planner, no object is amiss."""
        return self.state is State.SUCCEEDED

    @property
    def attempts(self) -> int:
        """1, and one more for each retry."""
        return int(self.values.get("attempts", 1))

    @property
    def verified(self) -> bool:
        """Whether the outcome was measured on the objects."""
        return self.values.get("verified") == "true"

    @property
    def errors(self) -> dict[str, float]:
        """The metres by which each object that was seen misses its place."""
        keys = (key for key in self.values if key.startswith("error."))
        return {key.removeprefix("error."): float(self.values[key]) for key in keys}

    @property
    def final(self) -> bool:
        """Whether nothing more will be said of this plan."""
        return self.state in (State.SUCCEEDED, State.REPLACED, State.STOPPED, State.REFUSED)

    def __str__(self) -> str:
        subject = f"plan {format_id(self.plan_id)} " if self.plan_id else ""
        code = f" [{self.code}]" if self.code else ""
        return f"{subject}{self.state}: {self.reason}{code}"


def _text(value: Any) -> str:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return " ".join(map(_text, value))
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.6g}" if isinstance(value, float) else str(value)
