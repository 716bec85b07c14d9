"""What the planner asks of the follower, and what the follower tells it back."""

import math
import re
from dataclasses import dataclass, field
from enum import StrEnum, auto

import numpy as np
from numpy.typing import NDArray

from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.trajectory import MotionState, Stop, Trajectory
from riem_lfd_ros.settings import PlanningSettings

NANOSECONDS = 10**9
# A follower reports at 20 Hz; one that is silent for this many seconds is gone.
FOLLOWER_SILENCE = 2.0


def format_id(plan_id: int) -> str:
    """Return a plan id, which is a stamp in nanoseconds, as `seconds.nanoseconds`."""
    return f"{plan_id // NANOSECONDS}.{plan_id % NANOSECONDS:09d}"


def find_id(text: str) -> int:
    """Return the first plan id in a text, or 0. A `Trigger` has no other field for it."""
    found = re.search(r"\b([0-9]{1,10})\.([0-9]{9})\b", text)
    return int(found[1]) * NANOSECONDS + int(found[2]) if found else 0


def next_id(now: int, last_id: int) -> int:
    """Return a new plan id: the time, made unique where the clock stands still or is at 0."""
    went_back = last_id - now > NANOSECONDS
    return max(now, 1) if went_back else max(now, last_id + 1)


@dataclass(frozen=True)
class Takeover:
    """The running plan that a new one replaces, and the agreed moment, in nanoseconds."""

    plan_id: int
    moment: int


class Need(StrEnum):
    """What a follower must have, or else refuse the plan."""

    NOTHING = auto()
    SENSOR = auto()
    PRESS = auto()


@dataclass(frozen=True)
class ForceRules:
    """The defaults are those of a skill that was shown without force.

    Attributes:
        limits: Rising times on the plan, each with the newtons that stop the tool from then on.
            With none, the wrench is not used.
        set_downs: The key poses at which to feel for the surface before letting go.
        reach: The metres before and beyond them that it may lie.
    """

    limits: tuple[tuple[float, float], ...] = ((0.0, PlanningSettings.max_force),)
    set_downs: tuple[str, ...] = ()
    reach: float = PlanningSettings.contact_reach
    need: Need = Need.NOTHING

    def limit(self, time: float) -> float:
        """Return the newtons that stop the tool at a time of the plan."""
        return next((n for since, n in self.limits[::-1] if since <= time), math.inf)


@dataclass(frozen=True)
class ExecutionRequest:
    """A plan as the follower gets it.

    Attributes:
        plan_id: The stamp of the planner's reply, in nanoseconds.
        stops: The key poses that it reaches at rest.
        confirm: Whether it must wait for `riem_lfd/execute`, whatever `auto_execute` says.
        takeover: Set on a replan, which starts from the commanded state at that moment.
        replan: The planner made this takeover by itself, to carry on the running plan's task.
        approved: Such a replan stays so near what was approved that it needs no new approval.
        posture: (n,) the joints that the skill was shown with, in the order of `RestingArm`.
        is_home: It is the follower's own way to its posture, in joint space. No message says so.
    """

    plan_id: int
    base_frame: str
    tool_frame: str
    trajectory: Trajectory
    stops: tuple[Stop, ...] = ()
    confirm: bool = False
    takeover: Takeover | None = None
    replan: bool = False
    approved: bool = False
    forces: ForceRules = field(default_factory=ForceRules)
    posture: tuple[float, ...] = ()
    is_home: bool = False


@dataclass(frozen=True)
class TakeoverPoint:
    """A moment just ahead at which a replan may take over.

    Attributes:
        state: The commanded state at that moment.
        completed: The last key pose that the running plan will have completed by then, or "".
        time: The running plan's own time then, in seconds, however it was slowed.
    """

    takeover: Takeover
    state: MotionState
    completed: str
    time: float = 0.0


class HandState(StrEnum):
    """What became of the last grasp."""

    EMPTY = auto()
    HOLDING = auto()
    LOST = auto()


@dataclass(frozen=True)
class Hand:
    """What the hand holds. An object stays lost until the gripper is next worked.

    Attributes:
        key_pose: Where the object was grasped; "" for an empty hand, or a grasp on request.
        plan_id: The plan that grasped it, or 0.
        width: The measured opening in metres; None for a tool that has none.
    """

    state: HandState = HandState.EMPTY
    key_pose: str = ""
    plan_id: int = 0
    width: float | None = None


@dataclass(frozen=True, eq=False)
class RestingArm:
    """A follower's arm of n joints, so that the planner can choose what it can do.

    Attributes:
        placements: (n + 1, 4, 4) each joint in the one before it, and then the tool in the last.
        sliding: (n,) whether each slides along its z axis, or else turns about it.
        lower, upper: (n,) their limits.
        joints: (n,) where they are.
        posture: (n,) where the spare ones are drawn.
        joint_margin, min_singular_value: The follower's settings.
        takes_posture: Whether a plan may bring another, since the user has stated none.
    """

    joint_names: tuple[str, ...]
    placements: Array
    sliding: NDArray[np.bool_]
    lower: Array
    upper: Array
    joints: Array
    posture: Array
    joint_margin: float
    min_singular_value: float
    takes_posture: bool = False


@dataclass(frozen=True)
class Feedback:
    """What the follower is doing.

    Attributes:
        stamp: Now, in nanoseconds.
        plan_id: The plan that moves the arm, else the last that did, else 0.
        completed: The last key pose that this plan has completed, or "".
        state: The commanded state now; None unless a plan or a jog is under way.
        takeover_point: None where no replan can take over, as during a brake or before a grasp.
        hand: None where the follower does not say, as one with no gripper.
        time: The running plan's own time now, in seconds, however it was slowed.
        time_left: Seconds until the running plan ends, without waits for the gripper.
        replan_point: A sooner takeover point, for a replan that needs nobody's approval.
        last_stop: When `riem_lfd/stop` was last called, in nanoseconds; or 0.
        arm: None while it moves, and in Cartesian mode.
    """

    stamp: int
    plan_id: int = 0
    completed: str = ""
    state: MotionState | None = None
    takeover_point: TakeoverPoint | None = None
    hand: Hand | None = None
    time: float | None = None
    time_left: float | None = None
    replan_point: TakeoverPoint | None = None
    last_stop: int = 0
    arm: RestingArm | None = None
