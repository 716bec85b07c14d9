"""The skill that users hold: one that plans, and can also be trained again."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Self

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.errors import SkillError
from riem_lfd_ros.planning.editing import undone
from riem_lfd_ros.planning.skill import PlanningSkill


class Skill(PlanningSkill):
    """A learnt task. It never changes, so threads may share one.

    Every plan starts and ends on the requested poses, stays in the corridor around the
    demonstrations, keeps to the limits and clears the obstacles. Otherwise `PlanError` says why.
    """

    def with_recordings(
        self,
        add: Sequence[Demonstration] = (),
        drop: Iterable[str] = (),
        trim: Mapping[str, tuple[float, float]] | None = None,
        *,
        restore: Iterable[str] = (),
        progress: bool = True,
    ) -> Self:
        """Train again on changed recordings, from the old weights, and repeat the other edits.

        The skill keeps every recording whole. An edit whose key pose has gone becomes a note in
        the verdict.

        Args:
            add: More recordings, as `load_demonstrations` returns them.
            drop: Names of recordings to leave out.
            trim: The part to keep of some recordings, by name: from and to, in seconds from its
                file's first sample, or in sample numbers from 1 where it has no times.
            restore: Names of dropped or trimmed recordings to learn whole again.
            progress: Whether bars go to standard error.

        Raises:
            DemonstrationError: The recordings that result cannot be learnt from.
        """
        # This loads torch, which a robot's computer may not have.
        from riem_lfd_ros.learning.retraining import retrain

        return retrain(self, add=add, drop=drop, trim=trim, restore=restore, progress=progress)

    def without_last_edit(self, *, progress: bool = True) -> Self:
        """Undo the latest edit, or raise `SkillError`. One that trained is undone by training."""
        edits = self.model.edits
        index = max((k for k, edit in enumerate(edits) if not edit.lapsed), default=None)
        if index is None:
            raise SkillError("there is no edit to undo")
        if edits[index].final:
            raise SkillError(
                f"`{edits[index]}` was made by release 0.2.0, which kept nothing to undo it "
                "with; use --add or --drop with the recording's file"
            )
        if (model := undone(self.model, index)) is not None:
            return type(self)(model)
        from riem_lfd_ros.learning.retraining import retrain_without

        return retrain_without(self, index, progress)
