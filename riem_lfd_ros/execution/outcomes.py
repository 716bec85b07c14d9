"""Follow a request from its first plan, through any replans, to its outcome."""

from dataclasses import dataclass, replace

from riem_lfd_ros.errors import Code
from riem_lfd_ros.execution.protocol import find_id
from riem_lfd_ros.execution.status import State, Status

REMEMBERED_PLANS = 1000
MISSED_GRASP = Code.GRIPPER, Code.OBJECT_LOST


@dataclass
class _Record:
    """What is known of one plan.

    Attributes:
        is_answered: The planner's own word on it has come.
        checked: After which of the follower's endings the planner has the last word: "end" for
            a success or a missed grasp, "always", or "".
        cause: The planner's reason for stopping it.
        orphaned: The follower has restarted since, and will say no more of it.
    """

    status: Status | None = None
    successor: int = 0
    is_answered: bool = False
    checked: str = ""
    cause: Status | None = None
    orphaned: bool = False


class Outcomes:
    """The statuses of the recent plans."""

    def __init__(self) -> None:
        self._records: dict[int, _Record] = {}

    def hear(self, status: Status) -> None:
        """Take a status of the planner or the follower."""
        values = status.values
        if status.state is State.READY:
            for record in self._records.values() if status.source == "follower" else ():
                record.orphaned = record.status is not None
            return
        record = self._record(status.plan_id)
        record.is_answered |= status.source == "planner"
        if status.state is State.PLANNED:
            record.checked = values.get("checked", "")
            if "follows" in values:
                self._record(find_id(values["follows"])).successor = status.plan_id
            return
        if record.status is not None and record.status.final and record.status.source == "planner":
            return  # it has had the last word
        record.status = status
        record.successor = find_id(values.get("successor", "")) or record.successor
        if "ends" in values:
            self._record(find_id(values["ends"])).cause = status

    def current_id(self, plan_id: int) -> int:
        """Return the id of the plan that now carries on the request for `plan_id`."""
        while (record := self._records.get(plan_id)) and record.successor > plan_id:
            plan_id = record.successor
        return plan_id

    def latest(self, plan_id: int) -> Status | None:
        """Return the last word on a request, or None while the follower's is still to come."""
        plan_id = self.current_id(plan_id)
        record = self._records.get(plan_id, _Record())
        status, cause = record.status, record.cause
        if status is None or self.awaits_check(plan_id):
            return None
        on_request = status.code in (None, Code.STOPPED) and "successor" not in status.values
        if cause is not None and status.final and on_request:
            values = {name: text for name, text in cause.values.items() if name != "ends"}
            return replace(cause, state=State.STOPPED, plan_id=plan_id, values=values)
        return status

    def is_answered(self, plan_id: int) -> bool:
        """Whether the planner was heard on a plan, and so whether it will check it is known."""
        return self._records.get(plan_id, _Record()).is_answered

    def awaits_check(self, plan_id: int) -> bool:
        """Whether the follower has ended a plan, and the planner's last word is to come."""
        record = self._records.get(plan_id, _Record())
        status = record.status
        if status is None or status.source != "follower" or not status.final or record.successor:
            return False
        has_missed = status.state is State.STOPPED and status.code in MISSED_GRASP
        has_ended = (status.succeeded or has_missed) and record.cause is None
        return record.checked == "always" or (record.checked == "end" and has_ended)

    def is_orphaned(self, plan_id: int) -> bool:
        """Whether the follower that knew the request has restarted."""
        return self._records.get(self.current_id(plan_id), _Record()).orphaned

    def _record(self, plan_id: int) -> _Record:
        record = self._records.setdefault(plan_id, _Record())
        if len(self._records) > REMEMBERED_PLANS:
            del self._records[next(iter(self._records))]
        return record
