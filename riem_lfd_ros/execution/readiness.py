"""Whether a cell is ready: what each node finds of itself, and what only a comparison shows."""

from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

from riem_lfd_ros.errors import PlanError


class Level(IntEnum):
    """A warning bars only some requests. The values are those of `DiagnosticStatus`."""

    OK = 0
    WARNING = 1
    FAILURE = 2


class Check(NamedTuple):
    """One line: its subject, what was found and, unless all is well, what to do."""

    subject: str
    finding: str
    level: Level = Level.OK
    cure: str = ""


class SelfTest(NamedTuple):
    """A node's own checks, and the facts that are compared with the other node's, as text."""

    checks: Sequence[Check]
    facts: Mapping[str, str]


def attempt(subject: str, find: Callable[[], str | Check], cure: str) -> Check:
    """Return what `find` says, or a failure with the message of the `PlanError` that it raises."""
    try:
        found = find()
    except PlanError as error:
        return Check(subject, str(error), Level.FAILURE, cure)
    return found if isinstance(found, Check) else Check(subject, found)


def check_frames(planner: Mapping[str, str], follower: Mapping[str, str]) -> Check:
    """Compare the frames in the two nodes' facts."""
    skill, arm = (
        (facts["tool_frame"].lstrip("/"), facts["base_frame"].lstrip("/"))
        for facts in (planner, follower)
    )
    if not all(skill):
        cure = f"if it moves {' in '.join(arm)}, set the planner's tool_frame and base_frame so"
        return Check("frames", "the skill's recordings name none", Level.FAILURE, cure)
    if skill != arm:
        finding = f"the skill moves {' in '.join(skill)}, but the follower {' in '.join(arm)}"
        cure = "set the follower's tool_frame and base_frame to the skill's, or record it anew"
        return Check("frames", finding, Level.FAILURE, cure)
    return Check("frames", " in ".join(arm))


def check_clocks(nodes: Mapping[str, Mapping[str, str]], slack: float) -> Check:
    """Compare the clocks in each node's facts.

    Their `clock_offset` is the seconds that a node is ahead of this computer, and `clock_runs`
    whether its time passed between two self-tests. `slack` is in seconds.
    """
    simulated = [name for name, facts in nodes.items() if facts["use_sim_time"] == "True"]
    if simulated and len(simulated) < len(nodes):
        finding = f"only the {simulated[0]} has use_sim_time"
        return Check("clocks", finding, Level.FAILURE, "give both nodes the same use_sim_time")
    if any(facts["clock_runs"] != "True" for facts in nodes.values()):
        cure = "start or unpause the simulation; on a robot, set use_sim_time to false"
        return Check("clocks", "/clock stands still", Level.FAILURE, cure)
    if simulated:
        return Check("clocks", "simulated time runs")
    offsets = [float(facts["clock_offset"]) for facts in nodes.values()]
    if (apart := max(offsets) - min(offsets)) > slack:
        finding = f"the planner's and the follower's are {apart:.2f} s apart"
        return Check("clocks", finding, Level.FAILURE, "synchronise the computers, as with chrony")
    return Check("clocks", "system time")


def check_rate(topic: str, stamps: Sequence[float], timeout: float) -> Check:
    """Judge the `stamps` of the arm's states by the follower's `state_timeout`, all in seconds."""
    stamps = sorted(set(stamps))
    if len(stamps) < 2:
        cure = "start the robot's driver, or set joint_states_topic or pose_topic to its topic"
        return Check("rate", f"no new states arrive on {topic}", Level.FAILURE, cure)
    rate = (len(stamps) - 1) / (stamps[-1] - stamps[0])
    gap = max(later - earlier for earlier, later in pairwise(stamps))
    finding = f"{topic} at {rate:.0f} Hz, with gaps of up to {1000 * gap:.0f} ms"
    # A state must be fresh until the next has arrived, and both take time on their way.
    level = Level((gap > timeout / 2) + (gap > timeout))
    cure = f"publish it faster, or raise state_timeout from {timeout:g} s" if level else ""
    return Check("rate", finding, level, cure)


def check_controller_settings(values: Mapping[str, object]) -> Check:
    """Judge the parameters of a `joint_trajectory_controller`."""
    if values.get("interpolation_method") == "none":
        finding = "interpolation_method is none, so the arm would move in steps"
        return Check("settings", finding, Level.FAILURE, "set it to splines, and reload it")
    return Check("settings", ", ".join(f"{name}: {value}" for name, value in values.items()))
