"""`riem-lfd train` and `plan`."""

from __future__ import annotations

import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from riem_lfd_ros.cli.app import app, in_home
from riem_lfd_ros.cli.places import PLACE_HELP, read_named_poses, read_numbers, read_place
from riem_lfd_ros.cli.reach import BaseLink, ToolLink, load_arm
from riem_lfd_ros.cli.recordings import Reading, with_reading_options
from riem_lfd_ros.errors import Code, PlanError, RiemLfdError, SkillError

if TYPE_CHECKING:
    from riem_lfd_ros.geometry.solids import Obstacle
    from riem_lfd_ros.learning.skill import Skill

OBSTACLE_FORMS = "sphere:x,y,z,radius, box:x,y,z,dx,dy,dz or cylinder:x,y,z,radius,height"


@app.command()
@with_reading_options
def train(
    demos: Annotated[
        list[Path],
        typer.Argument(
            metavar="DEMOS...|SKILL", help="Files, bags or folders, or a skill to train again."
        ),
    ],
    out: Annotated[
        Path, typer.Option(metavar="SKILL", callback=in_home, help="The skill folder to write.")
    ],
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Fixes the result.  [default: 0]")
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="YAML with any part of config/skill.yaml.")
    ] = None,
    *,
    reading: Reading,
) -> None:
    """Learn a skill from demonstrations, and write SKILL.report.html beside it."""
    from riem_lfd_ros.importers.loading import load_demonstrations
    from riem_lfd_ros.settings import Settings
    from riem_lfd_ros.skill.storage import check_destination, is_skill_folder, load_model
    from riem_lfd_ros.skill.summary import quality_lines

    settings = Settings.load(config) if config else None
    check_destination(out)
    old = load_model(demos[0]) if len(demos) == 1 and is_skill_folder(demos[0]) else None
    if old and reading:
        raise RiemLfdError("a skill's own recordings take no reading options")
    recordings = old.whole_recordings if old else load_demonstrations(demos, **reading)
    check_destination(out, recordings)

    from riem_lfd_ros.learning import training
    from riem_lfd_ros.learning.skill import Skill

    if old:
        from riem_lfd_ros.learning.retraining import retrain

        skill = retrain(Skill(old), seed, settings)
    else:
        skill = Skill(training.learn(recordings, seed or 0, settings, progress=True))
        _name_replaced_edits(out)
    print("\n".join(quality_lines(skill.model.quality, str(out))), file=sys.stderr)
    save_with_report(skill, out)


def _name_replaced_edits(folder: Path) -> None:
    """New recordings may need none of the old skill's edits, so the user decides."""
    from riem_lfd_ros.skill.storage import load_model

    with suppress(SkillError):
        edits = [e for e in load_model(folder).listed_edits if e.places or e.action == "widen"]
        if edits:
            command = " ".join(["riem-lfd edit", shlex.quote(str(folder)), *map(str, edits)])
            print(f"This replaces a skill that had edits. To make them again:\n  {command}")


def save_with_report(skill: Skill, out: Path, replaces: str | None = None) -> None:
    """Write a skill folder, as `save_model` does, and the report beside it."""
    from riem_lfd_ros.skill.storage import save_model

    save_model(skill.model, out, replaces)
    print(f"Wrote {out}")
    report = Path(f"{out.resolve()}.report.html")
    try:
        from riem_lfd_ros.report.page import save_report

        save_report(skill, report, str(out))
    except (ModuleNotFoundError, OSError) as error:
        # The skill is saved. A failing status would invite the same edit a second time.
        print(f"warning: {report} is not up to date: {error}", file=sys.stderr)
    else:
        print(f"Wrote {report}")


