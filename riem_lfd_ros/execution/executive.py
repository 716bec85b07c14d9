"""The decisions of one run of a task: what to plan with, whether it worked, and what to repeat.

`Policy` and the planner node both take them here. Whoever moves the arm reports the progress.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.judging import Judgement, has_own_place, judge
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.solids import Obstacle
from riem_lfd_ros.geometry.trajectory import Plan
from riem_lfd_ros.geometry.transforms import compose, invert
from riem_lfd_ros.learning.skill import Skill
from riem_lfd_ros.planning.detections import Detections, Shift
from riem_lfd_ros.planning.scene.placing import IN_HAND, Placement
from riem_lfd_ros.skill.world import WorldState

# The least shifts that matter: of an object that lies about, and of one in the hand.
MOVED, SLIPPED = Shift(0.003, 2.0), Shift(0.001, 1.0)
# Within these metres of a grasp the hand itself may nudge the part, and would chase it for ever.
AROUND, NUDGED = 0.02, Shift(0.012, 10.0)
OUT_OF_HAND = Shift(1.5 * IN_HAND, 180.0)
FLIPPED = Shift(math.inf, 20.0)
TOUCHING = 0.05  # metres from a contact, within which the hand itself may be what moves an object
GRASP_SECONDS = 0.25  # the tool and its load stand still for about this long before a grasp is done
SETTLE_SECONDS, LONGEST_SETTLING = 0.3, 1.5  # in which objects come to rest, and are seen there
CLEAR_OF_WORK = 0.1  # metres that the hand goes back before it tries again
PARTLY_DONE = 0.25  # of a guided object's way
MOST_COMBINATIONS = 4096  # of parts and targets that are compared
MOST_RETRIES = 100
RETRIED = (Code.MISPLACED, Code.OBJECT_LOST)


class Executive:
    """Compares the detections with one run of a skill, through its replans and retries.

    Attributes:
        done: The index of the last stage that is done.
        attempts: How many times the task, or a part of it, has been begun.
    """

    def __init__(
        self,
        skill: Skill,
        detections: Detections,
        given: Mapping[str, Array] | None = None,
        *,
        until: int | None = None,
        resumes: Executive | None = None,
    ) -> None:
        """Begin a run.

        Args:
            skill: Whose task it is.
            detections: Someone else keeps them up to date.
            given: Objects' poses that stand instead of what is detected.
            until: The index of the stage at which the run ends, if not the last.
            resumes: The interrupted run that this one goes on with.
        """
        self.skill, self.stages, self._detections = skill, skill.model.task.stages, detections
        self.done, self.attempts, self._given = 0, 1, dict(given or {})
        self._done_at, self._worked_at = -math.inf, math.inf
        self._grasp: Array | None = None  # the tool at a grasp whose hold is yet to be measured
        self._harmless: dict[str, Array] = {}
        self._planned: dict[int, Placement] = dict(resumes._planned) if resumes else {}
        self._end = len(self.stages) if until is None else until + 1
        self._indices = {stage.name: k for k, stage in enumerate(self.stages)}

    def index(self, name: str) -> int:
        """Return the index of a stage."""
        return self._indices[name]

    def needed(self, done: int) -> list[str]:
        """Return the objects that must be detected to plan the stages after one."""
        names = {name for stage in self.stages[done + 1 :] for name in stage.frame_objects}
        return sorted(names - {self.stages[done].carried, *self._given})

    def look(self, done: int, now: float, still_since: float | None = None) -> dict[str, Array]:
        """Return the objects to plan the stages after one with, or raise `PlanError`.

        Only a hand at rest tells how its load sits in it: `still_since` says since when it is.
        """
        self._detections.require(self.needed(done), now)
        seen, carried = self._seen(now), self.stages[done].carried
        if seen.pop(carried, None) is not None and still_since is not None:
            seen |= self._seen(now, still_since, [carried])
        return seen | self._given

    def choose_parts(self, tool: Array, now: float) -> None:
        """Where several parts of a kind are in view, keep to the nearest that is not in place."""
        names = [name for name in self.skill.objects if len(self._detections.parts(name)) > 1]
        if not names:
            return
        seen, parts, used = self._seen(now), {}, set()
        for name in names:
            own = self._detections.parts(name)
            parts[name] = own[np.argsort(np.linalg.norm(own[:, :3] - tool[:3], axis=1))]
        rows = itertools.product(*(range(len(parts[name])) for name in names))
        for row in itertools.islice(rows, MOST_COMBINATIONS):
            chosen = dict(zip(names, row, strict=True))
            scene = seen | {name: parts[name][k] for name, k in chosen.items()}
            for check in (check for check in judge(self.stages, scene, {}).checks if check.holds):
                pair = check.outcome.object, self.stages[check.stage].anchor
                used |= {(name, chosen[name]) for name in pair if name in chosen}
        for name in names:
            free = [k for k in range(len(parts[name])) if (name, k) not in used]
            if not free:
                message = f"every {name!r} in view is in place already, or has a part on it"
                raise PlanError(Code.COMPLETE, message, object=name)
            self._detections.keep_to(name, parts[name][free[0]])

    def adopt(self, plan: Plan) -> None:
        """Note that a plan of the task now runs."""
        if plan.scene is not None:
            placement = plan.scene.placement
            self._planned |= {k: placement for k in placement.outers if k > placement.request.done}

    def finish(self, done: int, tool: Array, now: float) -> None:
        """Note that a stage is done, with the tool at a pose. Objects are read anew from then."""
        self.done, self._done_at = done, now
        stage = self.stages[done]
        is_retreat = not any(s.touches or s.expects for s in self.stages[done + 1 : self._end])
        self._worked_at = min(self._worked_at, now) if is_retreat and now > -math.inf else math.inf
        self._grasp = tool if stage.grasp and stage.carried not in ("", *self._given) else None

    def changes(self, plan: Plan, done: int, tool: Array, now: float) -> dict[str, Array]:
        """Return the objects that are not where a plan takes them to be, after stage `done`."""
        if plan.scene is None:
            return {}
        world = plan.scene.placement.world_after(done)
        if self._detections.has_several(world.attached):
            self._detections.expect(world.attached, world.objects_at(tool)[world.attached])
        stages = plan.scene.model.task.stages[done + 1 : done + 2]
        is_around = any(s.grasp and math.dist(s.pose[:3], tool[:3]) < AROUND for s in stages)
        least = NUDGED if is_around else MOVED
        changes = self.moved(plan, done, self.followed(plan, done, tool), least, now)
        return changes | self._slipped(world, tool)

    def followed(self, plan: Plan, done: int, tool: Array) -> set[str]:
        """Return the objects that the stages ahead are relative to, and that the hand leaves be."""
        ahead = [k for k in range(done + 1, self._end) if self.stages[k].frame is not None]
        names = {name for k in ahead for name in self.stages[k].frame_objects}
        for k in ahead[:1]:
            there = plan.scene.model.task.stages[k].pose
            if self.stages[k].kind == "touch" and math.dist(there[:3], tool[:3]) < TOUCHING:
                names -= set(self.stages[k].touches)
        return names - set(self.stages[done].touches)

    def moved(
        self, plan: Plan, done: int, names: Iterable[str], least: Shift, now: float
    ) -> dict[str, Array]:
        """Return those of some objects that have moved by more than `least`."""
        expected, moved = plan.scene.placement.world_after(done).objects, dict[str, Array]()
        for name in (name for name in names if name not in self._given):
            places = [poses[name] for poses in (expected, self._harmless) if name in poses]
            if all(self._detections.has_left(name, at, least, now, self._done_at) for at in places):
                moved |= self._seen(now, names=[name])
        return moved

    def matter(self, changes: Mapping[str, Array], old: Plan, new: Plan) -> bool:
        """Whether changes move a key pose. Others, as a symmetric part's turn, are dismissed."""
        noise = [self._detections.tolerance(name, SLIPPED) for name in changes]
        least, first = Shift(*np.min(noise, axis=0) / 2), new.scene.placement.request.done + 1
        before, after = (plan.scene.model.task.stages[first : self._end] for plan in (old, new))
        if any(least.parts(a.pose, b.pose) for a, b in zip(before, after, strict=True)):
            return True
        self._harmless |= changes
        self._grasp = None
        return False

    def is_in_hand(self, plan: Plan, tool: Array, now: float) -> bool | None:
        """Return whether the attached object is seen where the hand holds it; None if unseen."""
        world = plan.scene.placement.world_after(self.done) if plan.scene else WorldState()
        seen = self._detections.pose(world.attached, now, now - GRASP_SECONDS)
        if seen is None or world.object_in_tool is None:
            return None
        return not OUT_OF_HAND.parts(seen, compose(tool, world.object_in_tool))

    def judge(self, now: float, since: float = -math.inf) -> Judgement:
        """Return how the objects that are seen since a time compare with the task's outcomes."""
        moved = {outcome.object for stage in self.stages for outcome in stage.expects}
        given = {name: pose for name, pose in self._given.items() if name not in moved}
        seen = {n: pose for n, pose in self._seen(now, since).items() if n not in self._given}
        return judge(self.stages, seen | given, self._planned)

    def outcome(self, now: float, arrived: float) -> Judgement | None:
        """Return the outcome once the motion has ended; None while the objects may yet settle."""
        if not any(stage.expects for stage in self.stages):
            return Judgement()
        # Objects that were left long ago have settled, and can be judged while the hand retreats.
        settled = max(self._worked_at + LONGEST_SETTLING, arrived)
        since = min(settled - SETTLE_SECONDS, arrived)
        if now < since + SETTLE_SECONDS:
            return None
        judgement = self.judge(now, since)
        is_final = judgement.verified and judgement.failure is None
        return judgement if is_final or now >= arrived + LONGEST_SETTLING else None

    def is_done_already(self, judgement: Judgement) -> bool:
        """Return whether all that the task does is seen to hold, so that it would only undo it."""
        measured = {check.outcome.object for check in judgement.checks}
        touched = {name for stage in self.stages for name in stage.touches}
        return touched <= measured and judgement.verified and all(c.holds for c in judgement.checks)

    def repeat_after(self, failure: PlanError, judgement: Judgement, holding: bool) -> int | None:
        """Return the stage after which to try again; None where that cannot help."""
        if failure.code not in RETRIED or not self.skill.objects:
            return None
        first = self.done
        failed = [c for c in judgement.checks if c.fails and c.stage <= self.done]
        if failure.code is Code.MISPLACED and failed:
            first, name = failed[0].stage, failed[0].outcome.object
            while first > 0 and name in self.stages[first - 1].touches:
                first -= 1
        if any(self._is_partly_done(check.stage, check.metres) for check in judgement.checks):
            return None
        grasps = [k for k, stage in enumerate(self.stages[: first + 1]) if stage.loads is not None]
        if grasps and self.stages[grasps[-1]].grasp:
            if holding and not any(s.loads is False for s in self.stages[first : self.done + 1]):
                return grasps[-1]
            first = grasps[-1]
        elif first == 0 or self.stages[0].carried:
            return None  # it was handed to the robot, which cannot pick it up
        return max(k for k in range(first) if k == 0 or self.stages[k].frame is not None)

    def skip_to(self, judgement: Judgement) -> int:
        """Return the last of the stages ahead whose work an earlier attempt has done for good."""
        done, final = self.done, judgement.final
        for check in judgement.checks if self.stages[done].loads is False else ():
            if check.stage > self.done:
                if not (check.holds and any(check is other for other in final)):
                    break
                done = check.stage if self.stages[check.stage].loads is False else done
        return done

    def way_back(self, plan: Plan, tool: Array, obstacles: Iterable[Obstacle]) -> Plan | None:
        """Return the way that the hand came, until it is clear of its work; None if it is."""
        skill = Skill(plan.scene.model) if plan.scene else self.skill
        stages, (nodes, places) = skill.model.task.stages, skill.model.main_route
        works = [
            k for k, s in enumerate(stages[: self.done + 1]) if s.touches or s.loads is not None
        ]
        if not works or np.linalg.norm(stages[works[-1]].pose[:3] - tool[:3]) > CLEAR_OF_WORK * 0.7:
            return None
        came = skill.model.roadmap.consensus[nodes][places[works[-1]] :: -1]
        is_clear = np.linalg.norm(came[:, :3] - came[0, :3], axis=1) >= CLEAR_OF_WORK
        return skill.plan(
            tool, came[is_clear.argmax() if is_clear.any() else -1], obstacles=obstacles
        )

    def width_after(self, done: int) -> float | None:
        """Return the last width that the stages up to one command."""
        widths = [stage.gripper for stage in self.stages[: done + 1] if stage.gripper is not None]
        return widths[-1] if widths else None

    def _seen(
        self, now: float, since: float = -math.inf, names: Iterable[str] | None = None
    ) -> dict[str, Array]:
        names = self.skill.objects if names is None else names
        poses = {name: self._detections.pose(name, now, since) for name in names}
        return {name: pose for name, pose in poses.items() if pose is not None}

    def _slipped(self, world: WorldState, tool: Array) -> dict[str, Array]:
        """Return the attached object, if it sits in the hand otherwise than was planned."""
        name, window = world.attached, (self._done_at - GRASP_SECONDS, self._done_at)
        seen = None if self._grasp is None else self._detections.pose_between(name, *window)
        if seen is None or self._grasp is None:
            return {}
        held = compose(compose(tool, invert(self._grasp)), seen)
        if world.object_in_tool is not None:
            expected = compose(tool, world.object_in_tool)
            is_flip = FLIPPED.parts(held, expected) and not OUT_OF_HAND.parts(held, expected)
            if is_flip or not self._detections.tolerance(name, SLIPPED).parts(held, expected):
                self._grasp = None
                return {}
        return {name: held}

    def _is_partly_done(self, k: int, metres: float | None) -> bool:
        """Return whether an object such as a door is half way: the same move would force it."""
        if metres is None or has_own_place(self.stages, k) or k not in self._planned:
            return False
        name, placement = self.stages[k].expects[0].object, self._planned[k]
        tool = placement.tools[placement.layout.last_framed(k)]
        lay = placement.worlds[0].objects.get(name)
        goal = placement.world_after(k).objects_at(tool).get(name)
        if lay is None or goal is None or metres <= self.stages[k].expects[0].tolerance:
            return False
        return metres < (1 - PARTLY_DONE) * math.dist(lay[:3], goal[:3])
