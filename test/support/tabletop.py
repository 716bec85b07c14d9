"""A `Policy` with a tool that follows it exactly, and the block of `Workcell`."""

import numpy as np
from support.workcell import BETWEEN_FINGERS, BLOCK, OPEN

from riem_lfd_ros import Observation, Policy
from riem_lfd_ros.geometry.transforms import compose, invert

FINGER_SPEED = 0.1


class Tabletop:
    """`objects` holds the true poses, and those whose names begin with "block" can be grasped.

    `camera(name, pose)` gives what is seen, or None. `events` lists each grasp and release.
    """

    def __init__(self, skill, objects, rate=20, **options):
        self.skill, self.objects, self.period = skill, dict(objects), 1 / rate
        self.pose, self.time = skill.key_poses[0].pose, 0.0
        self.width = self.target = OPEN
        self.in_hand, self.held, self.events, self.commands = None, "", [], []
        self.camera = lambda name, pose: pose
        self.policy = Policy(skill, **options)

    def observation(self):
        seen = {name: self.camera(name, pose) for name, pose in self.objects.items()}
        seen = {name: pose for name, pose in seen.items() if pose is not None}
        return Observation(self.time, self.pose, self.width, seen)

    def run(self, seconds):
        for _ in range(round(seconds / self.period)):
            command = self.policy.step(self.observation())
            self.commands.append(command)
            self.time, self.pose = self.time + self.period, command.pose
            if command.gripper is not None:
                self.target = 0.0 if command.grasp else command.gripper
            self._move_part()

    def run_until(self, condition, limit=120.0):
        deadline = self.time + limit
        while not condition():
            assert self.time < deadline, self.policy.result
            self.run(self.period)

    def result(self):
        self.run_until(lambda: self.policy.result)
        return self.policy.result

    def drop_part(self, pose):
        self.in_hand, self.objects[self.held] = None, pose

    def _move_part(self):
        if self.in_hand is not None:
            self.objects[self.held] = compose(self.pose, self.in_hand)
        between = [
            name
            for name, pose in self.objects.items()
            if name.startswith("block")
            and np.linalg.norm(pose[:3] - self.pose[:3]) < BETWEEN_FINGERS
            and self.width >= BLOCK
        ]
        step = FINGER_SPEED * self.period
        self.width += np.clip(self.target - self.width, -step, step)
        self.width = max(self.width, BLOCK if between else 0.0)
        pressed = bool(between) and self.width == BLOCK and self.target < BLOCK
        if pressed != (self.in_hand is not None):
            self.events.append(("grasp" if pressed else "release", self.pose))
            self.held = between[0] if pressed else self.held
            self.in_hand = compose(invert(self.pose), self.objects[self.held]) if pressed else None
