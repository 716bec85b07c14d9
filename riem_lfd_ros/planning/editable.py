"""The methods of a skill that edit it without training."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from riem_lfd_ros.errors import PlanError, SkillError
from riem_lfd_ros.geometry.trajectory import Plan
from riem_lfd_ros.planning.editing import edited
from riem_lfd_ros.skill.edits import Edit
from riem_lfd_ros.skill.model import Model

LEAST_GAIN = 0.1  # of the time that quickening a stretch was to save


class Editable(ABC):
    """Each method returns a new skill, or raises `SkillError` with the cause.

    `key_pose`, `first` and `last` are the names of key poses.
    An edit is refused if the whole skill could be planned before it, and cannot be afterwards.
    """

    def __init__(self, model: Model) -> None:
        self.model = model

    @abstractmethod
    def plan_as_shown(self) -> Plan:
        """Return the whole skill in its reference scene."""

    @property
    def recordings(self) -> tuple[str, ...]:
        """The names of the recordings that it learnt from; none in a skill of format 1."""
        return tuple(self.model.named_recordings)

    @property
    def edits(self) -> tuple[Edit, ...]:
        """What was changed since it was taught. Each prints as its option of `riem-lfd edit`."""
        return self.model.listed_edits

    def with_move(self, key_pose: str, offset: ArrayLike) -> Self:
        """Move a key pose, with its approach and corridor, by `dx dy dz` metres in the base frame.

        With objects, the offset counts in the reference scene, and turns with the anchor.
        """
        if len(parts := np.array(offset, dtype=object).ravel()) != 3:
            raise SkillError(f"an offset is dx dy dz, in metres, got {offset!r:.60}")
        return self.with_edit("move", key_pose, *parts)

    def with_hold(self, key_pose: str, seconds: float) -> Self:
        """Set how long the whole skill stands still at a key pose, from 0 to 3600 seconds."""
        return self.with_edit("hold", key_pose, seconds)

    def with_name(self, key_pose: str, name: str) -> Self:
        """Rename a key pose other than "start" and "end"."""
        return self.with_edit("rename", key_pose, name)

    def without_key_pose(self, key_pose: str) -> Self:
        """Pass a key pose's place as it was shown, with no stop, hold or gripper action."""
        return self.with_edit("remove", key_pose)

    def with_speed(self, first: str, last: str, factor: float) -> Self:
        """Multiply the speed between two key poses by 0.01 to 20, as far as the limits allow."""
        return self.with_edit("speed", first, last, factor)

    def with_widening(self, first: str, last: str, radius: float) -> Self:
        """Set the corridor's least half-width between two key poses, in metres; 0 takes it back."""
        return self.with_edit("widen", first, last, radius)

    def with_edit(self, action: str, *arguments: Any) -> Self:
        """Make an edit that needs no training, by its option's name: `"hold", "grasp", 0.5`."""
        skill = type(self)(edited(self.model, action, *arguments))
        try:
            before = self.plan_as_shown()
        except PlanError:
            return skill
        try:
            after = skill.plan_as_shown()
        except PlanError as refusal:
            raise SkillError(f"the whole skill would then be refused: {refusal}") from refusal
        if action == "speed" and (factor := arguments[2]) > 1:
            _check_quicker(before, after, arguments[:2], factor)
        return skill


def _check_quicker(before: Plan, after: Plan, names: tuple[str, ...], factor: float) -> None:
    arrivals = {"start": 0.0} | {stop.name: stop.time for stop in before.stops}
    first, last = sorted(arrivals[name] for name in names)
    moving = last - first - sum(stop.hold for stop in before.stops if first <= stop.time < last)
    if before.duration - after.duration < LEAST_GAIN * moving * (1 - 1 / min(factor, 1.5)):
        raise SkillError(
            f"from {names[0]} to {names[1]} the skill already runs at its limits; to go faster, "
            "raise max_speed, max_acceleration or their angular twins"
        )
