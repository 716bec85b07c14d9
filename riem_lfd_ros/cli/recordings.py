"""The reading options that commands share, and `convert`."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from riem_lfd_ros.cli.app import app, in_home
from riem_lfd_ros.demonstrations.options import ReadOptions
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.files import expand_home

if TYPE_CHECKING:
    from riem_lfd_ros.demonstrations.demonstration import Demonstration

# Each goes to the keyword of `load_demonstrations` with the same name, and defaults to "".
Topic = Annotated[
    str, typer.Option("--topic", metavar="NAME", help="Topic to read, where there are several.")
]
BaseFrame = Annotated[
    str,
    typer.Option(
        "--base-frame",
        metavar="FRAME",
        help="Frame that the poses are in: picks it from TF, or names it where a file does not.",
    ),
]
ToolFrame = Annotated[
    str, typer.Option("--tool-frame", metavar="FRAME", help="Frame of the tool, likewise.")
]
Unit = Annotated[
    str, typer.Option("--unit", metavar="m|cm|mm", help="Unit of positions.  [default: m]")
]
TimeUnit = Annotated[
    str,
    typer.Option(
        "--time-unit",
        metavar="s|ms|us|ns",
        help="Unit of stamps that are not epoch stamps.  [default: s]",
    ),
]
QuaternionOrder = Annotated[
    str,
    typer.Option(
        "--quaternion-order",
        metavar="xyzw|wxyz",
        help="Order of the quaternion in a table with no header.  [default: xyzw]",
    ),
]


Reading = dict[str, Any]  # keywords for `load_demonstrations`


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command every reading option; it gets those stated as its parameter `reading`."""
    options = {}
    for option in fields(ReadOptions):
        flag = typer.Option(f"--{option.name.replace('_', '-')}", **option.metadata)
        options[option.name] = inspect.Parameter(
            option.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[str | None, flag],
        )

    @functools.wraps(command)
    def run(**given: Any) -> None:
        reading = {name: value for name in options if (value := given.pop(name))}
        command(**given, reading=reading)

    own = inspect.signature(command, eval_str=True).parameters
    parameters = {name: own[name] for name in own if name != "reading"} | options
    vars(run)["__signature__"] = inspect.Signature(list(parameters.values()))
    run.__annotations__ = {name: parameter.annotation for name, parameter in parameters.items()}
    return run


@app.command()
@with_reading_options
def convert(
    recording: Annotated[Path, typer.Argument(metavar="INPUT", help="A table or a bag.")],
    out: Annotated[
        Path, typer.Option(metavar="FILE.csv", callback=in_home, help="The CSV file to write.")
    ],
    reading: Reading,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a recording as t,x,y,z,qx,qy,qz,qw, in seconds and metres."""
    from riem_lfd_ros.demonstrations.loading import (
        TABLE_SUFFIXES,
        find_recordings,
        load_demonstrations,
    )
    from riem_lfd_ros.demonstrations.writing import write_csv

    sources = find_recordings([expand_home(recording)])
    if len(sources) > 1:
        raise DemonstrationError(f"{recording} holds {len(sources)} recordings; name one of them")
    source, target = sources[0].resolve(), out.resolve()
    is_part_of_bag = target.parent == source and target.suffix.lower() not in TABLE_SUFFIXES
    if out.is_dir() or target == source or is_part_of_bag:
        raise DemonstrationError(f"--out {out} is a folder or the input itself; name a new file")
    if out.exists() and out.is_file() and out.stat().st_size and not force:
        raise DemonstrationError(f"{out} exists; pass --force to replace it")
    if out.exists() and not out.is_file():
        raise DemonstrationError(f"--out {out} is not a regular file")
    (demo,) = load_demonstrations(sources, **reading)
    write_csv(demo, out)
    timing = "no times" if demo.times is None else f"{demo.times[-1]:.2f} s"
    print(f"Wrote {out}: {len(demo.poses)} poses, {timing}, {frames_in_words(demo)}")


def frames_in_words(demo: Demonstration) -> str:
    """Return the frames that a recording names."""
    if not (demo.base_frame or demo.tool_frame):
        return "no frames named"
    return f"{demo.tool_frame or 'an unnamed tool'} in {demo.base_frame or 'an unnamed frame'}"
