"""Read requests, and the tool's current pose, in the skill's base frame."""

import time

import numpy as np
from geometry_msgs.msg import Pose, PoseArray, PoseStamped
from nav_msgs.srv import GetPlan
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.coordinator.skills import SPEED_FACTORS, ServedSkill
from riem_lfd_ros.execution.coordinator.task import Purpose, Request
from riem_lfd_ros.execution.executive import MOST_RETRIES
from riem_lfd_ros.execution.protocol import NANOSECONDS
from riem_lfd_ros.geometry.poses import UNIT_TOLERANCE, Array, pose_distance
from riem_lfd_ros.geometry.solids import UPRIGHT
from riem_lfd_ros.planning.requests import MAX_VIA_POSES
from riem_lfd_ros.ros.common.frames import FrameError, Frames, Transform
from riem_lfd_ros.ros.common.parameters import declare
from riem_lfd_ros.ros.common.run_options import RunOptions
from riem_lfd_ros.ros.common.running import steady_clock
from riem_lfd_ros.ros.messages import KEY_POSE_FRAME, from_pose, to_pose

POSE_TOPIC = "current_pose"
POLL_SECONDS = 0.1
MAX_FRAME_LENGTH = 256
MAX_METRES = 1e6


def is_untouched(message: PoseStamped) -> bool:
    """Whether a field was left out. The origin of a named frame is a pose like any other."""
    return not message.header.frame_id and message.pose == Pose()


class _NeverSpun(ReentrantCallbackGroup):
    def can_execute(self, entity: object) -> bool:
        return False


class LatestPose:
    """The newest message on `current_pose`.

    A Franka sends a thousand a second, and a callback for each would take a whole core. So the
    executor leaves this subscription alone, and the one message in its queue is taken on demand.
    """

    def __init__(self, node: Node) -> None:
        # Best effort hears a publisher of either kind.
        qos = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        self._subscription = node.create_subscription(
            PoseStamped, POSE_TOPIC, lambda _: None, qos, callback_group=_NeverSpun()
        )
        self._message: PoseStamped | None = None
        self._arrival = 0.0
        node.create_timer(POLL_SECONDS, self.take, clock=steady_clock())

    def take(self) -> tuple[PoseStamped | None, float]:
        """Return it, and the seconds since it arrived, since its stamp may be of another clock."""
        with self._subscription.handle:
            taken = self._subscription.handle.take_message(PoseStamped, False)
        if taken is not None:
            self._message, self._arrival = taken[0], time.monotonic()
        return self._message, time.monotonic() - self._arrival


