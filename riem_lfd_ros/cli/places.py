"""Poses as they are typed."""

import re

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.skill.edits import KEY_POSE_NAME

PLACE_HELP = "x y z qx qy qz qw, x y z, or a key pose's name."
POSE_OPTIONS = ("--start", "--goal", "--via", "--obstacle", "--object", "--at")
NAMED_POSE = re.compile(r"(.+?)[=:\s]+((?:[^=:,\s]+[,\s]+){6}[^=:,\s]+)")
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?[,\])]?|[-+]?(nan|inf)", re.IGNORECASE)


def join_poses(arguments: list[str]) -> list[str]:
    """Make one argument of the numbers after a pose option, so that they need no quotes."""
    joined: list[str] = []
    for argument in arguments:
        option, equals, value = argument.partition("=")
        if equals and option in POSE_OPTIONS:
            joined += [option, value]
        elif len(joined) > 1 and joined[-2] in POSE_OPTIONS and NUMBER.fullmatch(argument):
            joined[-1] += f" {argument}"
        else:
            joined.append(argument)
    return joined


def read_numbers(text: str) -> list[float]:
    """Return numbers that commas or blanks part; none if anything else is among them."""
    try:
        return [float(word) for word in text.strip("[]() ").replace(",", " ").split()]
    except ValueError:
        return []


def read_place(text: str) -> list[float] | str:
    """Return a pose or position, or a key pose's name."""
    if KEY_POSE_NAME.fullmatch(text):
        return text
    if not (numbers := read_numbers(text)):
        raise PlanError(Code.INVALID_REQUEST, f"{text!r} is no pose; give {PLACE_HELP}")
    return numbers


def read_named_poses(option: str, texts: list[str] | None) -> dict[str, list[float]]:
    """Return the poses of a repeated option, each typed as a name and then seven numbers."""
    poses = {}
    for text in texts or []:
        name, pose = "", []
        if found := NAMED_POSE.fullmatch(text):
            name, pose = found[1], read_numbers(found[2])
        if len(pose) != 7:
            message = f"{option} takes NAME x y z qx qy qz qw, got {text!r:.100}"
            raise PlanError(Code.INVALID_REQUEST, message)
        if name in poses:
            raise PlanError(Code.INVALID_REQUEST, f"{option} names {name!r} twice")
        poses[name] = pose
    return poses
