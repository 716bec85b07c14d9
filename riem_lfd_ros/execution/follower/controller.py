"""What the follower needs of a controller, and what `joint_trajectory_controller` does with it.

That controller multiplies its trajectory's time by a speed scaling factor, but sets that time to
the clock's whenever a new trajectory arrives. So a scaled window is timed for the control cycle
that will take it up, and the controller's reference tells how far it really is. One that misses
that cycle steps the target, and no message can avoid this, hence `min_speed_scaling`.
"""

from typing import NamedTuple, Protocol

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.follower.playback import NEVER, Playback, Retiming
from riem_lfd_ros.execution.protocol import NANOSECONDS
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.robot.motion import JointCurve, Motion

# Below this factor the controller counts as paused. A UR's slider goes down to 0.02.
PAUSED = 0.015
SAME_FACTOR = 1e-6
# A reference further than this from every command, in radians, is not following them.
SAME_REFERENCE = 2e-4
# Times are whole nanoseconds, so a reference at rest may be this far from its command.
ROUNDING = 1e-7
# A reference that stands still where a joint should pass this many rad/s is holding.
MOVING = 0.02
SEARCH_POINTS = 41


class ControllerState(NamedTuple):
    """What an active joint controller reports.

    Attributes:
        stamp, period: Its last cycle, and the time between two, in nanoseconds.
        position, velocity: (n,) Its reference for the arm's joints.
        factor: Its speed scaling: 1 is full speed and 0 a pause.
    """

    stamp: int
    period: int
    position: Array
    velocity: Array
    factor: float


class Window(NamedTuple):
    """A command: points timed from `stamp`, or from their arrival if that is 0.

    Attributes:
        deadline: After this moment it must not be sent.
        speed: The speed scaling under which it will play; if not 1, see `for_next_cycle`.
    """

    stamp: int
    points: Motion
    deadline: int = NEVER
    speed: float = 1.0


class Controller(Protocol):
    """Where commands go."""

    def problem(self) -> str:
        """Say why a command would not arrive, or return ""."""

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
    if not 0 <= state.factor <= 1 + SAME_FACTOR:
        raise PlanError(
            Code.CONTROLLER,
            f"the controller's speed scaling is {state.factor:g}, and must be from 0 to 1",
            factor=state.factor,
        )
    return state


def scaling_refusal(state: ControllerState, least: float) -> PlanError | None:
    """Return why no motion may be sent at the controller's speed scaling, if it is too low."""
    if state.factor >= least - SAME_FACTOR:
        return None
    return PlanError(
        Code.CONTROLLER,
        f"the controller's speed scaling is {state.factor:g}, and min_speed_scaling is {least:g}; "
        "raise the scaling, and for a slow run lower the planner's pace",
        factor=state.factor,
        limit=least,
    )


def check_scaling(state: ControllerState, least: float) -> None:
    """Refuse to begin a motion on a controller that is paused, or scaled below `least`."""
    if state.factor < PAUSED:
        raise PlanError(
            Code.CONTROLLER,
            f"the robot is paused: the controller's speed scaling is {state.factor:g}",
            factor=state.factor,
        )
    if refusal := scaling_refusal(state, least):
        raise refusal


def locate(
    state: ControllerState, since: int, joints: JointCurve, sent: Playback, slack: int
) -> Retiming:
    """Find the controller's reference on the playback that it was sent.

    Args:
        since: The factor was that of `sent` at this moment, and may have changed at any later one.
        slack: How many nanoseconds it may be early or late besides.

    Raises:
        PlanError: It is somewhere else, or holds still.
    """
    speed = max(state.factor, PAUSED)
    gained = (state.stamp - since) * (state.factor / sent.speed - 1)
    offsets = gained / 2 + np.linspace(-1, 1, SEARCH_POINTS) * (abs(gained) / 2 + slack)

    def errors(offsets: Array) -> tuple[Array, Array]:
        times, rate, _ = sent.map(state.stamp + offsets.round().astype(int))
        position, velocity = joints.derivatives(times, 2)
        return state.position - position, velocity * rate[:, None]

    # Where the joints rest, all moments fit alike, and the likeliest wins.
    error, velocity = errors(offsets)
    misfit = np.maximum(np.linalg.norm(error, axis=1), ROUNDING)
    best = np.argmin(misfit + 1e-18 * np.abs(offsets - gained / 2))
    along = NANOSECONDS * error[best] @ velocity[best] / (velocity[best] @ velocity[best] + 1e-12)
    step = offsets[1] - offsets[0]
    offset = offsets[best] + np.clip(along, -step, step)
    error, velocity = errors(np.array([offset]))
    holds = not state.velocity.any() and np.abs(velocity).max() > MOVING * sent.speed
    if holds or not np.abs(error).max() <= SAME_REFERENCE:
        raise PlanError(
            Code.CONTROLLER,
            "the controller no longer follows its commands: it was switched off and on, "
            "broke one of its tolerances, or took a trajectory from another node",
            reference_error=float(np.abs(error).max()),
        )
    return Retiming(state.stamp + round(offset), state.stamp, sent.speed / speed, speed)


def for_next_cycle(window: Window, state: ControllerState, now: int) -> tuple[int, Window]:
    """Return when to send a scaled window, and the one to send so that it plays like `window`.

    Should it miss its cycle by δ, the trajectory's time is off by (1 − speed) δ with a stamp and
    by speed δ with none, so the smaller is chosen.
    """
    period, speed, times = state.period, window.speed, window.points.tool.times
    cycle = state.stamp + period - (state.stamp - now) // period * period
    passed = (cycle - window.stamp) * speed
    stamp, origin = (0, passed / NANOSECONDS) if speed < 0.5 else (cycle - round(passed), 0.0)
    points = window.points.warped(times * speed - origin, np.full_like(times, 1 / speed), 0 * times)
    return cycle - period, Window(stamp, points, min(window.deadline, cycle - period // 4))
