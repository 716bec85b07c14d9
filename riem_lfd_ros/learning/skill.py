"""The skill that users hold: one that plans, and can also be trained again."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Self

from riem_lfd_ros.demonstrations.demonstration import Demonstration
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
        progress: bool = True,
    ) -> Self:
        """Train again on changed recordings, from the old weights, and repeat the other edits.

        An edit whose key pose has gone becomes a note in the verdict.

        Args:
            add: More recordings, as `load_demonstrations` returns them.
            drop: Names of recordings to leave out.
            trim: The part to keep of some recordings, by name: from and to, in seconds from the
                first sample, or in sample numbers from 1 where a recording has no times.
            progress: Whether bars go to standard error.

        Raises:
            DemonstrationError: The recordings that result cannot be learnt from.
        """
        # This loads torch, which a robot's computer may not have.
        from riem_lfd_ros.learning.retraining import retrain

        return retrain(self, add=add, drop=drop, trim=trim, progress=progress)