class RequestReader:
    """Turns messages into checked poses and requests. No call waits."""

    def __init__(self, node: Node, frames: Frames) -> None:
        self._node, self._frames = node, frames
        self._source = declare(
            node,
            "pose_source",
            "auto",
            "Where the current pose comes from; auto tries TF, then the current_pose topic",
            choices=("auto", "tf", "topic"),
        )
        self._max_age = declare(
            node,
            "max_pose_age",
            1.0,
            "Greatest age of the current pose, or of a transform that a request needs, s",
            limits=(0.1, 3600.0),
        )
        self.headroom = declare(
            node,
            "limit_headroom",
            1.0,
            "The factor by which a request's speed factor may raise the speed limits",
            limits=(1.0, SPEED_FACTORS[1]),
        )
        self.retries = declare(
            node,
            "retries",
            2,
            "How often a failed task is tried again, where the follower has auto_execute",
            limits=(0, MOST_RETRIES),
        )
        self._topic = None if self._source == "tf" else LatestPose(node)

    def service_request(self, message: GetPlan.Request, served: ServedSkill) -> Request:
        """Return what a call of `plan_geodesic` asks for, or raise `PlanError`."""
        tolerance, start, goal = float(message.tolerance), None, None
        if not 0 <= tolerance < MAX_METRES:
            raise PlanError(
                Code.INVALID_REQUEST, f"the tolerance must be 0 or more metres, got {tolerance:g}"
            )
        if not is_untouched(message.goal):
            goal = self.read_goal(message.goal, served)
        stated, options = message.start, RunOptions.from_frame(message.start.header.frame_id)
        if options is not None:
            if stated.pose != Pose() or (options.after and goal is not None):
                raise PlanError(
                    Code.INVALID_REQUEST,
                    "a start with options or the last key pose done has no pose, and the last key "
                    "pose done goes with no goal",
                )
            stated = PoseStamped()
        if not is_untouched(stated):
            start = self.read(stated.pose, stated.header.frame_id, served, "the start")
        self._check_one_frame(served, stated, message.goal.header.frame_id)
        options = options or RunOptions()
        objects = {
            name: self.read(to_pose(np.array(pose)), "", served, f"object {name!r:.100}")
            for name, pose in options.objects.items()
        }
        return Request(
            served.at_speed(options.speed, self.headroom),
            Purpose.SKILL if goal is None else Purpose.GOAL,
            start,
            goal,
            tolerance=tolerance,
            after=options.after,
            objects=objects,
            retries=min(options.retries, MOST_RETRIES),
        )

    def via_request(self, message: PoseArray, served: ServedSkill) -> Request:
        """Return what a message on `riem_lfd/via_poses` asks for, or raise `PlanError`."""
        count = len(message.poses)
        if not 1 <= count <= MAX_VIA_POSES:
            raise PlanError(
                Code.INVALID_REQUEST,
                f"riem_lfd/via_poses takes 1 to {MAX_VIA_POSES} poses, got {count}",
            )
        *via, goal = (
            self.read(pose, message.header.frame_id, served, f"pose {number} of {count}")
            for number, pose in enumerate(message.poses, 1)
        )
        self._check_one_frame(served, PoseStamped(), message.header.frame_id)
        return Request(served, Purpose.GOAL, goal=goal, via=tuple(via))

    def read(
        self, message: Pose, frame: str, served: ServedSkill, what: str, stamp: int = 0
    ) -> Array:
        """Return a pose given in `frame`, or in the base frame, as that lay at `stamp` or last."""
        pose = from_pose(message)
        if not (np.abs(pose) < MAX_METRES).all():
            raise PlanError(
                Code.INVALID_REQUEST,
                f"{what} holds a number that is not finite or is huge: {pose.tolist()}",
            )
        length = np.linalg.norm(pose[3:])
        if abs(length - 1) > UNIT_TOLERANCE:
            raise PlanError(
                Code.INVALID_REQUEST,
                f"the quaternion of {what}, {pose[3:].tolist()}, has length {length:.3g}, not 1"
                + ("; a w that is left out is 1, so write w: 0.0" if pose[6] == 1 else ""),
            )
        if len(frame) > MAX_FRAME_LENGTH:
            raise PlanError(
                Code.INVALID_REQUEST,
                f"the frame of {what} is over {MAX_FRAME_LENGTH} characters long",
            )
        pose[3:] /= length
        if not (frame and served.base_frame):
            return pose
        try:
            if stamp:
                return self._frames.lookup(served.base_frame, frame, stamp).apply(pose)
            return self._transform(served.base_frame, frame).apply(pose)
        except FrameError as error:
            raise PlanError(Code.FRAME, f"{what} cannot be used: {error}") from error

    def read_goal(self, message: PoseStamped, served: ServedSkill) -> Array | str:
        """Return a key pose's name, a pose, or a position where the orientation was left out.

        A message cannot tell that from the identity, which stands where the skill shows it.
        """
        frame = message.header.frame_id
        if frame.startswith(KEY_POSE_FRAME):
            if message.pose != Pose():
                raise PlanError(
                    Code.INVALID_REQUEST,
                    "a goal that names a key pose must leave its pose untouched",
                )
            return frame.removeprefix(KEY_POSE_FRAME)
        pose = self.read(message.pose, frame, served, "the goal")
        in_base = frame.lstrip("/") in ("", served.base_frame) or not served.base_frame
        if in_base and tuple(from_pose(message.pose)[3:]) == UPRIGHT:
            shown = np.concatenate(served.skill.demonstrations)
            beside = shown[np.linalg.norm(shown[:, :3] - pose[:3], axis=1).argmin()]
            reach = served.skill.settings.planning.reach
            turn_alone = pose_distance(np.r_[beside[:3], UPRIGHT], beside)
            if min(turn_alone, pose_distance(shown, pose).min()) > reach:
                return pose[:3]
        return pose

    def _check_one_frame(self, served: ServedSkill, start: PoseStamped, goal_frame: str) -> None:
        """A skill that names no frame takes poses as they come, so they must share one."""
        if is_untouched(start):
            start = self._latest()[0] or start
        frames = start.header.frame_id, goal_frame
        named = {f.lstrip("/") for f in frames if not f.startswith(KEY_POSE_FRAME)} - {""}
        if len(named) > 1 and not served.base_frame:
            raise PlanError(
                Code.FRAME,
                f"the request is in two frames, {' and '.join(map(repr, sorted(named)))}"
                ", and the skill names none; set the parameter base_frame",
            )

    def current(self, served: ServedSkill) -> Array:
        """Return where the tool is, or raise `PlanError` with what each source lacks."""
        problems = []
        for name, read in (("tf", self._from_tf), ("topic", self._from_topic)):
            if self._source in ("auto", name):
                try:
                    return read(served)
                except (PlanError, FrameError) as error:
                    problems.append(str(error))
        raise PlanError(
            Code.NO_STATE, f"the current pose is unknown: {'; '.join(reversed(problems))}"
        )

    def _latest(self) -> tuple[PoseStamped | None, float]:
        return (None, 0.0) if self._topic is None else self._topic.take()

    def _from_topic(self, served: ServedSkill) -> Array:
        topic = self._node.resolve_topic_name(POSE_TOPIC)
        message, age = self._latest()
        if message is None:
            raise PlanError(Code.NO_STATE, f"nothing has arrived on {topic}")
        if age > self._max_age:
            raise PlanError(Code.NO_STATE, f"the last pose on {topic} is {self._too_old(age)}")
        return self.read(message.pose, message.header.frame_id, served, f"the pose on {topic}")

    def _from_tf(self, served: ServedSkill) -> Array:
        if not (served.base_frame and served.tool_frame):
            raise PlanError(
                Code.FRAME, "TF needs the parameters base_frame and tool_frame for this skill"
            )
        return self._transform(served.base_frame, served.tool_frame).pose

    def _transform(self, target: str, source: str) -> Transform:
        transform = self._frames.lookup(target, source)
        age = (self._node.get_clock().now().nanoseconds - transform.nanoseconds) / NANOSECONDS
        if transform.nanoseconds and abs(age) > self._max_age:
            raise FrameError(
                f"the transform from frame {source!r} to frame {target!r} is {self._too_old(age)}"
                + ("; check use_sim_time" if not 0 < age < 1e6 else "")
            )
        return transform

    def _too_old(self, age: float) -> str:
        return f"{age:.1f} s old (max_pose_age is {self._max_age:g} s)"
