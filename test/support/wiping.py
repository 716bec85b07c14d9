"""A synthetic wipe that was shown with force, and an arm that is a spring behind a delay."""

from collections import deque
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation
from support.skills import QUICK
from support.tabletop import Tabletop

from riem_lfd_ros import Demonstration, Observation, train

SURFACE, SHOWN = 0.1, 30.0
BIAS, WEIGHT = np.array([3.0, -2.0, 1.0]), np.array([0, 0, -9.0])


def unzeroed(poses, forces):
    """Return the wrenches of a sensor that has a bias, and a tool that has a weight."""
    forces = forces + WEIGHT + Rotation.from_quat(poses[..., 3:]).apply(BIAS.copy())
    return np.concatenate([forces, 0 * forces], axis=-1)


def wipe(newtons=SHOWN, aside=0.0):
    """Come down while turning, wipe 20 cm against friction, and lift off."""
    times = np.linspace(0, 6, 301)
    x = np.interp(times, [2, 4.5], [0.4, 0.6])
    z = SURFACE + np.interp(times, [0, 2, 4.5, 6], [0.1, 0, 0, 0.08])
    half = np.interp(times, [0, 1.2], [0.4, 0])
    poses = np.c_[x, 0 * x + aside, z, np.cos(half), np.sin(half), 0 * x, 0 * x]
    forces = np.outer(z <= SURFACE, [-0.3 * newtons, 0, newtons])
    return Demonstration(poses, times, wrenches=unzeroed(poses, forces))


@cache
def wiping():
    shown = [wipe(SHOWN + 2 * k, 0.002 * k) for k in (-1, 0, 1)]
    return train(shown, settings=QUICK, progress=False)


class Sprung(Tabletop):
    """The tool meets a surface at `height`, through `stiffness` N/m and `delay` seconds late.

    `sensor(wrench)` gives what is read, and `forces` lists the true newtons at each step.
    The tool gives way along y by `slide` times as much as along z.
    """

    def __init__(self, skill, objects=(), height=SURFACE, stiffness=1e4, delay=0.1, rate=50):
        super().__init__(skill, objects, rate)
        self.height, self.stiffness, self.forces = height, stiffness, []
        self.sensor, self.slide = lambda wrench: wrench, 0.0
        self._sent = deque([self.pose], maxlen=1 + round(delay * rate))

    def observation(self):
        self._sent.append(self.pose)
        self.pose = self._sent[0].copy()
        depth = max(self.height - self.pose[2], 0.0)
        self.pose[1:3] += self.slide * depth, depth
        self._reached = self.pose
        self.forces.append(self.stiffness * depth)
        wrench = self.sensor(unzeroed(self.pose, np.array([0, 0, self.forces[-1]])))
        return Observation(**vars(super().observation()) | {"wrench": wrench})

    def _move_part(self):
        command, self.pose = self.pose, self._reached
        super()._move_part()
        self.pose = command
