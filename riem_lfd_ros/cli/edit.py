"""`riem-lfd edit`."""

from __future__ import annotations

import shlex
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from riem_lfd_ros.cli.app import app, in_home
from riem_lfd_ros.cli.recordings import Reading, with_reading_options
from riem_lfd_ros.cli.skills import save_with_report
from riem_lfd_ros.errors import RiemLfdError, SkillError
from riem_lfd_ros.skill.edits import RECORDING_ACTIONS, Edit

if TYPE_CHECKING:
    from riem_lfd_ros.learning.skill import Skill

OPTIONS = {
    "add": ("FILE", "Train again with more recordings: a file, a bag or a folder."),
    "drop": ("RECORDING", "Train again without a recording, which goes by its file's name."),
    "restore": ("RECORDING", "Train again with the whole of a dropped or trimmed recording."),
    "trim": (
        "RECORDING FROM TO",
        "Train again with only this part of a recording: seconds from its file's first sample, or "
        "sample numbers where it has no times.",
    ),
    "move": ("KEY DX DY DZ", "Move a key pose and its approach, in metres in the base frame."),
    "hold": ("KEY SECONDS", "Set how long the skill stands still at a key pose."),
    "rename": ("KEY NAME", "Rename a key pose."),
    "remove": ("KEY", "Pass a key pose's place with no stop, hold or gripper action."),
    "speed": ("KEY KEY FACTOR", "Multiply the speed between two key poses, within the limits."),
    "widen": ("KEY KEY METRES", "Set the least half-width between two key poses; 0 takes it back."),
    "undo": ("", "Take back the latest edit; repeat it for earlier ones."),
}
NUMBERS = ("FROM", "TO", "DX", "DY", "DZ", "SECONDS", "FACTOR", "METRES")


class _Command(TyperCommand):
    """Typer repeats no option of several values, and forgets the order. So each edit is packed."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        packed, words, skill_is_first = [], list(args), args and not args[0].startswith("-")
        while words:
            option, equals, value = (word := words.pop(0)).partition("=")
            if not (option.startswith("--") and option[2:] in OPTIONS):
                packed.append(word)
                continue
            words[:0] = [value] * bool(equals)
            free = next((k for k, word in enumerate(words) if word.startswith("--")), len(words))
            count = min(free, len(OPTIONS[option[2:]][0].split()))
            if option == "--add" and skill_is_first:
                count = free  # as a shell's pattern gives them
            packed.append(f"--edit={shlex.join([option[2:], *words[:count]])}")
            del words[:count]
        return super().parse_args(ctx, packed)


def _option(name: str) -> Any:
    return typer.Option(f"--{name}", metavar=OPTIONS[name][0], help=OPTIONS[name][1])


@app.command(cls=_Command)
@with_reading_options
def edit(
    folder: Annotated[Path, typer.Argument(metavar="SKILL", help="A skill folder.")],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="OTHER", callback=in_home, help="Write there, and leave SKILL as it is."
        ),
    ] = None,
    edits: Annotated[list[str] | None, typer.Option("--edit", hidden=True)] = None,
    _add: Annotated[str | None, _option("add")] = None,
    _drop: Annotated[str | None, _option("drop")] = None,
    _trim: Annotated[str | None, _option("trim")] = None,
    _restore: Annotated[str | None, _option("restore")] = None,
    _move: Annotated[str | None, _option("move")] = None,
    _hold: Annotated[str | None, _option("hold")] = None,
    _rename: Annotated[str | None, _option("rename")] = None,
    _remove: Annotated[str | None, _option("remove")] = None,
    _speed: Annotated[str | None, _option("speed")] = None,
    _widen: Annotated[str | None, _option("widen")] = None,
    _undo: Annotated[bool, _option("undo")] = False,
    *,
    reading: Reading,
) -> None:
    """Refine a skill. Edits may be repeated, and are made in order; if one fails, none is saved."""
    steps = [_typed(*shlex.split(text)) for text in edits or []]
    if not steps:
        raise RiemLfdError(f"name an edit: {', '.join(f'--{name}' for name in OPTIONS)}")
    if reading and not any(step[0] == "add" for step in steps):
        raise RiemLfdError(f"--{next(iter(reading)).replace('_', '-')} goes with --add")

    from riem_lfd_ros.files import expand_home
    from riem_lfd_ros.learning.skill import Skill
    from riem_lfd_ros.skill.storage import check_destination, revision
    from riem_lfd_ros.skill.summary import edit_lines, quality_lines

    out = out or expand_home(folder)
    replaced, skill = revision(out), Skill.load(folder)
    check_destination(out, skill.model.whole_recordings)
    before = _duration(skill)
    for retrains, group in groupby(steps, lambda step: step[0] in RECORDING_ACTIONS):
        if retrains:
            skill = _with_recordings(skill, list(group), reading)
            continue
        for action, *arguments in group:
            try:
                skill = (
                    _undo_one(skill) if action == "undo" else skill.with_edit(action, *arguments)
                )
            except SkillError as error:
                raise SkillError(f"{Edit(action, tuple(arguments))}: {error}") from error
    print("\n".join([*edit_lines(skill.model), *quality_lines(skill.model.quality, str(out))]))
    print(f"The whole skill: {_duration(skill)}; before, {before}")
    save_with_report(skill, out, replaced)


def _undo_one(skill: Skill) -> Skill:
    before = skill.without_last_edit()
    print(f"Undid {next(edit for edit in reversed(skill.model.edits) if not edit.lapsed)}")
    return before


def _typed(action: str, *words: str) -> tuple[Any, ...]:
    """Return an edit's action, then its names and numbers."""
    roles = OPTIONS[action][0].split()
    if action == "add" and words:
        return action, *words
    try:
        values = zip(roles, words, strict=True)
        return action, *(float(word) if role in NUMBERS else word for role, word in values)
    except ValueError:
        raise RiemLfdError(
            f"--{action} takes {' '.join(roles)}, got {' '.join(words)!r:.80}"
        ) from None


def _with_recordings(skill: Skill, steps: list[tuple[Any, ...]], reading: Reading) -> Skill:
    from riem_lfd_ros.importers.loading import load_demonstrations

    files, drops, trims, restores = (
        [step[1:] for step in steps if step[0] == action] for action in RECORDING_ACTIONS
    )
    if len({Path(name).name for name, *_ in trims}) < len(trims):
        raise RiemLfdError("--trim names one recording twice; give the one part of it to keep")
    paths = [path for group in files for path in group]
    return skill.with_recordings(
        add=load_demonstrations(paths, **reading) if paths else (),
        drop=[name for (name,) in drops],
        restore=[name for (name,) in restores],
        trim={name: (first, last) for name, first, last in trims},
    )


def _duration(skill: Skill) -> str:
    from riem_lfd_ros.errors import PlanError

    try:
        return f"{skill.plan_as_shown().duration:.2f} s"
    except PlanError:
        return "refused"
