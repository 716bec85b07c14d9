"""Notice when the objects are no longer where a running plan takes them to be."""

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.coordinator.planner import NEW_MOTION
from riem_lfd_ros.execution.coordinator.sightings import Shift, Sightings, shift_between
from riem_lfd_ros.execution.coordinator.task import Task
from riem_lfd_ros.execution.protocol import NANOSECONDS, Feedback
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.transforms import compose, invert

# The least shifts that matter: of an object that lies about, and of one in the hand.
MOVED, SLIPPED = Shift(0.003, 2.0), Shift(0.001, 1.0)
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
        changes = self._moved(task, completed, tool, self._followed(task, completed), MOVED, now)
        carried = _carried(task, completed)
        if self._grasp is not None and carried and carried not in task.request.objects:
            window = self._done_at - GRASP_NANOSECONDS, self._done_at
            if (seen := self._sightings.pose_between(carried, *window)) is not None:
                held = compose(compose(tool, invert(self._grasp)), seen)
                tolerance = self._sightings.tolerance(carried, SLIPPED)
                expected = task.objects_at(completed, tool)
                if carried not in expected or tolerance.parts(held, expected[carried]):
                    changes[carried] = held
                else:
                    self._grasp = None
        return changes

    def last_moment_changes(self, task: Task, feedback: Feedback, now: int) -> dict[str, Array]:
        """Return the new pose of the object that the gripper is about to work on, if it has one."""
        assert feedback.state is not None
        completed, (tool, velocity, _) = feedback.completed, feedback.state
        ahead = [task.key_pose(name) for name in task.key_poses_ahead(completed)]
        # At a grasp the fingers may be what moves it, and they tell if it is not there.
        if not ahead or ahead[0].gripper is None or (ahead[0].grasp and not velocity.any()):
            return {}
        names = self._followed(task, completed) & {ahead[0].anchor}
        return self._moved(task, completed, tool, names, MISSED, now)

    def matter(self, changes: dict[str, Array], old: Task, new: Task) -> bool:
        """Whether changes move a key pose. Others, as a symmetric part's turn, are dismissed."""
        noise = [self._sightings.tolerance(name, SLIPPED) for name in changes]
        least, before = Shift(*np.min(noise, axis=0) / 2), old.key_poses_ahead()
        ahead = new.key_poses_ahead(new.after).items()
        if any(name not in before or least.parts(before[name], pose) for name, pose in ahead):
            return True
        self._harmless |= changes
        self._grasp = None
        return False

    def _moved(
        self, task: Task, completed: str, tool: Array, names: set[str], least: Shift, now: int
    ) -> dict[str, Array]:
        sightings, expected, moved = self._sightings, task.objects_at(completed, tool), {}
        for name in names:
            places = [poses[name] for poses in (expected, self._harmless) if name in poses]
            left = all(sightings.has_left(name, at, least, now, self._done_at) for at in places)
            if left and (pose := sightings.pose(name, now)) is not None:
                moved[name] = pose
        return moved

    @staticmethod
    def _followed(task: Task, completed: str) -> set[str]:
        ahead = [task.key_pose(name) for name in task.key_poses_ahead(completed)]
        names = {key_pose.anchor for key_pose in ahead} - {"", _carried(task, completed)}
        if task.after and ahead and ahead[0].gripper is None:
            last = task.key_pose(completed or task.after)
            names -= {last.anchor} & {ahead[0].anchor}  # the tool is at work on it, and may push it
        return names - set(task.request.objects)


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


def may_be_pushing(task: Task, feedback: Feedback, moved: dict[str, Array]) -> bool:
    """Whether the tool is so near its work that it would chase an object which it pushes."""
    assert feedback.state is not None
    completed, tool = feedback.completed, feedback.state.pose
    return any(
        task.key_pose(name).anchor in moved and np.linalg.norm(pose[:3] - tool[:3]) < TOUCHING
        for name, pose in list(task.key_poses_ahead(completed).items())[:1]
    )


def _carried(task: Task, completed: str) -> str:
    return task.key_pose(completed or task.after).carried if task.after else ""
