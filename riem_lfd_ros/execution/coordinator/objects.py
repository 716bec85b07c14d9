"""When an object's move needs a new approval, or comes too late for a replan."""

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.coordinator.task import Task
from riem_lfd_ros.execution.executive import TOUCHING
from riem_lfd_ros.execution.protocol import Feedback
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.planning.detections import Shift

# A key pose that moves further than this makes a new motion.
NEW_MOTION = Shift(0.03, 15.0)
# A shift that spoils a grasp or a release which no replan can precede.
MISSED = Shift(0.01, 10.0)


def last_moment_changes(task: Task, feedback: Feedback, now: float) -> dict[str, Array]:
    """Return the new pose of the object that the gripper is about to work on, if it has one."""
    assert feedback.state is not None
    ahead = [task.key_pose(name) for name in task.key_poses_ahead(feedback.completed)]
    if not ahead or ahead[0].until != "gripper":
        return {}
    executive, done = task.inputs.executive, task.done(feedback.completed)
    if not feedback.state.velocity.any():
        # At a grasp the fingers may be what moves it, and they tell if it is not there.
        if ahead[0].grasp:
            return {}
        # No stop undoes a release. Where the part is in view, the outcome tells, and is retried.
        is_seen = executive.is_in_hand(task.plan, feedback.state.pose, now) is not None
        if ahead[0].expects and is_seen:
            return {}
    names = executive.followed(task.plan, done, feedback.state.pose) & {ahead[0].anchor}
    return executive.moved(task.plan, done, names, MISSED, now)


def new_motion(old: Task, new: Task, cause: str) -> PlanError | None:
    """Return why a replan needs a new approval, if it does."""
    for name, pose in new.key_poses_ahead().items():
        if name in old.approved and NEW_MOTION.parts(old.approved[name], pose):
            metres, degrees = Shift.between(old.approved[name], pose)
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
