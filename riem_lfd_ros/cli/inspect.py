"""`riem-lfd inspect`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from riem_lfd_ros.cli import recordings as reading
from riem_lfd_ros.cli.app import app, in_home
from riem_lfd_ros.cli.recordings import frames_in_words
from riem_lfd_ros.errors import RiemLfdError

if TYPE_CHECKING:
    from riem_lfd_ros.demonstrations.demonstration import Demonstration


@app.command()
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
    topic: reading.Topic = "",
    base_frame: reading.BaseFrame = "",
    tool_frame: reading.ToolFrame = "",
    unit: reading.Unit = "",
    time_unit: reading.TimeUnit = "",
    quaternion_order: reading.QuaternionOrder = "",
) -> None:
    """Describe recordings and their flaws, or a skill with its key poses and quality."""
    from riem_lfd_ros.demonstrations.loading import load_demonstrations
    from riem_lfd_ros.skill.storage import is_skill_folder

    if len(paths) == 1 and is_skill_folder(paths[0]):
        _inspect_skill(paths[0], plot, report)
        return
    if report:
        raise RiemLfdError("--report needs one skill folder; for recordings, use --plot")
    demonstrations = load_demonstrations(
        paths,
        topic=topic,
        base_frame=base_frame,
        tool_frame=tool_frame,
        unit=unit,
        time_unit=time_unit,
        quaternion_order=quaternion_order,
    )
    inspect_demonstrations(demonstrations, plot)


def _inspect_skill(folder: Path, plot: Path | None, report: Path | None) -> None:
    from riem_lfd_ros.planning.skill import Skill
    from riem_lfd_ros.skill.summary import quality_lines, task_lines

    skill = Skill.load(folder)
    print("\n".join([*task_lines(skill.model), *quality_lines(skill.model.quality)]))
    if plot:
        from riem_lfd_ros.report.plan_plot import save_plan_plot

        save_plan_plot(skill, skill.plan(), plot)
        print(f"Wrote {plot}")
    if report:
        from riem_lfd_ros.report.page import save_report

        save_report(skill, report, folder.resolve().name)
        print(f"Wrote {report}")


def inspect_demonstrations(demos: Sequence[Demonstration], plot: Path | None) -> None:
    """Print each recording's figures and flaws, name any that disagrees, and save a plot."""
    from riem_lfd_ros.demonstrations.loading import common_frames
    from riem_lfd_ros.demonstrations.summary import describe, find_disagreements

    for demo in demos:
        print(f"{demo.name} ({frames_in_words(demo)})")
        for line in describe(demo):
            print(f"  {line}")
    disagreeing = find_disagreements(demos)
    for number, metres in disagreeing.items():
        print(
            f"{demos[number].name} disagrees with the rest: on average it is {1000 * metres:.0f} "
            "mm from the most similar recording. Record it again, or add another like it."
        )
    if len(demos) >= 3 and not disagreeing:
        print("No recording disagrees with the rest.")
    if plot is not None:
        from riem_lfd_ros.report.demonstration_plot import plot_demonstrations

        plot_demonstrations(demos, plot, disagreeing)
        print(f"Wrote {plot}")
    common_frames(demos)
