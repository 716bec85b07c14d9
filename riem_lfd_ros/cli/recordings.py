"""The reading options that commands share, and `convert`."""

from __future__ import annotations

import functools
import inspect
import itertools
import re
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from riem_lfd_ros.cli.app import app, in_home
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.files import expand_home
from riem_lfd_ros.importers.options import ReadOptions

if TYPE_CHECKING:
    from riem_lfd_ros.demonstrations.demonstration import Demonstration

Reading = dict[str, Any]  # keywords for `load_demonstrations`
UNSTATED: Any = (None, (), [])  # which of them depends on the release of Typer


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command every reading option; it gets those stated as its parameter `reading`."""
    options = {}
    for option in fields(ReadOptions):
        metavar, summary, typed = (option.metadata[key] for key in ("metavar", "help", "typed"))
        flag = typer.Option(f"--{option.name.replace('_', '-')}", metavar=metavar, help=summary)
        options[option.name] = inspect.Parameter(
            option.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[typed | None, flag],
        )

    @functools.wraps(command)
    def run(**given: Any) -> None:
        reading = {name: value for name in options if (value := given.pop(name)) not in UNSTATED}
        command(**given, reading=reading)

    own = inspect.signature(command, eval_str=True).parameters
    parameters = {name: own[name] for name in own if name != "reading"} | options
    vars(run)["__signature__"] = inspect.Signature(list(parameters.values()))
    run.__annotations__ = {name: parameter.annotation for name, parameter in parameters.items()}
    return run


@app.command()
@with_reading_options
def convert(
    recording: Annotated[Path, typer.Argument(metavar="INPUT", help="A file, a bag or a folder.")],
    out: Annotated[
        Path,
        typer.Option(
            metavar="FILE.csv|FOLDER",
            callback=in_home,
            help="The CSV file to write or, for several recordings or episodes, their folder.",
        ),
    ],
    reading: Reading,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
) -> None:
    """Write recordings as t,x,y,z,qx,qy,qz,qw, in seconds and metres."""
    from riem_lfd_ros.demonstrations.writing import write_csv
    from riem_lfd_ros.importers.loading import load_demonstrations

    source = expand_home(recording)
    demos = load_demonstrations(source, **reading)
    has_episodes = not Path(demos[0].name).exists()
    if len(demos) > 1 or (has_episodes and (out.is_dir() or not out.suffix)):
        if out.exists() and not out.is_dir():
            raise DemonstrationError(
                f"{recording} holds {len(demos)} recordings, so --out must name a folder"
            )
        if out.resolve() == source.resolve():
            raise DemonstrationError(f"--out {out} is the input itself; name another folder")
        targets = [out / name for name in _file_names(demos)]
    else:
        targets = [out]
    for target in targets:
        _check_target(target, source, demos, force)
    for demo, target in zip(demos, targets, strict=True):
        write_csv(demo, target)
        timing = "no times" if demo.times is None else f"{demo.times[-1]:.2f} s"
        extras = ["a gripper"] * (demo.gripper is not None) + [f"object {o}" for o in demo.objects]
        if demo.wrenches is not None:
            extras.append("a wrench")
        facts = [f"{len(demo.poses)} poses", timing, frames_in_words(demo), *extras]
        print(f"Wrote {target}: {', '.join(facts)}")


def _file_names(demos: list[Demonstration]) -> list[str]:
    """Name a CSV file after each recording and its episode, no two alike."""
    names: dict[str, str] = {}
    for demo in demos:
        file, episode = Path(demo.name), ""
        if not file.exists():
            path, _, episode = demo.name.rpartition("#")
            file = Path(path)
        stem = "_".join(filter(None, [file.stem, re.sub(r"[^\w.-]", "_", episode)]))
        free = (f"{stem}{f'_{k}' * (k > 1)}.csv" for k in itertools.count(1))
        name = next(name for name in free if name.lower() not in names)
        names[name.lower()] = name
    return list(names.values())


def _check_target(out: Path, source: Path, demos: list[Demonstration], force: bool) -> None:
    target = out.resolve()
    inputs = {source.resolve(), *(Path(demo.name).resolve() for demo in demos)}
    # A bag's folder may take a table, but none of the files of the input is replaced.
    is_input = target.parent in inputs and target.exists() and target.suffix.lower() != ".csv"
    if out.is_dir() or target in inputs or is_input:
        raise DemonstrationError(f"--out {out} is a folder or the input itself; name a new file")
    if out.exists() and not out.is_file():
        raise DemonstrationError(f"--out {out} is not a regular file")
    if out.exists() and out.stat().st_size and not force:
        raise DemonstrationError(f"{out} exists; pass --force to replace it")


def frames_in_words(demo: Demonstration) -> str:
    """Return the frames that a recording names."""
    if not (demo.base_frame or demo.tool_frame):
        return "no frames named"
    return f"{demo.tool_frame or 'an unnamed tool'} in {demo.base_frame or 'an unnamed frame'}"