@app.command()
def plan(
    skill_folder: Annotated[Path, typer.Argument(metavar="SKILL", help="A skill folder.")],
    start: Annotated[
        str | None, typer.Option(metavar="POSE", help=f"{PLACE_HELP}  [default: start]")
    ] = None,
    goal: Annotated[
        str | None, typer.Option(metavar="POSE", help="Likewise.  [default: the rest of the skill]")
    ] = None,
    via: Annotated[
        list[str] | None, typer.Option(metavar="POSE", help="A pose to pass; may be repeated.")
    ] = None,
    after: Annotated[
        str | None, typer.Option(metavar="NAME", help="With no goal: the last key pose done.")
    ] = None,
    obstacle: Annotated[
        list[str] | None, typer.Option(metavar="SHAPE", help=f"{OBSTACLE_FORMS}; may be repeated.")
    ] = None,
    seen: Annotated[
        list[str] | None,
        typer.Option("--object", metavar="NAME POSE", help="Where an object lies; one for each."),
    ] = None,
    at: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY POSE", help="Move a key pose for this plan; may be repeated."),
    ] = None,
    urdf: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Plan for this arm, or say what bars it.")
    ] = None,
    base_frame: BaseLink = "",
    tool_frame: ToolLink = "",
    tolerance: Annotated[
        float, typer.Option(metavar="METRES", help="How far a refused goal may move.")
    ] = 0.0,
    change: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A planning setting; may be repeated."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", callback=in_home, help="Write the waypoints.")
    ] = None,
    rate: Annotated[
        float | None, typer.Option(metavar="HZ", help="With --out, write samples at this rate.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE.png", callback=in_home, help="Draw the plan.")
    ] = None,
) -> None:
    """Plan a checked, timed trajectory. Nothing moves."""
    objects, moved = read_named_poses("--object", seen), read_named_poses("--at", at)
    if after is not None and goal is not None and not (objects or moved):
        raise RiemLfdError("give --goal or --after, not both")
    if rate is not None and out is None:
        raise RiemLfdError("--rate goes with --out")
    if out and plot and out.resolve() == plot.resolve():
        raise RiemLfdError(f"--out and --plot both name {out}")

    from riem_lfd_ros.geometry.poses import format_pose
    from riem_lfd_ros.learning.skill import Skill

    skill = Skill.load(skill_folder).with_settings(**dict(map(_setting, change or [])))
    result = skill.plan(
        None if start is None else read_place(start),
        None if goal is None else read_place(goal),
        via=map(read_place, via or []),
        obstacles=map(_obstacle, obstacle or []),
        tolerance=tolerance,
        after=after,
        objects=objects,
        at=moved,
        arm=None if urdf is None else load_arm(urdf, skill, base_frame, tool_frame),
    )
    print(f"{len(result.times)} waypoints over {result.duration:.2f} s, source: {result.source}")
    print(f"  from {format_pose(result.poses[0])}\n  to   {format_pose(result.poses[-1])}")
    for stop in result.stops:
        print(f"  {stop.name} at {stop.time:.2f} s")
    if out:
        from riem_lfd_ros.planning.writing import write_plan

        write_plan(result, skill.model, out, rate, objects)
        print(f"Wrote {out}")
    if plot:
        from riem_lfd_ros.report.plan_plot import save_plan_plot

        save_plan_plot(skill, result, plot)
        print(f"Wrote {plot}")


def _setting(text: str) -> tuple[str, Any]:
    import yaml

    name, _, value = text.partition("=")
    if len(numbers := read_numbers(value)) == 1:
        return name, numbers[0]
    with suppress(yaml.YAMLError, ValueError, RecursionError):
        if value:
            return name, yaml.safe_load(value)
    raise RiemLfdError(f"--set takes NAME=VALUE, got {text!r:.80}")


def _obstacle(text: str) -> Obstacle:
    from riem_lfd_ros.geometry.solids import Box, Cylinder, Sphere

    shape, _, sizes = text.partition(":")
    match shape, read_numbers(sizes):
        case "sphere", [x, y, z, radius]:
            return Sphere((x, y, z), radius)
        case "box", [x, y, z, dx, dy, dz]:
            return Box((x, y, z), (dx, dy, dz))
        case "cylinder", [x, y, z, radius, height]:
            return Cylinder((x, y, z), radius, height)
    raise PlanError(Code.INVALID_REQUEST, f"{text!r} is no obstacle; give {OBSTACLE_FORMS}")
