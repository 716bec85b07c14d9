"""What the follower is connected to, and the checks on what it measures."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.follower.controller import Controller, ControllerState, active_state
from riem_lfd_ros.execution.follower.gripper import Gripper
from riem_lfd_ros.execution.follower.playback import to_nanoseconds
from riem_lfd_ros.execution.follower.solver import Solver
from riem_lfd_ros.execution.protocol import NANOSECONDS
from riem_lfd_ros.execution.status import Status
from riem_lfd_ros.geometry.poses import Array, angle_between
from riem_lfd_ros.geometry.solids import Obstacle
from riem_lfd_ros.robot.motion import Motion
from riem_lfd_ros.robot.settings import FollowerSettings

STILL_SECONDS = 0.1


class Measured(NamedTuple):
    """The arm at `stamp`, in nanoseconds. `joints` is None in Cartesian mode."""

    stamp: int
    pose: Array
    joints: Array | None


class Gap(NamedTuple):
    """How far apart two poses are."""

    metres: float
    degrees: float

    @classmethod
    def between(cls, first: Array, second: Array) -> "Gap":
        """Measure between two poses."""
        angle = angle_between(first[3:], second[3:])
        return cls(float(np.linalg.norm(first[:3] - second[:3])), float(np.degrees(angle)))

    def within(self, metres: float, degrees: float) -> bool:
        """Whether both parts are small enough."""
        return self.metres <= metres and self.degrees <= degrees

    def details(self) -> dict[str, float]:
        """Return both parts in SI units, for a `PlanError`."""
        return {"distance": self.metres, "angle": float(np.radians(self.degrees))}

    def __str__(self) -> str:
        return f"{1000 * self.metres:.1f} mm and {self.degrees:.2f}°"


class Stillness:
    """Tells whether the measured tool has stayed in one place for `STILL_SECONDS`.

    Attributes:
        since: The moment at which the watch began.
    """

    def __init__(self, allowed: Gap, measured: Measured, now: int) -> None:
        self.since, self._allowed, self._anchor = now, allowed, measured._replace(stamp=now)

    def holds(self, measured: Measured) -> bool:
        """Take the newest state, and say whether the tool is still."""
        if not Gap.between(self._anchor.pose, measured.pose).within(*self._allowed):
            self._anchor = measured
        return measured.stamp - self._anchor.stamp >= to_nanoseconds(STILL_SECONDS)


@dataclass(frozen=True)
class Cell:
    """The follower's surroundings. `sense`, `obstacles` and `feel` raise `PlanError` with a reason.

    `feel` gives the newest wrench's stamp, and that wrench in the base frame's axes.
    """

    base_frame: str
    tool_frame: str
    solver: Solver
    controller: Controller
    gripper: Gripper | None
    sense: Callable[[], Measured]
    obstacles: Callable[[], tuple[Obstacle, ...]]
    report: Callable[[Status], None]
    feel: Callable[[Measured], tuple[int, Array]] | None = None

    @property
    def settings(self) -> FollowerSettings:
        """The solver's settings."""
        return self.solver.settings

    def measure(self, now: int) -> Measured:
        """Return a fresh state of an arm that can be commanded, or raise `PlanError`."""
        measured = self.fresh_state(now)
        self.controller_state(now)
        return measured

    def controller_state(self, now: int) -> ControllerState | None:
        """Return the state of a controller that reports one, or raise `PlanError`."""
        if halt := self.controller.halt():
            raise PlanError(Code.CONTROLLER, halt)
        return active_state(self.controller, now, self.settings.state_timeout)

    def fresh_state(self, now: int) -> Measured:
        """Return the arm's state, or raise `PlanError` where it is missing or stale."""
        measured = self.sense()
        age, limit = (now - measured.stamp) / NANOSECONDS, self.settings.state_timeout
        if now == 0 or abs(age) > 1e6:
            raise PlanError(
                Code.NO_STATE,
                f"the robot's state is stamped {measured.stamp / NANOSECONDS:.1f} s, but the "
                f"follower's clock reads {now / NANOSECONDS:.1f} s; check use_sim_time and /clock",
            )
        if abs(age) > limit:
            how = f"{age:.2f} s old" if age > 0 else f"stamped {-age:.2f} s in the future"
            raise PlanError(
                Code.NO_STATE,
                f"the robot's state is stale: {how}, and state_timeout is {limit} s",
                age=age,
                limit=limit,
            )
        return measured

    def check_tracking(self, command: Motion, measured: Measured) -> None:
        """Raise `PlanError` where the arm was too far from the command at its stamp."""
        settings = self.settings
        gap = Gap.between(measured.pose, command.tool.poses[0])
        allowed = Gap(settings.tracking_tolerance, settings.tracking_degrees)
        if not gap.within(*allowed):
            raise PlanError(
                Code.TRACKING,
                f"tracking error: the tool is {gap} from its command, and {allowed} are allowed; "
                "is the arm blocked?",
                **gap.details(),
            )
        if command.joints is not None and self.solver.limits is not None:
            degrees = np.degrees(np.abs(command.joints.positions[0] - measured.joints))
            if degrees.max() > settings.tracking_joint_degrees:
                name = self.solver.limits.names[degrees.argmax()]
                raise PlanError(
                    Code.TRACKING,
                    f"tracking error: {name} is {degrees.max():.1f}° from its command",
                    joint=name,
                    angle=float(np.radians(degrees.max())),
                )
