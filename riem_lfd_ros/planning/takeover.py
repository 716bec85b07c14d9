"""Plans that begin in motion.

The tool brakes to some pose, and an ordinary plan starts from there. The two are added, overlapping
in time as far as the limits allow. Where they point the same way, one gains the speed that the
other sheds, so the tool hardly slows.
"""

from collections.abc import Callable

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import METRES_PER_RADIAN, Array
from riem_lfd_ros.geometry.solids import Scene
from riem_lfd_ros.geometry.trajectory import MotionState, Plan, Trajectory, from_coordinates
from riem_lfd_ros.planning.geodesics import Geodesics
from riem_lfd_ros.planning.kernels.corridor import nearest
from riem_lfd_ros.planning.kernels.geometry import Pose
from riem_lfd_ros.planning.kernels.timing import SHORTEST_STEP
from riem_lfd_ros.planning.via import keeps_promises
from riem_lfd_ros.skill.arrays import Limits

BRAKING_SHARE = 0.9  # of the acceleration limits
GENTLE_RAMP = 0.08  # seconds over which an ordinary plan's acceleration builds up
# Ways to fit the sum within the limits: delay the plan by a share of the braking, or stretch it.
OVERLAPS = [(0.0, k) for k in (1, 1.06, 1.2, 1.5)] + [(d, 1.0) for d in (0.15, 0.22, 0.35, 0.6, 1)]
# A second of delay counts as this many: a goal that keeps moving would incur it at every replan.
DELAY_COST = 3.0
CLOSEST_WAYPOINTS = 2e-4  # seconds


def checked_state(state: MotionState, pose: Pose, limits: Limits) -> MotionState:
    """Return the state as arrays, or refuse one that is malformed or already past a limit."""
    try:
        velocity, acceleration = np.array(state[1:], dtype=float).reshape(2, 6)
    except (TypeError, ValueError):
        raise PlanError(
            Code.INVALID_REQUEST, "the start's velocity and acceleration need six numbers each"
        ) from None
    sizes = np.linalg.norm([velocity[:3], acceleration[:3], velocity[3:], acceleration[3:]], axis=1)
    for size, limit, unit in zip(sizes, limits, ("m/s", "m/s²", "rad/s", "rad/s²"), strict=False):
        if not size <= limit:
            raise PlanError(
                Code.LIMITS, f"the start has {size:.3f} {unit}, past the limit of {limit:g} {unit}"
            )
    return MotionState(np.array(pose), velocity, acceleration)


def _stopping_time(velocity: Array, limits: Limits) -> float:
    linear, angular = np.linalg.norm(velocity.reshape(2, 3), axis=1)
    return max(linear / limits.acceleration, angular / limits.angular_acceleration) / BRAKING_SHARE


class _Brake:
    """Straight braking in pose coordinates, with an acceleration that is piecewise linear."""

    def __init__(self, state: MotionState, limits: Limits, least: float, ramp: float) -> None:
        one = Trajectory(np.zeros(1), *(part[None] for part in state))
        x, v, a = (part[0] for part in one.coordinates(np.zeros(1, int)))
        # Shed the present acceleration no slower than any plan does, or speed could pass its limit.
        shedding = max(SHORTEST_STEP * BRAKING_SHARE * _stopping_time(state[2], limits), 1e-3)
        speed = state.velocity + state.acceleration * shedding / 2
        braking = max(_stopping_time(speed, limits), least, ramp + 1e-3)
        slowing = -(v + a * shedding / 2) / braking
        self.times = np.cumsum([0, shedding, ramp / 4, ramp, braking - ramp, ramp])
        self.accelerations = np.array([a, 0 * a, 0 * a, slowing, slowing, 0 * a])
        spans = np.diff(self.times)[:, None]
        self.jerks = np.r_[np.diff(self.accelerations, axis=0) / spans, [0 * a]]
        a0, jerk = self.accelerations[:-1], self.jerks[:-1]
        self.velocities = np.cumsum(np.r_[[v], spans * (a0 + spans * jerk / 2)], axis=0)
        self.velocities[-1] = 0
        moves = spans * (self.velocities[:-1] + spans * (a0 / 2 + spans * jerk / 6))
        self.positions = np.cumsum(np.r_[[x], moves], axis=0)
        self.scale = np.repeat([1, 1 / np.linalg.norm(self.positions[-1, 3:])], [3, 4])
        self.end: Pose = tuple((self.positions[-1] * self.scale).tolist())

    def offsets(self, times: Array) -> tuple[Array, Array, Array]:
        """Return the coordinates, less those of the end, and their two derivatives."""
        k = np.searchsorted(self.times, times, "right") - 1
        t, a, jerk = (times - self.times[k])[:, None], self.accelerations[k], self.jerks[k]
        x = self.positions[k] + t * (self.velocities[k] + t * (a / 2 + t * jerk / 6))
        v = self.velocities[k] + t * (a + t * jerk / 2)
        return (x - self.positions[-1]) * self.scale, v * self.scale, (a + t * jerk) * self.scale


