"""What the hand holds. It outlives plans, and is watched at rest as in motion."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from riem_lfd_ros.demonstrations.gripper import NOMINAL_STROKE
from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.follower.gripper import SAME_WIDTH, STILL_METRES, Gripper, narrowest
from riem_lfd_ros.execution.follower.playback import to_nanoseconds
from riem_lfd_ros.execution.protocol import Hand, HandState
from riem_lfd_ros.geometry.trajectory import Stop
from riem_lfd_ros.robot.settings import FollowerSettings

GRASP_CREEP = 0.002  # metres that a held object may yield after it was judged
NEAR_TARGET = 0.003  # metres from their target within which fingers are not resting on anything
START_OVER = "to start over, call riem_lfd/gripper/open and riem_lfd/plan_to_start"


@dataclass
class Load:
    """An object in the hand.

    Attributes:
        least: The width below which it is gone, in metres.
        tightest: The least width measured on it.
        key_pose, plan_id: Where it was grasped; "" and 0 if by no plan.
        release: The key pose at which that plan lets it go, or "".
        loss: Set once it is gone.
    """

    least: float
    tightest: float
    key_pose: str = ""
    plan_id: int = 0
    release: str = ""
    loss: PlanError | None = None


@dataclass
class GripperAction:
    """An opening or a grasp. `key_pose` is "" for one on request; `error` says why it failed."""

    width: float
    grasp: bool
    begun: int
    width_before: float
    key_pose: str = ""
    plan_id: int = 0
    release: str = ""
    passes: bool = False  # the plan goes on meanwhile
    over: bool = False
    error: PlanError | None = None


class HandSupervisor:
    """Works the gripper, and judges each grasp until its release. Times are in nanoseconds."""

    def __init__(self, gripper: Gripper | None, settings: FollowerSettings) -> None:
        self._gripper, self._settings = gripper, settings
        self._slack = settings.grasp_tolerance + GRASP_CREEP
        self._load: Load | None = None
        self._carried: Load | None = None  # the load that the present plan answers for
        self._action: GripperAction | None = None
        self._empty_at = 0.0  # where the last command leaves fingers that hold nothing
        self._widest = NOMINAL_STROKE
        self._squeezes = True

    @property
    def state(self) -> Hand | None:
        """What it holds; None with no gripper."""
        if self._gripper is None:
            return None
        width = self._width() if self._gripper.has_fingers else None
        if (load := self._load) is not None:
            state = HandState.LOST if load.loss else HandState.HOLDING
            return Hand(state, load.key_pose, load.plan_id, width)
        holds = self._action is None and self._may_hold()
        return Hand(HandState.HOLDING if holds else HandState.EMPTY, width=width)

    def tick(self, now: int) -> None:
        """Follow the gripper's action, which goes on if its plan stops, or else the load."""
        if self._gripper is None:
            return
        self._widest = max(self._widest, self._width())
        if (action := self._action) is None:
            self._watch()
            return
        try:
            if self._gripper.finished(now):
                self._judge(action)
                self._squeezes = True
            elif abs(now - action.begun) <= to_nanoseconds(self._settings.gripper_timeout):
                return
            else:
                self._gripper.cancel()
                seconds = self._settings.gripper_timeout
                raise PlanError(Code.GRIPPER, f"it did not finish in {seconds} s", timeout=seconds)
        except PlanError as error:
            where = f" at {action.key_pose}" if action.key_pose else ""
            message = f"the {'grasp' if action.grasp else 'gripper'} failed{where}: {error}"
            action.error = PlanError(error.code, message, key_pose=action.key_pose, **error.details)
        action.over, self._action = True, None

    def lose_squeeze(self) -> None:
        """Note a stop of the robot, after which the fingers' controller only holds their place."""
        self._squeezes = self._gripper is None or not self._gripper.has_fingers

    def admit(self, stops: Sequence[Stop], now: int) -> None:
        """Raise `PlanError` unless a plan through `stops` suits the gripper and what it holds."""
        if self._action is not None and not self._action.passes:
            raise PlanError(Code.BUSY, "the gripper is still moving")
        if not self._squeezes and (hand := self.state) and hand.state is HandState.HOLDING:
            raise PlanError(
                Code.GRIPPER,
                "the fingers no longer squeeze their object, since the robot's program stopped; "
                "call riem_lfd/gripper/close to grip it again, or take it and call "
                "riem_lfd/gripper/open",
            )
        if not (worked := [stop for stop in stops if stop.gripper is not None]):
            return
        first, load = worked[0], self._load
        self._require(now, f"the plan works the gripper at {first.name}, but ")
        held = load if load is not None and load.loss is None else None
        own_release = load is not None and load.release == first.name
        # An opening that only readies the hand comes at the start, or before the load's release.
        readies = not (first.grasp or own_release) and (
            first.time == 0
            or first.passes
            or any(load and load.release == stop.name for stop in worked[1:])
        )
        may_hold = self._action is None and self._may_hold()
        if (held and first.grasp) or (readies and (held or may_hold)):
            what = "holds an object" if held else f"may hold something, as {self._reading()}"
            raise PlanError(
                Code.HOLDING,
                f"the hand {what}, and the plan would {'grasp' if first.grasp else 'open it'} at "
                f"{first.name}; finish the skill, or take it and call riem_lfd/gripper/open",
                key_pose=first.name,
            )
        # An opening before a grasp needs no object: it may only widen the fingers.
        if first.grasp or readies or held or not (own_release or len(worked) == 1):
            return
        if load is not None or not self._may_hold():
            why = load.loss if load else f"the hand holds nothing; {START_OVER}"
            raise PlanError(
                Code.OBJECT_LOST,
                f"the plan releases an object at {first.name}, but {why}",
                key_pose=first.name,
            )

    def needed(self, stops: Sequence[Stop]) -> list[Stop]:
        """Return a plan's stops, without a first opening that would leave the hand as it is."""
        first = next((stop for stop in stops if stop.gripper is not None), None)
        hand = self.state if self._action is None else None  # moving fingers may only pass by
        if first is None or first.grasp or hand is None or hand.state is not HandState.EMPTY:
            return list(stops)
        assert first.gripper is not None
        wanted = min(first.gripper, self._open_width())
        is_open = hand.width is not None and abs(hand.width - wanted) < SAME_WIDTH
        return [replace(s, gripper=None) if s is first and is_open else s for s in stops]

    def begin_plan(self, stops: Sequence[Stop]) -> None:
        """Make an admitted plan answer for what the hand holds now."""
        if stops and self._load is None and self._action is None and self._may_hold():
            width = self._width()
            self._load = Load(narrowest(width, self._slack, self._settings), width)
        self._carried = None if self._load is None or self._load.loss else self._load

    def check_load(self, now: int | None = None) -> None:
        """Raise `PlanError` if the plan's load is lost or, given the time, is not measured."""
        if self._carried is not None:
            if self._carried.loss:
                raise self._carried.loss
            if now is not None:
                self._require(now, "the object may be lost, since ")

    def work(self, stops: Sequence[Stop], plan_id: int, now: int) -> GripperAction:
        """Begin the action of the first of a plan's remaining `stops`, or raise `PlanError`."""
        stop, *later = (stop for stop in stops if stop.gripper is not None)
        assert stop.gripper is not None
        self._require(now, f"the gripper cannot be worked at {stop.name}: ")
        action = self._begin(stop.gripper, stop.grasp, now)
        action.key_pose, action.plan_id = stop.name, plan_id
        action.release = next((each.name for each in later if not each.grasp), "")
        return action

    def request(self, close: bool, now: int) -> GripperAction:
        """Begin to open fully, or to close on whatever is there, or raise `PlanError`."""
        self._require(now, "the gripper cannot be worked: ")
        if self._action is not None:
            raise PlanError(Code.BUSY, "the gripper is still moving")
        if not close or (load := self._load) is None or load.loss:
            return self._begin(0.0 if close else self._open_width(), close, now)
        if self._squeezes:
            return GripperAction(0.0, True, now, self._width(), over=True)
        action = self._begin(load.tightest, True, now)
        action.key_pose, action.plan_id, action.release = load.key_pose, load.plan_id, load.release
        return action

    def _begin(self, width: float, grasp: bool, now: int) -> GripperAction:
        assert self._gripper is not None
        if grasp and (width <= self._settings.gripper_empty_width or not self._gripper.has_fingers):
            width = 0.0
        elif not grasp:
            stroke = self._gripper.stroke() or width
            width = min(width, stroke) if self._gripper.has_fingers else stroke
        if self._load is not None and self._load.loss:
            self._load = None
        self._action = GripperAction(width, grasp, now, self._width())
        target = self._gripper.command(width, grasp, now)
        if grasp:
            self._empty_at = target
        return self._action

    def _judge(self, action: GripperAction) -> None:
        """Note what a finished action has left in the hand, or raise `PlanError`."""
        assert self._gripper is not None
        settings, width, before = self._settings, self._width(), action.width_before
        as_shown = abs(width - action.width) <= settings.grasp_tolerance
        if not action.grasp:
            # A release of a few millimetres lies within the tolerance even if nothing has moved.
            stuck = self._load is not None and width < before + STILL_METRES
            if not as_shown or stuck:
                raise self._failure(action, "")
            self._load = self._carried = None
            self._empty_at = width
            return
        least = self._empty_at + settings.gripper_empty_width
        if width < least:
            if action.key_pose:
                raise self._failure(action, "it closed on nothing: ")
            return
        # On request, fingers that already rested on something need not move.
        closed = width < (before - STILL_METRES if action.key_pose else self._open_limit())
        if not (as_shown if action.width else closed or not self._gripper.has_fingers):
            raise self._failure(action, "")
        least = max(least, narrowest(action.width, self._slack, settings))
        self._load = Load(least, width, action.key_pose, action.plan_id, action.release)
        self._carried = self._load

    def _watch(self) -> None:
        if (load := self._load) is None or load.loss:
            return
        width = self._width()
        load.tightest = min(load.tightest, width)
        if not load.least <= width <= load.tightest + self._slack:
            message = f"the object is lost: {self._reading()}; {START_OVER}"
            load.loss = PlanError(Code.OBJECT_LOST, message, key_pose=load.key_pose, width=width)

    def _may_hold(self) -> bool:
        """Whether something unknown, as after a restart, may be what keeps the fingers apart."""
        width = self._width()
        partly_closed = self._settings.gripper_empty_width <= width < self._open_limit()
        return partly_closed and not (self._empty_at and abs(width - self._empty_at) < NEAR_TARGET)

    def _width(self) -> float:
        """Return the measured width; 0 until there is one."""
        return (self._gripper.width() if self._gripper else None) or 0.0

    def _open_width(self) -> float:
        return (self._gripper.stroke() if self._gripper else None) or self._widest

    def _open_limit(self) -> float:
        return self._open_width() - NEAR_TARGET

    def _require(self, now: int, lead: str) -> None:
        problem = self._gripper.problem(now) if self._gripper else "the parameter gripper is none"
        if problem:
            raise PlanError(Code.GRIPPER, lead + problem)

    def _reading(self, verb: str = "are") -> str:
        if self._gripper is not None and self._gripper.has_fingers:
            return f"the fingers {verb} at {1000 * self._width():.1f} mm"
        return "the tool has not let go" if self._may_hold() else "the tool's sensor feels nothing"

    def _failure(self, action: GripperAction, lead: str) -> PlanError:
        assert self._gripper is not None
        message = lead + self._reading("stopped")
        if action.width and self._gripper.has_fingers:
            wanted = "was shown" if action.key_pose else "is open, unless gripper_stroke says less"
            message += f", where {1000 * action.width:.1f} mm {wanted}"
        return PlanError(Code.GRIPPER, message, width=self._width(), expected=action.width)
