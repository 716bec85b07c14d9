"""Train a skill again from the recordings that it keeps, and repeat its edits."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any, TypeVar

import numpy as np

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.findings import Finding, Level
from riem_lfd_ros.errors import PlanError, SkillError
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.transforms import compose, invert, rotate
from riem_lfd_ros.learning.skill import Skill
from riem_lfd_ros.learning.training import learn
from riem_lfd_ros.planning.editable import Editable
from riem_lfd_ros.planning.editing import place_of, with_widenings
from riem_lfd_ros.planning.requests import key_index
from riem_lfd_ros.settings import Settings
from riem_lfd_ros.skill.edits import Edit, KeyPlace
from riem_lfd_ros.skill.model import Model
from riem_lfd_ros.task.key_poses import SAME_KEY_POSE
from riem_lfd_ros.text import listed

log = logging.getLogger(__name__)

AnySkill = TypeVar("AnySkill", bound=Editable)

SAME_POINT = (
    0.005  # metres; of key poses that lie this near together, the order tells which is meant
)


def retrain(
    skill: AnySkill,
    seed: int | None = None,
    settings: Settings | None = None,
    progress: bool = True,
    *,
    add: Sequence[Demonstration] = (),
    drop: Iterable[str] = (),
    trim: Mapping[str, tuple[float, float]] | None = None,
) -> AnySkill:
    """Learn a skill again from its own recordings, and repeat its edits.

    An edit whose key pose has gone becomes a logged warning, and a note in the verdict.

    Args:
        skill: It stays as it is.
        seed: The skill's own if None.
        settings: The skill's own if None.
        progress: Whether bars go to standard error.
        add: As for `Skill.with_recordings`. Changed recordings start from the old weights.
        drop: Likewise.
        trim: Likewise.

    Raises:
        SkillError: The skill keeps no recordings, or a name or a time is wrong.
        DemonstrationError: The recordings cannot be learnt from.
    """
    old = skill.model
    recordings, changes = _changed(old, add, drop, trim or {})
    # The setting names key poses, which are about to be found anew.
    widenings = [
        Edit("widen", entry, tuple(place_of(old, key_index(old, name)) for name in entry[:2]))
        for entry in old.settings.planning.widen
    ]
    settings = settings or with_widenings(old, []).settings
    seed = old.seed if seed is None else seed
    model = learn(recordings, seed, settings, progress, old if changes or add else None)
    names = list(model.named_recordings)[len(recordings) - len(add) :]
    changes += [Edit("add", (name,)) for name in names]

    new, notes = Skill(model), []
    for edit in (*old.edits, *changes, *widenings):
        try:
            new = _repeated(new, edit, old)
        except SkillError as error:
            message = f"The edit `{edit}` no longer applies: {error}."
            log.warning(message)
            notes.append(Finding("Edit", Level.NOTE, message).to_mapping())
    quality = new.model.quality | {"findings": new.model.quality["findings"] + notes}
    return type(skill)(replace(new.model, quality=quality))


def _changed(
    model: Model, add: Sequence[Demonstration], drop: Iterable[str], trim: Mapping[str, Any]
) -> tuple[list[Demonstration], list[Edit]]:
    """Return the recordings to train on, the added ones last, and each drop and trim as an edit."""
    if not (kept := model.named_recordings):
        raise SkillError(
            "this skill keeps no recordings, as it was trained in format 1; run `riem-lfd train` "
            "on the files instead. Edits of its key poses and stretches work as it is"
        )
    if not (isinstance(add, Sequence) and all(isinstance(demo, Demonstration) for demo in add)):
        raise SkillError(f"add takes what load_demonstrations returns, got {add!r:.60}")
    if not (isinstance(trim, Mapping) and isinstance(drop, Iterable)):
        raise SkillError("drop takes a list of names, and trim a dict from names to (from, to)")
    edits = []
    for given, span in trim.items():
        name = _known(given, kept)
        kept[name] = _trimmed(kept[name], name, span)
        edits.append(Edit("trim", (name, *map(float, span))))
    for name in dict.fromkeys(_known(n, kept) for n in ([drop] if isinstance(drop, str) else drop)):
        edits.append(Edit("drop", (name,)))
    dropped = {edit.arguments[0] for edit in edits if edit.action == "drop"}
    kept = {name: demo for name, demo in kept.items() if name not in dropped}
    for demo in add:
        for name, other in kept.items():
            if np.array_equal(demo.poses, other.poses):
                raise SkillError(f"the skill already has {demo.name}, as {name}")
    if not (kept or add):
        raise SkillError("that would drop every recording")
    return [*kept.values(), *add], edits


def _known(given: object, kept: Mapping[str, Demonstration]) -> str:
    """Return a recording's name. A path to its file serves too."""
    name = PurePath(str(given)).name
    if name not in kept:
        raise SkillError(f"no recording is named {name!r:.60}; choose from: {listed(kept)}")
    return name


