"""What the follower needs of a controller, and what `joint_trajectory_controller` does with it.

That controller multiplies its trajectory's time by a speed scaling factor, but sets that time to
the clock's whenever a new trajectory arrives. A window sent under scaling would so step the target
by all that it has fallen behind, and therefore no motion is sent unless the factor is 1.
"""

from typing import NamedTuple, Protocol

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.follower.playback import NEVER, Playback
from riem_lfd_ros.execution.protocol import NANOSECONDS
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.robot.motion import JointCurve, Motion

SAME_FACTOR = 1e-6
# A reference further than this from every command, in radians, is not following them.
SAME_REFERENCE = 2e-4
# Times are whole nanoseconds, so a reference at rest may be this far from its command.
ROUNDING = 1e-7
# A reference that stands still where a joint should pass this many rad/s is holding.
MOVING = 0.02
# A reference this near to where it is due, in radians, is not behind.
ON_TIME = 5e-6
SEARCH_STEP = 2_000_000
# The seconds that make a velocity comparable to a position, to tell a way back from the way out.
VELOCITY_WEIGHT = 0.01
FULL_SPEED = (
    "set the speed slider to 100% and end any pause; for a slow run use speed_factor or pace"
)


class ControllerState(NamedTuple):
    """What an active joint controller reports.

    Attributes:
        stamp, period: Its last cycle, and the time between two, in nanoseconds.
        position, velocity: (n,) Its reference for the arm's joints. The velocity is not scaled.
        command: (n,) What it gives the hardware, which lies one cycle ahead of the reference.
        factor: Its speed scaling: 1 is full speed and 0 a pause.
    """

    stamp: int
    period: int
    position: Array
    velocity: Array
    command: Array
    factor: float


class Window(NamedTuple):
    """A command: points timed from `stamp`, or from their arrival if that is 0.

    Attributes:
        deadline: After this moment it must not be sent.
    """

    stamp: int
    points: Motion
    deadline: int = NEVER


class Controller(Protocol):
    """Where commands go."""

    def problem(self) -> str:
        """Say why a command would not arrive, or return ""."""

    def halt(self) -> str:
        """Say why the robot ignores the controller, as when its program has stopped, or ""."""

    def state(self) -> ControllerState | None:
        """Return its last report, or None if it is of a kind that makes none.

        Raises:
            PlanError: It should report, and has not.
        """

    def connect(self) -> bool:
        """Take its input, which others may use between motions; say whether commands arrive yet."""

    def disconnect(self) -> None:
        """Leave its input to others."""

    def send(self, window: Window) -> bool:
        """Send a window, and say whether that was in time."""


def active_state(controller: Controller, now: int, timeout: float) -> ControllerState | None:
    """Return a controller's state, or raise `PlanError` where it cannot follow commands."""
    if problem := controller.problem():
        raise PlanError(Code.CONTROLLER, problem)
    if (state := controller.state()) is None:
        return None
    if (age := (now - state.stamp) / NANOSECONDS) > timeout:
        raise PlanError(
            Code.CONTROLLER,
            f"the controller is inactive: its last state is {age:.2f} s old; activate it",
            age=age,
        )
    return state


def scaling_refusal(state: ControllerState | None) -> PlanError | None:
    """Return why no motion may be sent at the controller's speed scaling, unless that is 1."""
    if state is None or abs(state.factor - 1) <= SAME_FACTOR:
        return None
    paused = "the robot is paused: " if state.factor < 0.005 else ""
    return PlanError(
        Code.CONTROLLER,
        f"{paused}the controller's speed scaling is {round(state.factor, 2):g}, and must be 1; "
        + FULL_SPEED,
        factor=state.factor,
    )


def locate(state: ControllerState, joints: JointCurve, sent: Playback, since: int) -> int:
    """Return the moment, from `since` on, at which `sent` was due to be at the reference.

    Raises:
        PlanError: The reference is somewhere else, or holds still.
    """

    def errors(moments: np.ndarray) -> tuple[Array, Array]:
        times, rate, _ = sent.map(moments)
        position, velocity = joints.derivatives(times, 2)
        return state.position - position, velocity * rate[:, None]

    # Where the joints rest, all moments fit alike, and the nearest to the state's own wins.
    first = since + (state.stamp - since) % SEARCH_STEP
    moments = np.r_[state.stamp, np.arange(first, sent.rest + SEARCH_STEP, SEARCH_STEP)]
    error, velocity = errors(moments)
    misfit = np.linalg.norm(np.c_[error, VELOCITY_WEIGHT * (state.velocity - velocity)], axis=1)
    best = np.argmin(np.maximum(misfit, ROUNDING) + 1e-18 * np.abs(moments - state.stamp))
    along = NANOSECONDS * error[best] @ velocity[best] / (velocity[best] @ velocity[best] + 1e-12)
    moment = int(moments[best]) + round(np.clip(along, -SEARCH_STEP, SEARCH_STEP))
    error, velocity = errors(np.array([moment]))
    holds = not state.velocity.any() and np.abs(velocity).max() > MOVING
    if holds or not np.abs(error).max() <= SAME_REFERENCE:
        raise PlanError(
            Code.CONTROLLER,
            "the controller no longer follows its commands: it was switched off and on, "
            "broke one of its tolerances, or took a trajectory from another node",
            reference_error=float(np.abs(error).max()),
        )
    return moment


def lag_of(state: ControllerState, joints: JointCurve, sent: Playback, reached: int) -> int:
    """Return the nanoseconds by which a reference at the moment `reached` is measurably behind."""
    (due,) = joints.derivatives(sent.map(np.array([state.stamp]))[0], 1)
    return state.stamp - reached if np.abs(state.position - due).max() > ON_TIME else 0
