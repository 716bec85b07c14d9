"""A kinematic stand-in for a Panda and its controllers, and plans for it with a closed form."""

from functools import cache
from importlib.metadata import files
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicHermiteSpline
from scipy.spatial.transform import Rotation

from riem_lfd_ros.execution.follower.controller import ControllerState
from riem_lfd_ros.execution.follower.scaling import CYCLES, ScalingMeter
from riem_lfd_ros.geometry.poses import multiply
from riem_lfd_ros.geometry.trajectory import MotionState, Stop, Trajectory
from riem_lfd_ros.robot.arm import Arm

BASE, TOOL = "panda_link0", "panda_hand_tcp"
JOINTS = [f"panda_joint{number}" for number in range(1, 8)]
FINGERS = ["panda_finger_joint1", "panda_finger_joint2"]
HOME = np.array([-0.4, 0.0, 0.0, -2.2, 0.0, 2.2, 0.4])
ELBOW_UP = np.array([0.0, -1.6, 1.6, -1.57, -1.57, -1.57])  # of the UR5
VELOCITY = np.array([2.175] * 4 + [2.61] * 3)
ACCELERATION = np.array([15.0, 7.5, 10.0, 12.5, 15.0, 20.0, 20.0])
JERK = 500 * ACCELERATION
SECOND, MILLISECOND = 10**9, 10**6


@cache
def panda_urdf():
    found = next(file for file in files("example-robot-data") if file.name == "panda.urdf")
    return Path(found.locate()).resolve()


@cache
def panda():
    return Arm.load(panda_urdf(), BASE, TOOL)


def ur5_urdf(more=""):
    """The UR5's text, with a frame `tcp`. Its meshes are in a folder above the Panda's URDF."""
    path = next(file for file in files("example-robot-data") if file.name == "ur5_robot.urdf")
    tcp = """<link name="tcp"/><joint name="tcp_joint" type="fixed">
    <parent link="tool0"/><child link="tcp"/><origin xyz="0 0 0.156"/></joint>"""
    return path.read_text().replace("</robot>", f"{tcp}{more}</robot>")


def line(start, shift, seconds=2.0, turn=(0.0, 0.0, 0.0), count=41):
    """A least-jerk move from rest to rest, by a shift and a rotation vector in the base frame."""
    u = np.linspace(0, 1, count)[:, None]
    s, ds = 10 * u**3 - 15 * u**4 + 6 * u**5, 30 * u**2 * (1 - u) ** 2 / seconds
    dds = 60 * u * (1 - u) * (1 - 2 * u) / seconds**2
    step = np.r_[shift, turn].astype(float)
    turned = multiply(Rotation.from_rotvec(s * step[3:]).as_quat(), np.asarray(start[3:]))
    poses = np.c_[start[:3] + s * step[:3], turned]
    return Trajectory(u[:, 0] * seconds, poses, ds * step, dds * step)


def detour(state: MotionState, goal, seconds=2.0):
    """One quintic from a moving state to rest at `goal`."""
    rest = np.zeros(6)
    ends = Trajectory(
        np.array([0.0, seconds]),
        np.array([state.pose, goal]),
        np.array([state.velocity, rest]),
        np.array([state.acceleration, rest]),
    )
    return ends.at(np.linspace(0, seconds, 41))


def chain(*parts):
    """Join trajectories that meet."""
    times, offset = [parts[0].times[:1]], 0.0
    for part in parts:
        times.append(part.times[1:] + offset)
        offset += part.duration
    rows = (
        np.vstack([getattr(parts[0], name)[:1], *(getattr(part, name)[1:] for part in parts)])
        for name in ("poses", "velocities", "accelerations")
    )
    return Trajectory(np.concatenate(times), *rows)


