"""`riem-lfd run`, `gripper` and `skills`: talk to a running planner and follower."""

import signal
from enum import StrEnum, auto
from typing import TYPE_CHECKING, Annotated

import typer

from riem_lfd_ros.cli.app import app
from riem_lfd_ros.cli.places import PLACE_HELP, read_named_poses, read_place
from riem_lfd_ros.errors import RiemLfdError

if TYPE_CHECKING:
    from riem_lfd_ros.execution.status import Status
    from riem_lfd_ros.ros.client import Client

Namespace = Annotated[str, typer.Option(help="The namespace of the nodes.")]
Wait = Annotated[
    float, typer.Option(min=0, help="Seconds that a node may take to appear or answer.")
]


class Fingers(StrEnum):
    """What to do with the gripper."""

    OPEN = auto()
    CLOSE = auto()


@app.command()
def run(
    goal: Annotated[
        str | None,
        typer.Option(metavar="POSE", help=PLACE_HELP),
    ] = None,
    to_start: Annotated[
        bool, typer.Option("--to-start", help="Go to the nearest demonstrated start.")
    ] = False,
    home: Annotated[
        bool, typer.Option("--home", help="Take the joints to the follower's posture.")
    ] = False,
    straight: Annotated[
        bool,
        typer.Option(
            "--straight", help="With --to-start or --home, allow a line that nobody showed."
        ),
    ] = False,
    skill: Annotated[
        str, typer.Option(metavar="NAME", help="First switch the planner to this skill.")
    ] = "",
    after: Annotated[
        str, typer.Option(metavar="KEY", help="The last key pose done; `start` starts over.")
    ] = "",
    retries: Annotated[
        int, typer.Option(help="How often to try again after a missed grasp or a misplaced part.")
    ] = 0,
    seen: Annotated[
        list[str] | None,
        typer.Option("--object", metavar="NAME POSE", help="Stands instead of what is seen."),
    ] = None,
    speed: Annotated[float, typer.Option(help="A factor on the pace, from 0.05 to 4.")] = 1.0,
    namespace: Namespace = "",
    timeout: Annotated[
        float | None, typer.Option(min=0, help="Stop the arm after this many seconds.")
    ] = None,
    wait: Wait = 30.0,
) -> None:
    """Plan, MOVE THE ARM and print the outcome. With no option, do the rest of the skill.

    The planner and a follower must be running. Ctrl-C stops the arm. The exit status is 0 only if
    the arm was measured at its goal, and no object was seen out of place.
    """
    if home and (to_start or after or retries or seen or speed != 1 or goal is not None):
        raise RiemLfdError("--home goes with no other motion, and none of their options")
    if to_start and goal is not None:
        raise RiemLfdError("give --goal or --to-start, not both")
    if after and (to_start or goal is not None):
        raise RiemLfdError(
            "--after resumes the skill, so it goes with neither --goal nor --to-start"
        )
    if straight and not (to_start or home):
        raise RiemLfdError("--straight goes with --to-start or --home")
    if to_start and (retries or seen or speed != 1):
        raise RiemLfdError("--to-start goes with none of --retries, --object and --speed")
    place = None if goal is None else read_place(goal)
    objects = read_named_poses("--object", seen)
    with _client(namespace, wait) as robot:
        if skill:
            robot.select(skill)
        if home:
            status = robot.go_home(straight=straight, timeout=timeout)
        elif to_start:
            status = robot.go_to_start(straight=straight, timeout=timeout)
        else:
            status = robot.run(
                place, after=after, retries=retries, objects=objects, speed=speed, timeout=timeout
            )
    if not status.final:
        raise RiemLfdError(
            "the way there is a straight line that nobody has shown, and is now "
            "held; check that it is clear, then add --straight or call riem_lfd/execute"
        )
    _print_outcome(status)


@app.command()
def gripper(
    action: Annotated[Fingers, typer.Argument(help="Opening drops whatever the hand holds.")],
    namespace: Namespace = "",
    wait: Wait = 30.0,
) -> None:
    """Open or close the gripper of an arm at rest. A follower must be running."""
    with _client(namespace, wait) as robot:
        _print_outcome(robot.open_gripper() if action is Fingers.OPEN else robot.close_gripper())


@app.command()
def skills(namespace: Namespace = "", wait: Wait = 30.0) -> None:
    """List the skills that the running planner serves."""
    with _client(namespace, wait) as robot:
        typer.echo("\n".join(robot.skills()))


def _client(namespace: str, wait: float) -> "Client":
    try:
        from riem_lfd_ros.ros.client import Client
    except ImportError as error:
        raise RiemLfdError(
            f"this needs ROS 2 ({error}): source it, or pip install 'riem_lfd_ros[ros]'"
        ) from error
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    return Client(namespace, wait)


def _print_outcome(status: "Status") -> None:
    if "attempts" in status.values:
        typer.echo(f"attempts: {status.attempts}; verified: {'yes' if status.verified else 'no'}")
    for name, metres in status.errors.items():
        typer.echo(f"{name}: {1000 * metres:.1f} mm from its place")
    if not status.succeeded:
        raise RiemLfdError(str(status))
    typer.echo(status)
