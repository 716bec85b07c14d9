"""Measure on the objects whether a task's stages have achieved what the recordings showed."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import Array, angle_between
from riem_lfd_ros.geometry.transforms import IDENTITY, compose, invert
from riem_lfd_ros.planning.scene.placing import Placement
from riem_lfd_ros.skill.frames import ANY_TURN, UP, Symmetry
from riem_lfd_ros.skill.stages import Outcome, Stage

ROUND = Symmetry(UP, ANY_TURN)


class Check(NamedTuple):
    """One outcome of the stage with the index `stage`, as measured.

    `metres` is None where it could not be seen. `radians` is 0 unless the stage turns the object.
    """

    stage: int
    outcome: Outcome
    metres: float | None
    radians: float = 0.0

    @property
    def fails(self) -> bool:
        """Whether the object is seen to be out of place."""
        too_far = self.metres is not None and self.metres > self.outcome.tolerance
        return too_far or self.radians > self.outcome.angle_tolerance

    @property
    def holds(self) -> bool:
        """Whether the object is seen to be in place."""
        return self.metres is not None and not self.fails


class Judgement(NamedTuple):
    """Every outcome of a task, in order, as measured at one time."""

    checks: tuple[Check, ...] = ()

    @property
    def final(self) -> list[Check]:
        """The last check of each object: what must hold when the task is done."""
        return list({check.outcome.object: check for check in self.checks}.values())

    @property
    def errors(self) -> dict[str, float]:
        """The metres by which each object that could be seen misses its place."""
        return {c.outcome.object: c.metres for c in self.final if c.metres is not None}

    @property
    def verified(self) -> bool:
        """Whether there is an outcome, and all of it could be seen."""
        return bool(self.checks) and all(check.metres is not None for check in self.final)

    @property
    def summary(self) -> str:
        """What a success rests on, in words."""
        return "the objects are in place" if self.verified else "the outcome was not seen"

    @property
    def failure(self) -> PlanError | None:
        """Why the task is not done, if an object is seen to be out of place."""
        check = next((check for check in self.final if check.fails), None)
        if check is None or check.metres is None:
            return None
        name, limit = check.outcome.object, check.outcome.tolerance
        told = f"{check.metres * 1e3:.0f} mm from its place, and {limit * 1e3:.0f} mm would pass"
        if check.metres <= limit:
            told = f"{np.degrees(check.radians):.0f}° from the turn that was shown"
        message = f"the object {name!r} is {told}"
        return PlanError(Code.MISPLACED, message, object=name, distance=check.metres, limit=limit)


def judge(
    stages: Sequence[Stage],
    seen: Mapping[str, Array],
    planned: Mapping[int, Placement],
) -> Judgement:
    """Compare the objects with every outcome of a task.

    Args:
        stages: The skill's, in its reference scene.
        seen: The (7,) pose of each object that is seen now.
        planned: By a stage's index, the placement that it was last planned with.
    """
    checks = []
    for k, stage in enumerate(stages):
        for outcome in stage.expects:
            pose, outers = seen.get(outcome.object), _outers(stages, k, seen, planned.get(k))
            if pose is None or outers is None:
                checks.append(Check(k, outcome, None))
                continue
            metres, radians = outcome.miss(compose(invert(outers), pose)[:, :3]).min(), 0.0
            if np.isfinite(outcome.angle_tolerance):
                if k not in planned:
                    checks.append(Check(k, outcome, None))
                    continue
                expected = planned[k].world_after(k).objects.get(outcome.object, pose)
                radians = float(angle_between(pose[3:], expected[3:]))
            checks.append(Check(k, outcome, float(metres), radians))
    return Judgement(tuple(checks))


def has_own_place(stages: Sequence[Stage], k: int) -> bool:
    """Return whether stage `k` is relative to the base, or to an object that stays afterwards."""
    frame = stages[k].frame
    moved = {outcome.object for stage in stages[k:] for outcome in stage.expects}
    return frame is not None and not frame.follows and frame.object not in moved


def _outers(
    stages: Sequence[Stage], k: int, seen: Mapping[str, Array], planned: Placement | None
) -> Array | None:
    """Return (V, 7) every way to carry a stage's outcome into this scene; None if none is known.

    A target counts where it is now, since it may have moved after the part was put on it.
    """
    frame = stages[k].frame
    if frame is not None and has_own_place(stages, k):
        if not frame.object:
            return IDENTITY[None]
        if (pose := seen.get(frame.object)) is not None:
            if frame.line:
                pose = np.r_[pose[:3], IDENTITY[3:]]
            symmetry = ROUND if frame.line else frame.object_symmetry
            return compose(compose(pose, symmetry.rotations), invert(frame.object_pose))
    return None if planned is None else planned.outers[k][None]
