"""`riem-lfd inspect`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from riem_lfd_ros.cli.app import app, in_home
from riem_lfd_ros.cli.recordings import Reading, frames_in_words, with_reading_options
from riem_lfd_ros.errors import RiemLfdError

if TYPE_CHECKING:
    from riem_lfd_ros.demonstrations.demonstration import Demonstration


@app.command()
@with_reading_options
def inspect(
    paths: Annotated[
        list[Path], typer.Argument(metavar="DEMOS...|SKILL", help="Recordings, or one skill.")
    ],
    plot: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.png", callback=in_home, help="Draw the recordings, or the skill."
        ),
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", callback=in_home, help="Write a skill's report."),
    ] = None,
    *,
    reading: Reading,
) -> None:
    """Describe recordings and their flaws, or a skill with its key poses, and give a verdict."""
    from riem_lfd_ros.importers.loading import load_demonstrations
    from riem_lfd_ros.skill.storage import is_skill_folder

    if len(paths) == 1 and is_skill_folder(paths[0]):
        _inspect_skill(paths[0], plot, report)
        return
    if report:
        raise RiemLfdError("--report needs one skill folder; for recordings, use --plot")
    inspect_demonstrations(load_demonstrations(paths, **reading), plot)


def _inspect_skill(folder: Path, plot: Path | None, report: Path | None) -> None:
    from riem_lfd_ros.learning.skill import Skill
    from riem_lfd_ros.skill.summary import quality_lines, task_lines

    skill = Skill.load(folder)
    print("\n".join([*task_lines(skill.model), *quality_lines(skill.model.quality, str(folder))]))
    if plot:
        from riem_lfd_ros.report.plan_plot import save_plan_plot

        save_plan_plot(skill, skill.plan_as_shown(), plot)
        print(f"Wrote {plot}")
    if report:
        from riem_lfd_ros.report.page import save_report

        save_report(skill, report, str(folder))
        print(f"Wrote {report}")


def inspect_demonstrations(demos: Sequence[Demonstration], plot: Path | None) -> None:
    """Print each recording's figures and flaws, then the verdict on them, and save a plot."""
    from riem_lfd_ros.demonstrations.demonstration import common_frames
    from riem_lfd_ros.demonstrations.findings import Level, verdict_lines
    from riem_lfd_ros.demonstrations.summary import describe
    from riem_lfd_ros.settings import Settings
    from riem_lfd_ros.skill.stage_summary import object_lines, stage_lines
    from riem_lfd_ros.task.checks.recordings import check_before_training
    from riem_lfd_ros.task.selection import named_copies

    for demo in demos:
        print(f"{demo.name} ({frames_in_words(demo)})")
        for line in describe(demo):
            print(f"  {line}")
    common_frames(demos)
    demos = named_copies(demos)
    findings, scene = check_before_training(demos, Settings())
    if scene.cuts:
        print("\n".join([*object_lines(scene.objects), *stage_lines(scene.stages)]))
    print("\n".join(verdict_lines(findings, None)))
    if plot is not None:
        from riem_lfd_ros.report.demonstration_plot import plot_demonstrations

        names = {name for f in findings if f.level is Level.FAULT for name in f.recordings}
        faulty = [k for k, demo in enumerate(demos) if Path(demo.name).name in names]
        plot_demonstrations(demos, plot, faulty)
        print(f"Wrote {plot}")
