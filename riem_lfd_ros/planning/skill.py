"""A trained skill: what a user plans with."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from riem_lfd_ros.compiled import showing_progress
from riem_lfd_ros.demonstrations.findings import Verdict
from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.solids import Obstacle, checked_obstacles
from riem_lfd_ros.geometry.trajectory import MotionState, Plan, Trajectory
from riem_lfd_ros.planning import approach
from riem_lfd_ros.planning.clearance import Clearances
from riem_lfd_ros.planning.editable import Editable
from riem_lfd_ros.planning.geodesics import Geodesics
from riem_lfd_ros.planning.goals import plan_to_goal
from riem_lfd_ros.planning.reaching import check_arm_follows, check_start, within_reach
from riem_lfd_ros.planning.requests import Place, checked_via, key_index, resolve, resolve_pairs
from riem_lfd_ros.planning.scene.detours import with_detours
from riem_lfd_ros.planning.scene.placing import SceneRequest
from riem_lfd_ros.planning.scene.scenes import NamedPoses, PlacedModel, Scenes
from riem_lfd_ros.planning.takeover import checked_state
from riem_lfd_ros.planning.warming import try_every_request
from riem_lfd_ros.planning.whole_skill import WholeSkillPlanner, check_can_open
from riem_lfd_ros.robot.tracking import ArmState
from riem_lfd_ros.settings import Settings
from riem_lfd_ros.skill import storage
from riem_lfd_ros.skill.model import Model, check_pace
from riem_lfd_ros.skill.stages import Stage
from riem_lfd_ros.skill.summary import findings_of

if TYPE_CHECKING:
    from riem_lfd_ros.robot.arm import Arm


class PlanningSkill(Editable):
    """All of a `Skill` that needs no training."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._geodesics, self._is_warm = Geodesics(model), False

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Read the skill in `folder`, of any released format, or raise `SkillError`."""
        return cls(storage.load_model(Path(folder)))

    def save(self, folder: str | Path) -> None:
        """Write the skill to `folder`, atomically, or raise `SkillError`.

        It may replace a skill, and nothing else.
        """
        storage.save_model(self.model, Path(folder))

    @property
    def base_frame(self) -> str:
        """The frame of all poses; empty where the recordings name none."""
        return self.model.base_frame

    @property
    def tool_frame(self) -> str:
        """The frame whose pose is planned; empty where the recordings name none."""
        return self.model.tool_frame

    @property
    def seed(self) -> int:
        """The seed that it was trained with."""
        return self.model.seed

    @property
    def settings(self) -> Settings:
        """The settings that it was trained with, and plans with."""
        return self.model.settings

    @property
    def demonstrations(self) -> list[Array]:
        """The (N, 7) cleaned paths that the corridor lies around."""
        return [segment.copy() for segment in self.model.roadmap.segments]

    @property
    def stages(self) -> tuple[Stage, ...]:
        """What the task consists of, from "start" to "end"."""
        return tuple(replace(stage, pose=stage.pose.copy()) for stage in self.model.task.stages)

    @property
    def key_poses(self) -> tuple[Stage, ...]:
        """The poses that the whole skill reaches. Each is the end of a stage, and its `pose`."""
        return self.stages

    @property
    def verdict(self) -> Verdict:
        """What training found, and whether the skill is `ready`."""
        return Verdict(tuple(findings_of(self.model.quality)))

    @property
    def objects(self) -> tuple[str, ...]:
        """The names of the objects that its plans need, in the order of their use."""
        return self.model.task.objects

    @property
    def shown_objects(self) -> dict[str, Array]:
        """The (7,) pose of each object in the reference scene, where `key_poses` lie."""
        return {name: pose.copy() for name, pose in self.model.objects.items()}

    @property
    def is_timed(self) -> bool:
        """Whether its recordings showed a pace. Without one, plans run at the limits."""
        return self.model.roadmap.is_timed

    def placed(self, objects: NamedPoses | None = None, at: NamedPoses | None = None) -> Self:
        """Return the skill fixed to one scene: it needs no objects, and follows none.

        Args:
            objects: As for `plan`.
            at: Likewise.

        Raises:
            PlanError: An object or a key pose cannot be used.
        """
        if not (self.objects or objects or at):
            return self
        return type(self)(self._scenes.placed(self._scenes.request(objects, at)).model)

    def with_settings(self, /, **changes: object) -> Self:
        """Return the skill with other planning settings, such as `max_speed=0.1`.

        Raises:
            SettingsError: A setting is unknown or out of range, or could have no effect.
        """
        settings = replace(self.settings, planning=self.settings.planning.changed(changes))
        if "pace" in changes:
            check_pace(self.model.roadmap, settings.planning)
        return type(self)(replace(self.model, settings=settings))

    def plan(
        self,
        start: Place | MotionState | None = None,
        goal: Place | None = None,
        *,
        via: Iterable[Place] = (),
        obstacles: Iterable[Obstacle] = (),
        tolerance: float = 0.0,
        after: str | None = None,
        objects: NamedPoses | None = None,
        at: NamedPoses | None = None,
        previous: Plan | None = None,
        variant: int | None = None,
        arm: Arm | ArmState | None = None,
        joints: ArrayLike | None = None,
        neighbours: NamedPoses | None = None,
    ) -> Plan:
        """Return a checked, timed plan, or raise `PlanError`.

        Args:
            start: `x y z qx qy qz qw`, a bare position or a key pose's name. A `MotionState` makes
                the plan begin with its velocity and acceleration. The default is the skill's start.
            goal: A pose, position or name. With none, the plan is the rest of the skill.
            via: Places to pass through exactly, in order. They need a goal.
            obstacles: Spheres, boxes and cylinders to clear.
            tolerance: The metres by which a goal that is refused may move.
            after: The last key pose that was completed. With `objects` or `at` the default is
                "start", and a goal may be given too; otherwise the start's place decides.
            objects: The (7,) pose of each object by name, in the base frame.
            at: New (7,) poses for key poses, by name. The motion near each moves with it.
            previous: The plan that this one takes over from. It knows the objects that are not
                given again, the symmetric variant, and how far the tool has come.
            variant: Which of the symmetric variants to take, from the least turn of the wrist on.
                By default they are chosen for the arm.
            arm: The plan then keeps off its joint limits and singular poses, or is refused.
            joints: The arm's at the start. By default, any that are far from the limits.
            neighbours: The (K, 7) poses of further parts of a kind, by its name, such as those
                placed earlier. The hand keeps off them.
        """
        state = self._arm_state(arm, joints, start)
        if not (self.objects or _any_given(objects, at, neighbours, previous, variant)):
            plan = self._plan_here(start, goal, via, obstacles, tolerance, after)
            check_arm_follows(state, plan, self.model.task.stages)
            return plan
        request = self._scenes.request(objects, at, variant, neighbours)._replace(arm=state)
        obstacles, via = checked_obstacles(obstacles), checked_via(via, tolerance)

        def plan_in_scene(at_edge: frozenset[str], bent_round: tuple[Obstacle, ...]) -> Plan:
            scene = request._replace(obstacles=bent_round, at_edge=at_edge)
            placed, done = self._place(scene, start, goal, after, previous)
            skill = PlanningSkill(placed.model)
            plan = skill._plan_here(start, goal, via, obstacles, tolerance, done)
            plan.scene = placed
            return plan

        def plan_round_obstacles(at_edge: frozenset[str]) -> Plan:
            return with_detours(self.model, partial(plan_in_scene, at_edge), obstacles, previous)

        return within_reach(plan_round_obstacles, state, self.model.task.stages)

    def _plan_here(
        self,
        start: Place | MotionState | None,
        goal: Place | None,
        via: Iterable[Place],
        obstacles: Iterable[Obstacle],
        tolerance: float,
        after: str | None,
    ) -> Plan:
        """Plan in the scene that the model lies in."""
        clearances, via = Clearances(self.model, obstacles), checked_via(via, tolerance)
        if goal is None and via:
            raise PlanError(Code.INVALID_REQUEST, "via poses need a goal")
        if goal is not None and after is not None:
            raise PlanError(
                Code.INVALID_REQUEST,
                "give a goal or `after`, not both: `after` resumes the whole skill",
            )
        if goal is None:
            return self._plan_task(start, after, clearances)
        return self._plan_geodesic(start, via, goal, float(tolerance), clearances)

    def plan_as_shown(self) -> Plan:
        """Return the whole skill through `key_poses`, or raise `PlanError`."""
        return (PlanningSkill(self.model.as_shown()) if self.objects else self).plan()

    def plan_batch(
        self,
        starts: ArrayLike,
        goals: ArrayLike,
        *,
        obstacles: Iterable[Obstacle] = (),
        objects: NamedPoses | None = None,
    ) -> list[Plan | PlanError]:
        """Return for each start and goal its plan, or its `PlanError`, using all cores.

        Args:
            starts: (N, 7) poses, or a list of places as for `plan`.
            goals: Likewise.
            obstacles: As for `plan`.
            objects: As for `plan`; all pairs lie in that one scene.

        Raises:
            PlanError: The lists, the obstacles or the objects cannot be used.
        """
        if (placed := self.placed(objects)) is not self:
            return placed.plan_batch(starts, goals, obstacles=obstacles)
        firsts, lasts, refusals = resolve_pairs(self.model, starts, goals)
        plans = self._geodesics.plan_batch(firsts, lasts, Clearances(self.model, obstacles))
        for index, refusal in refusals.items():
            plans.insert(index, refusal)
        return plans

    def plan_to_start(self, pose: Place, obstacles: Iterable[Obstacle] = ()) -> Plan:
        """Plan to the nearest demonstrated start.

        From beyond the reach the plan is a slow straight line, through space that nobody showed.
        Its source is then "straight", and a person should approve it.

        Args:
            pose: Where the tool is, as for `plan`.
            obstacles: As for `plan`.

        Raises:
            PlanError: The way is blocked, or over 2 m long.
        """
        (start,) = resolve(self.model, [pose], ["start"])
        return approach.plan_to_start(
            self.model, self._geodesics, start, Clearances(self.model, obstacles)
        )

    def first_contact(
        self, trajectory: Trajectory, obstacles: Iterable[Obstacle], since: float = 0.0
    ) -> tuple[float, Obstacle] | None:
        """Return when, from `since` on, a trajectory is first blocked, and by what.

        A plan's key poses, or else its ends, tell whether the hand carries a load.

        Args:
            trajectory: A plan of this skill, or any trajectory of its tool.
            obstacles: As for `plan`; a malformed one raises `PlanError`.
            since: Seconds on the trajectory's own clock, as is the result.
        """
        scene = getattr(trajectory, "scene", None)
        model = self.model if scene is None else scene.model
        if model.settings is not self.settings:
            model = replace(model, settings=self.settings)
        return Clearances(model, obstacles).first_contact(trajectory, since)

    def warm_up(self) -> None:
        """Load or compile every kernel now, so that no later request waits for one."""
        if self._is_warm:
            return
        with showing_progress():
            if self.objects:
                PlanningSkill(self.model.as_shown()).warm_up()
            try_every_request(self, self._geodesics)
        self._is_warm = True

    @cached_property
    def _scenes(self) -> Scenes:
        return Scenes(self.model)

    def _plan_task(
        self, start: Place | MotionState | None, after: str | None, clearances: Clearances
    ) -> Plan:
        """Plan the stages that are left."""
        if after is None and isinstance(start, str):
            after = start
        state = None if start is None else self._state(start)
        return WholeSkillPlanner(self.model, self._geodesics).plan(state, after, clearances)

    def _plan_geodesic(
        self,
        start: Place | MotionState | None,
        via: list[Place],
        goal: Place,
        tolerance: float,
        clearances: Clearances,
    ) -> Plan:
        """Plan from one pose to another, whatever the stages between them."""
        state = self._state(start) if isinstance(start, MotionState) else None
        first = start.pose if isinstance(start, MotionState) else start
        roles = ["start", *(f"via pose {k + 1}" for k in range(len(via))), "goal"]
        poses = resolve(self.model, ["start" if first is None else first, *via, goal], roles)
        return plan_to_goal(self._geodesics, poses, clearances, state, tolerance)

    def _place(
        self,
        request: SceneRequest,
        start: Place | MotionState | None,
        goal: Place | None,
        after: str | None,
        previous: Plan | None,
    ) -> tuple[PlacedModel, str | None]:
        """Carry the skill to where the objects lie. Return it, and the `after` to plan it with."""
        if not (previous is None or getattr(previous, "scene", None)):
            raise PlanError(Code.INVALID_REQUEST, "`previous` must be a plan with objects or `at`")
        before = None if previous is None else previous.scene.placement
        done = 0 if before is None else before.request.done
        if after is not None or (goal is None and isinstance(start, str)):
            done = key_index(self.model, start if after is None else after)
        state = None if start is None or isinstance(start, str) else self._state(start)
        if state is None:
            placed = self._scenes.placed(request._replace(done=done if before else 0), before)
        elif goal is None or before or done:
            placed = self._scenes.placed(request._replace(tool=state.pose[None], done=done), before)
        else:
            placed = self._scenes.around(request, state.pose[None])
        if goal is not None:
            return placed, None
        if after is None and before is None and state is not None:
            check_can_open(self.model.task.stages, state)
        return placed, self.model.task.stages[done].name

    def _arm_state(
        self,
        arm: Arm | ArmState | None,
        joints: ArrayLike | None,
        start: Place | MotionState | None,
    ) -> ArmState | None:
        if arm is None and joints is not None:
            raise PlanError(Code.INVALID_REQUEST, "`joints` need an `arm`")
        if arm is None or isinstance(arm, ArmState):
            return arm
        pose = self._state("start" if start is None else start).pose
        if joints is None:
            return ArmState.at_pose(arm, pose)
        state = ArmState.checked(arm, joints)
        if not (start is None or isinstance(start, str)):
            check_start(state, pose)
        return state

    def _state(self, start: Place | MotionState) -> MotionState:
        if not isinstance(start, MotionState):
            start = MotionState(start, np.zeros(6), np.zeros(6))  # type: ignore[arg-type]
        (pose,) = resolve(self.model, [start.pose], ["start"])
        return checked_state(start, pose, self._geodesics.limits)


def _any_given(
    objects: object, at: object, parts: object, previous: object, variant: object
) -> bool:
    """Return whether a request says anything of a scene; an empty mapping does not."""
    for poses in (objects, at, parts):
        if not (poses is None or (isinstance(poses, Mapping) and not poses)):
            return True
    return previous is not None or not (isinstance(variant, int | None) and not variant)
