"""Stop on a force that nobody showed, and on a sensor that says nothing."""

import math

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import Array

LONGEST_SILENCE = 0.2  # seconds
# One reading alone may reach this many times the limit, while the tool is slower than these m/s.
TAP, TAP_SPEED = 2.0, 0.1
NO_SENSOR = (
    "the skill was shown with force, and there is no wrench; give one, or set use_force to false "
    "to replay its poses alone"
)


class Guard:
    """Watches the force on the tool, from a first reading in free space on.

    Attributes:
        force: (3,) the last reading in the base frame, without the sensor's offset.
        period: The seconds between the last two readings; 0 if the last `read` had none.
    """

    def __init__(self, time: float, patience: float = LONGEST_SILENCE) -> None:
        """The sensor may say nothing for `patience` seconds."""
        self._patience = patience
        self.force, self.period = np.zeros(3), 0.0
        self._heard, self._reads_zero = time, False
        self._position, self._is_slow = [math.inf] * 3, False
        self._before = 0.0  # the newtons of the reading before
        self._offset: tuple[Array, Array] | None = None

    @property
    def has_read(self) -> bool:
        """Whether there has been a reading."""
        return self._offset is not None

    @property
    def newtons(self) -> float:
        """The magnitude of `force`."""
        return math.hypot(*self.force.tolist())

    def read(self, time: float, tool: Array, wrench: Array | None) -> None:
        """Take a wrench in the base frame's axes. Exact zeros are what a blind sensor gives."""
        self.period, self._reads_zero = 0.0, wrench is not None and not any(wrench.tolist())
        if wrench is None or self._reads_zero:
            return
        axes, self.period, self._heard = _axes(tool), time - self._heard, time
        if self._offset is None:
            # One reading cannot tell a weight from a bias. What is vertical is taken for a weight.
            weight = wrench[:3] * (0, 0, 1)
            self._offset = weight, axes.T @ (wrench[:3] - weight)
        (weight, bias), self._before, position = self._offset, self.newtons, tool[:3].tolist()
        self._is_slow = math.dist(position, self._position) <= TAP_SPEED * self.period
        self._position = position
        self.force = wrench[:3] - weight - axes @ bias

    def check(self, time: float, limit: float) -> None:
        """Raise `PlanError` for a force above `limit` newtons, or for a silent sensor."""
        if (age := time - self._heard) > self._patience:
            how = "has read exactly zero" if self._reads_zero else "has been silent"
            message = f"the force sensor {how} for {age:.2f} s, so contact is unknown"
            raise PlanError(Code.NO_STATE, message, age=age, limit=self._patience)
        # A tap, as of a fingertip on the table at a grasp, is over by the next reading.
        may_be_tap = self._is_slow and self._before <= limit
        if (newtons := self.newtons) > (TAP * limit if may_be_tap else limit):
            message = f"the tool met {newtons:.0f} N, and {limit:.0f} N are allowed there"
            raise PlanError(Code.CONTACT, message, force=newtons, limit=limit)


def _axes(pose: Array) -> Array:
    """Return a pose's rotation matrix, in a tenth of the time that `rotate` takes for a vector."""
    x, y, z, w = pose[3:].tolist()
    return 2 * np.array(
        [
            [0.5 - y * y - z * z, x * y - z * w, x * z + y * w],
            [x * y + z * w, 0.5 - x * x - z * z, y * z - x * w],
            [x * z - y * w, y * z + x * w, 0.5 - x * x - y * y],
        ]
    )
