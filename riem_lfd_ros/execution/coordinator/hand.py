"""Judge whether a skill may go on with what the hand holds."""

from collections.abc import Sequence

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.protocol import Hand, HandState
from riem_lfd_ros.robot.settings import FollowerSettings
from riem_lfd_ros.skill.stages import Stage


def check_hand(key_poses: Sequence[Stage], after: str, hand: Hand | None) -> None:
    """Raise `PlanError` where going on from `after` would carry nothing, or drop something.

    `hand` is None where the follower does not report it.
    """
    if hand is None:
        return
    done = [key_pose.name for key_pose in key_poses].index(after) + 1
    before, ahead = (
        [key_pose for key_pose in part if key_pose.gripper is not None]
        for part in (key_poses[:done], key_poses[done:])
    )
    grasp = before[-1] if before and before[-1].grasp else None
    opens_first = done == 1 and bool(before)
    grasps_next = grasp is None and (opens_first or (bool(ahead) and ahead[0].grasp))
    what = f"the object grasped at {hand.key_pose}" if hand.key_pose else "an object"
    way = "riem_lfd/plan_to_start"
    if any(key_pose.anchor for key_pose in key_poses):  # such a skill begins wherever the tool is
        way = "set resume_after to start, as `riem-lfd run --after start` does"
    cure = f"to start over, call riem_lfd/gripper/open, and then {way}"
    if hand.state is HandState.LOST and not grasps_next:
        raise PlanError(Code.OBJECT_LOST, f"the hand has lost {what}; {cure}", after=after)
    if grasp is not None and not _may_hold(hand, grasp):
        raise PlanError(
            Code.OBJECT_LOST,
            f"the hand does not hold what the skill grasps at {grasp.name}; {cure}",
            after=after,
        )
    if hand.state is HandState.HOLDING and grasps_next:
        raise PlanError(
            Code.HOLDING,
            f"the hand holds {what}, which the skill would drop; put it down and call "
            "riem_lfd/gripper/open, or name the last key pose done in the parameter resume_after",
            after=after,
        )


def _may_hold(hand: Hand, grasp: Stage) -> bool:
    if hand.state is not HandState.HOLDING:
        return False
    # Where no plan made the grasp, as after a restart of the follower, only the width can tell.
    if hand.key_pose or hand.width is None or not grasp.gripper:
        return True
    return abs(hand.width - grasp.gripper) <= FollowerSettings.grasp_tolerance