def pick_and_place(start, width=0.04):
    """Down, grasp, hold half a second, across, and let go."""
    down = line(start, (0, 0, -0.05), 1.0)
    hold = line(down.poses[-1], (0, 0, 0), 0.5, count=2)
    across = line(down.poses[-1], (0, 0.1, 0), 1.0)
    stops = (Stop("grasp", 1.0, 0.5, width, True), Stop("end", 2.5, 0.0, 0.08, False))
    return chain(down, hold, across), stops


def rejection(names, start, times, positions, velocities, accelerations, now, ours=JOINTS):
    """Why `joint_trajectory_controller` would reject a trajectory, or ""."""
    if sorted(names) != sorted(ours):
        return "the joint names are partial or unknown"
    if len(times) == 0:
        return "there are no points"
    if (np.diff(times) <= 0).any():
        return "the times do not strictly rise"
    if any(
        np.shape(rows) != (len(times), len(ours)) for rows in (positions, velocities, accelerations)
    ):
        return "a point lacks a joint"
    if np.abs(velocities[-1]).max() > np.finfo(np.float32).eps:
        return "the last velocity is not zero"
    if start != 0 and start + times[-1] * SECOND < now:
        return "it ends in the past"
    return ""


class TrajectoryController:
    """Runs the last trajectory that it accepted to its end, as `joint_trajectory_controller` does.

    Velocity is the cubic through the points' velocities and accelerations, and position the cubic
    through their positions and velocities. With a `period` it has that controller's ways too:

    - It takes a trajectory up at its next cycle, and commands what lies one cycle ahead.
    - Time passes at the speed scaling factor, but each new trajectory sets it to the clock's.
    - Before a first point it interpolates from its reference, plus `sag` if `from_measured`.
    - While inactive it drops trajectories and reports nothing, and it holds once activated.
    - With `reported` it states that factor whatever it does: 1 as a UR's own, or 0 as before 4.39.
    - Unless `timed`, as before 4.34, it does not say how much of its trajectory it has played.
    """

    def __init__(self, joints, period=0, names=JOINTS):
        self.names = names
        self.rest, self.period = np.array(joints, dtype=float), period
        self.windows, self.rejections, self.last_velocities = [], [], []
        self.from_measured, self.sag = False, np.zeros(len(names))
        self.reported, self.timed, self._meter = None, True, ScalingMeter()
        self._factors, self._inactive_since = [(0, 1.0)], None

    def receive(self, names, start, times, positions, velocities, accelerations, now):
        points = times, positions, velocities, accelerations
        if reason := rejection(names, start, *points, now, self.names):
            self.rejections.append(reason)
            return
        if self._inactive_since is not None:
            return
        self.last_velocities.append(np.abs(velocities[-1]).max())
        now += -now % (self.period or 1)
        start = start or now
        if self.period and (first := (now - start) / SECOND) < times[0]:
            before = self._reference(now) + self.from_measured * self.sag
            times, positions = np.r_[first, times], np.vstack([before, positions])
            velocities = np.vstack([self._reference(now, 1), velocities])
            accelerations = np.vstack([0 * before, accelerations])
        self._run(now, start, times, positions, velocities, accelerations)

    def scale(self, factor, now):
        self._factors.append((now, factor))

    def deactivate(self, now):
        self._hold(now, self.at(now))
        self._inactive_since = now

    def activate(self, now):
        self._hold(now, self.at(now) + self.sag)
        self._inactive_since = None

    def state(self, now):
        """What `controller_state` last said, or None for a controller with no `period`."""
        if not self.period:
            return None
        stamp = (self._inactive_since or now) - 1
        stamp -= stamp % self.period
        for cycle in range(stamp - CYCLES * self.period, stamp + 1, self.period):
            self._meter.hear(cycle, *self._report(cycle))
        reference = self._reference(stamp), self._reference(stamp, 1)
        return ControllerState(stamp, self.period, *reference, self.at(stamp), self._meter.factor)

    def _report(self, stamp):
        """The time from start of its feedback and of its reference, and its factor."""
        factor = next(factor for since, factor in reversed(self._factors) if since <= stamp)
        earlier = (window for window in reversed(self.windows) if window[0] <= stamp)
        arrival, start, _ = next(earlier, (stamp - stamp % SECOND,) * 3)
        played = arrival - start + round(self._scaled_time(arrival, stamp))
        times = (stamp - start, played) if self.timed else (0, 0)
        return *times, factor if self.reported is None else self.reported

    def sample(self, moments, order=0, ahead=None):
        """The commanded position, or with order 1 velocity, at rising moments in nanoseconds."""
        moments, ahead = np.asarray(moments), self.period if ahead is None else ahead
        result = np.tile(self.rest * (order == 0), (len(moments), 1))
        arrivals = [window[0] for window in self.windows]
        active = np.searchsorted(arrivals, moments, "right") - 1
        for index in set(active.tolist()) - {-1}:
            arrival, start, curves = self.windows[index]
            passed = self._scaled_time(arrival, moments[active == index])
            seconds = (arrival - start + ahead + passed) / SECOND
            result[active == index] = curves[order](np.clip(seconds, *curves[order].x[[0, -1]]))
        return result

    def _reference(self, moment, order=0):
        return self.sample([moment], order, ahead=0)[0]

    def _scaled_time(self, begin, ends):
        untils = [since for since, _ in self._factors[1:]] + [2**62]
        return sum(
            factor * np.maximum(np.minimum(ends, until) - max(begin, since), 0)
            for (since, factor), until in zip(self._factors, untils, strict=True)
        )

    def _hold(self, now, joints):
        rows = np.array([joints, joints])
        self._run(now, now, np.array([0.0, 1.0]), rows, 0 * rows, 0 * rows)

    def _run(self, now, start, times, positions, velocities, accelerations):
        curves = (
            CubicHermiteSpline(times, positions, velocities),
            CubicHermiteSpline(times, velocities, accelerations),
        )
        self.windows.append((now, start, curves))

    def at(self, moment):
        return self.sample([moment])[0]

    def rest_moment(self):
        """When the arm last moves."""
        start, curves = self.windows[-1][1:]
        moments = np.arange(self.windows[0][0], start + int(curves[0].x[-1] * SECOND), MILLISECOND)
        return int(moments[np.abs(self.sample(moments, 1)).max(axis=1) > 0][-1])

    def check_smooth(self, acceleration=ACCELERATION, jerk=JERK, max_velocity=VELOCITY):
        """Differentiate all that was commanded at 1 kHz, and hold it to the limits."""
        assert self.windows and not self.rejections
        assert max(self.last_velocities) == 0.0
        first, last = self.windows[0][0], self.windows[-1][0]
        moments = np.arange(first - 10 * MILLISECOND, last + 3 * SECOND, MILLISECOND)
        velocity = np.diff(self.sample(moments), axis=0) * 1000
        stated = self.sample(moments, 1)
        assert np.abs(velocity - (stated[1:] + stated[:-1]) / 2).max() < 1e-3
        assert (np.abs(velocity) <= max_velocity).all()
        assert (np.abs(np.diff(velocity, axis=0)) * 1e3 <= acceleration).all()
        assert (np.abs(np.diff(velocity, 2, axis=0)) * 1e6 <= jerk).all()
        assert np.abs(np.diff(velocity, 2, axis=0)).max() * 1e3 < 0.6, "acceleration jumps"
        assert not velocity[-1].any()


class Hand:
    """Fingers that move at 0.1 m/s and stall on an object."""

    def __init__(self):
        self.width = self.target = 0.08
        self.object_width = 0.04
        self.commands = []

    def command(self, width):
        self.target = width
        self.commands.append(width)

    def let_go(self):
        """What the fingers' controller does when it is activated again."""
        self.target = self.width

    def step(self, seconds):
        change = np.clip(self.target - self.width, -0.1 * seconds, 0.1 * seconds)
        self.width = float(max(self.width + change, self.object_width))
