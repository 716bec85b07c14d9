"""`riem-lfd replay`: show the log of a run."""

from pathlib import Path
from typing import Annotated

import typer

from riem_lfd_ros.cli.app import app
from riem_lfd_ros.errors import RiemLfdError
from riem_lfd_ros.files import expand_home


@app.command()
def replay(
    log: Annotated[
        Path | None,
        typer.Argument(help="A log, or a folder for its latest; by default the planner's folder."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="By default the log's name, here.")
    ] = None,
) -> None:
    """Write a page that shows a run that the planner has logged. Nothing moves."""
    from riem_lfd_ros.execution.run_log import LOG_NAMES, default_folder
    from riem_lfd_ros.report.replay import save_replay

    path = default_folder() if log is None else expand_home(log)
    if log is None or path.is_dir():
        if not (logs := sorted(path.glob(LOG_NAMES))):
            raise RiemLfdError(f"{path} holds no log of a run; see the planner's log_folder")
        path = logs[-1]
    page = expand_home(out or Path(f"{path.stem}.html"))
    typer.echo(f"{save_replay(path, page)}\nOpen {page} in a browser.")