def _trimmed(demo: Demonstration, name: str, span: Any) -> Demonstration:
    times = None if demo.times is None else demo.times - demo.times[0]
    clock, unit = (np.arange(1, len(demo.poses) + 1), "samples") if times is None else (times, "s")
    try:
        first, last = map(float, span)
    except (TypeError, ValueError):
        raise SkillError(f"a trim of {name} is (from, to), got {span!r:.60}") from None
    rows = np.flatnonzero((clock >= first - 1e-9) & (clock <= last + 1e-9))
    if not (2 <= len(rows) < len(clock) and np.isfinite([first, last]).all()):
        left = "all" if len(rows) == len(clock) else "nothing"
        raise SkillError(
            f"{first:g} to {last:g} keeps {left} of {name}, which runs from {clock[0]:g} to "
            f"{clock[-1]:g} {unit}; give the part to keep"
        )
    objects = {}
    for object_name, poses in demo.objects.items():
        # An object that was seen only before the cut still lies there.
        objects[object_name], seen = poses[rows], np.isfinite(poses[: rows[0] + 1, 0])
        if seen.any():
            objects[object_name][0] = poses[np.flatnonzero(seen)[-1]]
    return replace(
        demo,
        poses=demo.poses[rows],
        times=None if times is None else times[rows] - times[rows[0]],
        gripper=None if demo.gripper is None else demo.gripper[rows],
        objects=objects,
        times_are_seconds=True,
    )


def _repeated(skill: Skill, edit: Edit, old: Model) -> Skill:
    """Return the skill with an edit that was made on the model `old`."""
    if not edit.places:
        return Skill(replace(skill.model, edits=(*skill.model.edits, edit)))
    poses, own = _in_scene_of(skill, old), skill.key_poses
    keys = [
        _found(skill.model, poses, place, name)
        for place, name in zip(edit.places, edit.arguments, strict=False)
    ]
    values = edit.arguments[len(keys) :]
    if edit.action == "move":
        turn = compose(own[keys[0]].pose, invert(poses[keys[0]]))[3:]
        values = tuple(rotate(turn, np.array(values)).round(9).tolist())
    return skill.with_edit(edit.action, *(own[k].name for k in keys), *values)


def _in_scene_of(skill: Skill, old: Model) -> Array:
    """Return the (K, 7) key poses in another model's reference scene."""
    if skill.objects and old.task.objects:
        objects = {name: old.objects[name] for name in skill.objects if name in old.objects}
        try:
            skill = skill.placed(objects, {"start": old.task.stages[0].pose})
        except PlanError as refusal:
            raise SkillError(f"the skill's objects have changed ({refusal})") from refusal
    return np.array([key.pose for key in skill.key_poses]).reshape(-1, 7)


def _found(model: Model, poses: Array, place: KeyPlace, name: str) -> int:
    """Return the key pose that stands for an earlier one."""
    places = [place_of(model, k) for k in range(len(poses))]
    alike = [k for k, other in enumerate(places) if other.kind == place.kind]
    apart = np.linalg.norm(poses[:, :3] - place.position, axis=1)
    reach = np.full(len(poses), SAME_KEY_POSE)
    if place.kind == "turn" and alike:  # those of fine work lie close together
        nodes, rows = model.main_route
        reach = SAME_POINT + model.roadmap.half_widths[nodes][rows, 0, -1]
    if near := [k for k in alike if apart[k] <= reach[k]]:
        nearest = [k for k in near if apart[k] <= apart[near].min() + SAME_POINT]
        return min(nearest, key=lambda k: abs(places[k].share - place.share))
    is_the_only = len(alike) == 1 and model.task.stages[alike[0]].name == name
    if is_the_only and place.kind not in ("hold", "turn"):
        return alike[0]
    raise SkillError(f"the key pose {name} has gone")
