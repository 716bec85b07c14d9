"""Train a skill again from the recordings that it keeps, and repeat its edits."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any, TypeVar

import numpy as np

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.findings import Finding, Level
from riem_lfd_ros.errors import SkillError
from riem_lfd_ros.learning.skill import Skill
from riem_lfd_ros.learning.training import learn
from riem_lfd_ros.learning.transfer import transferred
from riem_lfd_ros.planning.editable import Editable
from riem_lfd_ros.planning.editing import described, with_widenings
from riem_lfd_ros.settings import Settings
from riem_lfd_ros.skill.edits import Edit
from riem_lfd_ros.skill.model import Model
from riem_lfd_ros.skill.recordings import by_name, cuts_in_force, selected
from riem_lfd_ros.task.selection import named_copies
from riem_lfd_ros.text import listed

log = logging.getLogger(__name__)

AnySkill = TypeVar("AnySkill", bound=Editable)


def retrain(
    skill: AnySkill,
    seed: int | None = None,
    settings: Settings | None = None,
    progress: bool = True,
    *,
    add: Sequence[Demonstration] = (),
    drop: Iterable[str] = (),
    trim: Mapping[str, tuple[float, float]] | None = None,
    restore: Iterable[str] = (),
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
        restore: Likewise.

    Raises:
        SkillError: The skill keeps no recordings, or a name or a time is wrong.
        DemonstrationError: The recordings cannot be learnt from.
    """
    old = skill.model
    whole, changes = _changes(old, add, drop, trim or {}, restore)
    if (drop or trim or restore) and not (changes or settings) and seed is None:
        return skill  # it is as they ask already
    initial, edits = old if changes else None, (*old.edits, *changes)
    return type(skill)(_trained(old, whole, edits, progress, seed, settings, initial))


def retrain_without(skill: AnySkill, index: int, progress: bool) -> AnySkill:
    """Learn a skill again without its edit of that index, and with those that had lapsed."""
    old, whole = skill.model, _whole(skill.model)
    edits = [replace(edit, lapsed=False) for edit in old.edits]
    if (last := edits.pop(index)).action == "add":
        del whole[last.arguments[0]]
    return type(skill)(_trained(old, list(whole.values()), edits, progress))


def _trained(
    old: Model,
    whole: Sequence[Demonstration],
    edits: Sequence[Edit],
    progress: bool,
    seed: int | None = None,
    settings: Settings | None = None,
    initial: Model | None = None,
) -> Model:
    """Return what is learnt from the parts of recordings that edits leave, with those edits."""
    if not (recordings := selected(whole, edits)):
        raise SkillError("that would drop every recording")
    # The setting names key poses, which are about to be found anew.
    widenings = [described(old, "widen", *entry) for entry in old.settings.planning.widen]
    settings = settings or with_widenings(old, []).settings
    model = learn(recordings, old.seed if seed is None else seed, settings, progress, initial)
    model = replace(model, originals=tuple(whole) if cuts_in_force(edits) else ())

    problems, record = [], []
    for edit in (*edits, *widenings):
        if edit.places and not edit.lapsed:
            try:
                model = Skill(model).with_edit(edit.action, *transferred(edit, model)).model
            except SkillError as error:
                if not (edit.action == "widen" and edit.arguments[-1] == 0):
                    problems.append(f"The edit `{edit}` no longer applies: {error}.")
                edit = replace(edit, lapsed=True)
            else:
                edit = replace(model.edits[-1], replaced=edit.replaced)
        record.append(edit)
    model = replace(model, edits=tuple(record[: len(edits)]))
    return _with_notes(model, dict.fromkeys(problems))


def _with_notes(model: Model, messages: Iterable[str]) -> Model:
    notes = []
    for message in messages:
        log.warning(message)
        notes.append(Finding("Edit", Level.NOTE, message).to_mapping())

    def noted(model: Model) -> Model:
        findings = model.quality["findings"] + notes
        return replace(model, quality=model.quality | {"findings": findings})

    if model.unedited is None or not any(edit.places for edit in model.edits):
        return replace(noted(model), unedited=None)
    return replace(noted(model), unedited=noted(model.unedited))


def _whole(model: Model) -> dict[str, Demonstration]:
    if not model.recordings:
        raise SkillError(
            "this skill keeps no recordings, as it was trained in format 1; run `riem-lfd train` "
            "on the files instead. Edits of its key poses and stretches work as it is"
        )
    return by_name(model.whole_recordings)


def _changes(
    model: Model,
    add: Sequence[Demonstration],
    drop: Iterable[str],
    trim: Mapping[str, Any],
    restore: Iterable[str],
) -> tuple[Sequence[Demonstration], list[Edit]]:
    """Return all recordings whole, the added ones last, and an edit for each thing that changes."""
    whole, cuts = _whole(model), cuts_in_force(model.edits)
    if not (isinstance(add, Sequence) and all(isinstance(demo, Demonstration) for demo in add)):
        raise SkillError(f"add takes what load_demonstrations returns, got {add!r:.60}")
    if not isinstance(trim, Mapping):
        raise SkillError("trim takes a dict from names to (from, to)")
    restored, dropped, new = _known(restore, whole), _known(drop, whole), []
    for demo in add:
        same = (name for name, other in whole.items() if np.array_equal(demo.poses, other.poses))
        name = next((name for name in same if name not in dropped), None)
        if name is None:
            new.append(demo)
        elif name in cuts and cuts[name].action == "drop":
            restored.append(name)
        else:
            raise SkillError(f"the skill already has {demo.name}, as {name}")
    edits = [Edit("restore", (name,)) for name in restored if name in cuts]
    for given, span in trim.items():
        (name,) = _known([given], whole)
        try:
            first, last = map(float, span)
        except (TypeError, ValueError):
            raise SkillError(f"a trim of {name} is (from, to), got {span!r:.60}") from None
        edits.append(Edit("trim", (name, first, last)))
    # A skill must have a recording after each edit, so that each can be undone.
    recordings = named_copies([*whole.values(), *new])
    edits += [Edit("add", (name,)) for name in list(by_name(recordings))[len(whole) :]]
    edits += [Edit("drop", (name,)) for name in dropped]
    return recordings, [
        e for e in edits if cuts.get(e.arguments[0]) != e or e.arguments[0] in restored
    ]


def _known(given: Iterable[str], whole: Mapping[str, Demonstration]) -> list[str]:
    """Return the names of recordings, each once. A path to its file serves for one too."""
    if not isinstance(given, Iterable):
        raise SkillError(f"recordings go by a list of their names, got {given!r:.60}")
    names = [PurePath(str(name)).name for name in ([given] if isinstance(given, str) else given)]
    for name in names:
        if name not in whole:
            raise SkillError(f"no recording is named {name!r:.60}; choose from: {listed(whole)}")
    return list(dict.fromkeys(names))