def _overlapped(brake: _Brake, plan: Trajectory, delay: float, stretch: float) -> Array:
    """Return the table of the brake plus the plan, which starts after `delay` and is stretched."""
    slower = plan.velocities / stretch, plan.accelerations / stretch**2
    plan = Trajectory(plan.times * stretch, plan.poses, *slower)
    later = plan.times + delay
    apart = np.abs(brake.times[:, None] - later).min(1) > CLOSEST_WAYPOINTS
    times = np.union1d(later, brake.times[apart])
    own = plan.at(times - delay).coordinates(np.arange(len(times)))
    x, v, a = (part + offset for part, offset in zip(own, brake.offsets(times), strict=True))
    table = from_coordinates(times, x, v, a).table()
    table[-1, 1:] = plan.table()[-1, 1:]
    return table


def take_over(
    geodesics: Geodesics,
    state: MotionState,
    plan_from: Callable[[Pose], Plan],
    via: list[Pose],
    scene: Scene,
) -> Plan:
    """Return a plan that begins with exactly `state`; `plan_from` plans from a pose at rest."""
    limits, pose = geodesics.limits, tuple(state.pose.tolist())
    if not (state.velocity.any() or state.acceleration.any()):
        return plan_from(pose)
    geodesics.admit(pose, "start", scene)
    # Brake for as long as the plan takes to reach its pace, so that their sum can still speed up.
    slowness = geodesics.shown.slowness[nearest(geodesics.shown, pose)[0]] / limits.pace
    pace = 1 / slowness if slowness else np.inf
    speeds = min(pace, limits.speed), min(pace / METRES_PER_RADIAN, limits.angular_speed)
    gentle = _stopping_time(np.array([speeds[0], 0, 0, speeds[1], 0, 0]), limits)

    speed = np.linalg.norm(state.velocity[:3])
    refusal = PlanError(
        Code.LIMITS, f"at {speed:.2f} m/s the tool cannot turn onto a new path in time"
    )
    for least, ramp in ((gentle, GENTLE_RAMP), (0.0, SHORTEST_STEP)):
        brake = _Brake(state, limits, least, ramp)
        try:
            geodesics.admit(brake.end, "pose where braking ends", scene)
            plan = plan_from(brake.end)
        except PlanError as error:
            refusal = error
            continue
        ways = [(share * brake.times[-1], stretch) for share, stretch in OVERLAPS]
        lost = [DELAY_COST * delay + (stretch - 1) * plan.duration for delay, stretch in ways]
        for way in np.argsort(lost):
            table = _overlapped(brake, plan, *ways[way])
            if keeps_promises(geodesics, table, via, scene):
                table[0, 1:] = np.concatenate(state)
                return Plan.from_table(table, plan.source)
    raise refusal
