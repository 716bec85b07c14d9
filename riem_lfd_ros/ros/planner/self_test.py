"""What the planner tells `riem-lfd doctor`."""

from functools import partial

from riem_lfd_ros.execution.coordinator.connections import Connections
from riem_lfd_ros.execution.readiness import Check, Level, SelfTest, attempt
from riem_lfd_ros.planning.detections import Detections
from riem_lfd_ros.ros.planner.skills import SkillParameters


def planner_self_test(
    skills: SkillParameters, connections: Connections, detections: Detections
) -> SelfTest:
    """Check the skill, the tool's pose and each object that the skill needs."""
    served = skills.served

    def pose() -> str:
        connections.tool_pose(served)
        return "the planner knows where the tool is"

    def seen(name: str) -> str:
        detections.require([name], connections.seconds())
        return f"{name} is in view"

    checks = [Check("skill", str(served.folder))]
    if not skills.is_chosen:
        cure = f"name one in the request or the parameter skill: {', '.join(skills.library)}"
        checks = [Check("skill", "none is chosen", Level.WARNING, cure)]
    cure = "publish the tool on TF or current_pose, as the follower does with publish_pose"
    checks.append(attempt("pose", pose, cure))
    connections.read_objects()
    cure = "bring it into view, and start the node that publishes its pose"
    checks += [attempt("objects", partial(seen, name), cure) for name in served.objects]
    if not served.objects:
        checks.append(Check("objects", "the skill needs none"))
    facts = {"base_frame": served.base_frame, "tool_frame": served.tool_frame}
    works_gripper = any(key_pose.gripper is not None for key_pose in served.key_poses)
    return SelfTest(checks, facts | {"works_gripper": str(works_gripper)})
