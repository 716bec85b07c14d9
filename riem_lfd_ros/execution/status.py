"""What became of a plan."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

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
    """

    state: State
    reason: str
    plan_id: int = 0
    values: Mapping[str, str] = field(default_factory=dict)
    source: str = ""

    @property
    def succeeded(self) -> bool:
        """Whether the arm was measured at the plan's end."""
        return self.state is State.SUCCEEDED

    @property
    def final(self) -> bool:
        """Whether nothing more will be said of this plan."""
        return self.state in (State.SUCCEEDED, State.REPLACED, State.STOPPED, State.REFUSED)

    def __str__(self) -> str:
        subject = f"plan {format_id(self.plan_id)} " if self.plan_id else ""
        return f"{subject}{self.state}: {self.reason}"
