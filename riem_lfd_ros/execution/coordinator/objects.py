"""Notice when the objects are no longer where a running plan takes them to be."""

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.coordinator.planner import NEW_MOTION
from riem_lfd_ros.execution.coordinator.sightings import Shift, Sightings, shift_between
from riem_lfd_ros.execution.coordinator.task import Task
from riem_lfd_ros.execution.protocol import NANOSECONDS, Feedback
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.transforms import compose, invert

# The least shifts that matter: of an object that lies about, of one in the hand and of a key pose.
MOVED, SLIPPED = Shift(0.003, 2.0), Shift(0.001, 1.0)
SAME_KEY_POSE = Shift(0.0005, 0.5)
# A shift that spoils a grasp or a release which no replan can precede.
MISSED = Shift(0.01, 10.0)
# Within these metres of a key pose, the hand itself may be what moves the object.
TOUCHING = 0.05
# The tool and what it holds stand still for about this long before a grasp is done.
GRASP_NANOSECONDS = NANOSECONDS // 4


class ObjectWatch:
    """Compares the sightings with one task, for as long as it runs and through its replans."""

    def __init__(self, sightings: Sightings) -> None:
        self._sightings = sightings
        self._done = ""
        self._done_at = 0
        self._grasp: Array | None = None
        self._harmless: dict[str, Array] = {}

    def hear(self, task: Task, feedback: Feedback) -> None:
        """Note when a key pose is done: the objects are read anew from then on."""
        if feedback.completed and feedback.completed != self._done:
            self._done, self._done_at = feedback.completed, feedback.stamp
            pose = task.key_poses_ahead().get(self._done)
            self._grasp = pose if pose is not None and task.key_pose(self._done).grasp else None

    def changes(self, task: Task, completed: str, tool: Array, now: int) -> dict[str, Array]:
        """Return the new poses of the objects that matter, for a replan from `tool`."""
        expected, changes = task.objects_at(completed, tool), {}
        for name in self._followed(task, completed):
            places = [poses[name] for poses in (expected, self._harmless) if name in poses]
            if all(self._sightings.has_left(name, at, MOVED, now, self._done_at) for at in places):
                changes[name] = self._sightings.pose(name, now)
        carried = _carried(task, completed)
        if self._grasp is not None and carried and carried not in task.request.objects:
            window = self._done_at - GRASP_NANOSECONDS, self._done_at
            if (seen := self._sightings.pose_between(carried, *window)) is not None:
                held = compose(compose(tool, invert(self._grasp)), seen)
                tolerance = self._sightings.tolerance(carried, SLIPPED)
                if carried not in expected or tolerance.parts(held, expected[carried]):
                    changes[carried] = held
                else:
                    self._grasp = None
        return {name: pose for name, pose in changes.items() if pose is not None}

    def dismiss(self, changes: dict[str, Array]) -> None:
        """Take changes that moved no key pose as no news, such as a symmetric part's turn."""
        self._harmless |= changes
        self._grasp = None

    def check_last_moment(self, task: Task, completed: str, now: int) -> None:
        """Raise `PlanError` where the gripper is about to work on an object that has gone."""
        for name in list(task.key_poses_ahead(completed))[:1]:
            key_pose = task.key_pose(name)
            if key_pose.gripper is None or key_pose.anchor not in self._followed(task, completed):
                return
            expected, anchor = task.objects_at(completed, task.plan.poses[0]), key_pose.anchor
            places = [poses[anchor] for poses in (expected, self._harmless) if anchor in poses]
            if places and all(self._sightings.has_left(anchor, at, MISSED, now) for at in places):
                raise PlanError(
                    Code.OBJECT_MOVED,
                    f"object {anchor!r} moved just before {name}, too late for a replan; ask again",
                    object=anchor,
                    key_pose=name,
                )

    @staticmethod
    def _followed(task: Task, completed: str) -> set[str]:
        ahead = [task.key_pose(name) for name in task.key_poses_ahead(completed)]
        names = {key_pose.anchor for key_pose in ahead} - {"", _carried(task, completed)}
        if task.after and ahead and ahead[0].gripper is None:
            last = task.key_pose(completed or task.after)
            names -= {last.anchor} & {ahead[0].anchor}  # the tool is at work on it, and may push it
        return names - set(task.request.objects)


def moves_a_key_pose(old: Task, new: Task) -> bool:
    """Whether a replan puts any key pose elsewhere."""
    before = old.key_poses_ahead()
    return any(
        name not in before or SAME_KEY_POSE.parts(before[name], pose)
        for name, pose in new.key_poses_ahead().items()
    )


def new_motion(old: Task, new: Task, cause: str) -> PlanError | None:
    """Return why a replan needs a new approval, if it does."""
    for name, pose in new.key_poses_ahead().items():
        if name in old.approved and NEW_MOTION.parts(old.approved[name], pose):
            metres, degrees = map(float, shift_between(old.approved[name], pose))
            return PlanError(
                Code.OBJECT_MOVED,
                f"{cause}, so key pose {name} is {1000 * metres:.0f} mm and {degrees:.0f}° from "
                "where it was approved; ask again to go there",
                key_pose=name,
                distance=metres,
                angle=np.radians(degrees),
            )
    return None


def may_be_pushing(task: Task, completed: str, tool: Array, moved: dict[str, Array]) -> bool:
    """Whether the tool is so near its work that it would chase an object which it pushes."""
    return any(
        task.key_pose(name).anchor in moved and np.linalg.norm(pose[:3] - tool[:3]) < TOUCHING
        for name, pose in list(task.key_poses_ahead(completed).items())[:1]
    )


def _carried(task: Task, completed: str) -> str:
    return task.key_pose(completed or task.after).carried if task.after else ""
