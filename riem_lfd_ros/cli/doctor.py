"""`riem-lfd doctor`: say in one screen why a cell is not ready."""

import importlib
import os
import platform
from importlib import metadata
from importlib.util import find_spec
from typing import Annotated

import typer

from riem_lfd_ros.cli.app import app
from riem_lfd_ros.execution.readiness import Check, Level

MARKS = (("ok", "green"), ("warn", "yellow"), ("FAIL", "red"))
# What the planner imports; a compiled package may be there and still fail to load.
REQUIRED = ("numpy", "scipy", "numba", "safetensors")
OPTIONAL = {
    "torch": "training",
    "pinocchio": "joint mode",
    "tf2_ros": "TF",
    "control_msgs": "ros2_control",
    "riem_lfd_interfaces": "the action",
}


@app.command()
def doctor(
    namespace: Annotated[str, typer.Option(help="The namespace of the nodes.")] = "/",
    wait: Annotated[float, typer.Option(min=0, help="Seconds to wait for the nodes.")] = 5.0,
) -> None:
    """Say why a cell is not ready, and what to do. It moves nothing."""
    checks = check_versions()
    if all(check.level < Level.FAILURE for check in checks):
        checks += _examine(namespace, wait)
    for check in checks:
        mark, colour = MARKS[check.level]
        typer.echo(f"{typer.style(f'{mark:4}', colour)}  {check.subject:10}  {check.finding}")
        if check.cure:
            typer.echo(f"{'':16}  -> {check.cure}")
    failed = any(check.level is Level.FAILURE for check in checks)
    typer.echo("The cell is not ready." if failed else "The cell is ready.")
    raise typer.Exit(failed)


def check_versions() -> list[Check]:
    """Load what the planner needs, and name what an optional part lacks."""
    versions, checks = [f"Python {platform.python_version()}"], []
    try:
        versions.insert(0, f"riem_lfd_ros {metadata.version('riem_lfd_ros')}")
    except metadata.PackageNotFoundError:
        versions.insert(0, "riem_lfd_ros from its sources")
    for name in REQUIRED:
        try:
            versions.append(f"{name} {importlib.import_module(name).__version__}")
        except Exception as error:  # a clash of versions raises anything
            finding = f"{name} cannot be loaded: {error!r}"
            checks.append(Check("versions", finding, Level.FAILURE, "follow docs/install.md"))
    if lacking := [f"{name} ({use})" for name, use in OPTIONAL.items() if not find_spec(name)]:
        cure = "if you need one, see docs/install.md"
        checks.append(Check("packages", f"missing: {', '.join(lacking)}", Level.WARNING, cure))
    return [Check("versions", ", ".join(versions)), *checks]


def _examine(namespace: str, wait: float) -> list[Check]:
    try:
        from riem_lfd_ros.ros.common.running import own_node
        from riem_lfd_ros.ros.doctor import Doctor
    except ImportError as error:
        cure = "source its setup.bash, or install the extra 'ros'"
        return [Check("ROS 2", f"it cannot be loaded: {error}", Level.FAILURE, cure)]
    names = ("ROS_DISTRO", "RMW_IMPLEMENTATION", "ROS_DOMAIN_ID", "ROS_AUTOMATIC_DISCOVERY_RANGE")
    given = [f"{name}={os.environ[name]}" for name in names if name in os.environ]
    with own_node("doctor", namespace) as (node, executor):
        found = Doctor(node, executor).examine(wait)
    return [Check("ROS 2", " ".join(given) or "with its default settings"), *found]
