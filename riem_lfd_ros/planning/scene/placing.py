"""Decide where every stage lies for one request, and carry the skill there."""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import Array, conjugate, multiply
from riem_lfd_ros.geometry.solids import Obstacle
from riem_lfd_ros.geometry.transforms import compose, invert, rotate
from riem_lfd_ros.planning.scene.anchoring import NO_MOVE, moved, onto
from riem_lfd_ros.planning.scene.blending import FIRST_LEVER, SECOND_LEVER, STRETCH, WEIGHT, Blend
from riem_lfd_ros.planning.scene.kernels import (
    carry,
    choose_turns,
    distances,
    keep_height,
    products,
)
from riem_lfd_ros.planning.scene.layout import Layout
from riem_lfd_ros.planning.scene.turning import turn_as_before, turn_long_way
from riem_lfd_ros.robot.tracking import ArmState
from riem_lfd_ros.settings import Widening
from riem_lfd_ros.skill.frames import line_frame
from riem_lfd_ros.skill.model import Model
from riem_lfd_ros.skill.stages import Stage
from riem_lfd_ros.skill.world import WorldState

IN_HAND = 0.03  # pose distance from every shown grasp, past which a part is not in the hand
SAME_HOLD = 0.01  # grasps that differ by less put a part in the same place
ON_THE_WAY = (
    0.005  # a tool this near to an approach, or an approach that moved this little, goes on
)
LATEST_JOIN = 0.7  # of a blend: a tool that is off an approach joins no later, to come in as shown

MOST_INWARD = 0.005  # metres


class SceneRequest(NamedTuple):
    """What a request says of the scene. Poses are (1, 7) arrays.

    Attributes:
        tool: Where the plan starts, or None for where the skill does.
        done: The index of the last key pose done.
        objects: The objects as they are seen now.
        at: Key poses, by name.
        variant: Which combination of symmetric variants to take, from the least turn on; None
            to choose.
        arm: The arm at the start, if it is known.
        base: (2,) where the axis of the arm's base stands.
        neighbours: (K, 7) further parts of a kind, by its name.
        obstacles: Those that the transits are to be bent round.
        at_edge: Stages at the edge of the arm's reach. Each brings its part to the near side of
            where the recordings put it.
    """

    tool: Array | None
    done: int
    objects: dict[str, Array]
    at: dict[str, Array]
    variant: int | None = None
    arm: ArmState | None = None
    base: Array = np.zeros(2)
    neighbours: Mapping[str, Array] = MappingProxyType({})
    obstacles: tuple[Obstacle, ...] = ()
    at_edge: frozenset[str] = frozenset()


class Option(NamedTuple):
    """A stage's (2, 7) outer and inner pose, and whether another would give a finger more room."""

    frame: Array
    is_crowded: bool = False


@dataclass(frozen=True, eq=False)
class Placement:
    """Where a plan's stages lie, which a later plan of the same task goes on from.

    Attributes:
        request: What was asked.
        layout: The stages that have a frame.
        blend: The layout's, changed where the tool joined a blend midway.
        frames: What `carry` takes.
        tools: (A, 7) the tool at the end of each of those stages.
        worlds: The world after each of them, as far as it is known.
        outers: The (7,) move from the reference scene to this one, by the index of each stage that
            this plan or an earlier one has placed.
        joined: The index on the skill's path at which the tool is.
        bends: (M, 3) how far each pose of the path is shifted to clear something; None for none.
        rooms: The room that the bends round obstacles take.
    """

    request: SceneRequest
    layout: Layout
    blend: Blend
    frames: Array
    tools: Array
    worlds: list[WorldState]
    outers: dict[int, Array]
    joined: int
    bends: Array | None = None
    rooms: tuple[Widening, ...] = ()

    def world_after(self, done: int) -> WorldState:
        """Return the world as the plan expects it once the stage of that index is done."""
        return replace(self.worlds[self.layout.last_framed(done)], done=done)

    @cached_property
    def path(self) -> Array:
        """(M, 7) the skill's path in this scene."""
        return self.carried(self.layout.path, self.blend.table, np.arange(len(self.layout.path)))

    def carried(self, poses: Array, rows: Array, places: np.ndarray) -> Array:
        """Return (N, 7) poses of the reference scene in this one.

        Each has its row of the blend, and its fractional index on the path.
        """
        result = carry(poses, rows, self.frames)
        keep_height(result, poses, rows, *self._lower_ends)
        for axis, bend in enumerate(() if self.bends is None else self.bends.T):
            result[:, axis] += np.interp(places, np.arange(len(bend)), bend)
        return result

    @cached_property
    def _lower_ends(self) -> list[Array]:
        ends = self.blend.spans.ravel()
        shown = self.layout.path[ends]
        present = carry(shown, self.blend.table[ends], self.frames)
        return [np.minimum(poses[::2, 2], poses[1::2, 2]) for poses in (shown, present)]


class Placing:
    """The framed stages as far as they are placed, with the world after them.

    Attributes:
        current: The last framed stage that is done.
        placed: The last that has its place.
    """

    def __init__(
        self, model: Model, layout: Layout, request: SceneRequest, previous: Placement | None
    ) -> None:
        self.model, self.layout, self.request, self.previous = model, layout, request, previous
        self.anchorings, count = layout.anchorings, len(layout.anchorings)
        self.passed = int(layout.key_places[request.done])
        self.current = self.placed = layout.last_framed(request.done)
        self.hand, self.blend = NO_MOVE, layout.blend if previous is None else previous.blend
        self.frames, self.tools = np.tile(NO_MOVE, (count, 2, 2, 1)), np.empty((count, 7))
        self.world = self._present_world()
        self.worlds, self.outers = [self.world] * count, dict[int, Array]()
        if previous is None:
            self._begin_at_tool()
        else:
            self._remember(previous)

    @property
    def is_complete(self) -> bool:
        """Whether every stage has its place."""
        return self.placed == len(self.anchorings) - 1

    def options(self, every: bool) -> list[Option]:
        """Return where the next stage may lie, or raise `PlanError` for an unusable object.

        They run from the least turn of the wrist on. Without `every` there is only that first.
        """
        k = self.placed + 1
        anchoring = self.anchorings[k]
        stage = anchoring.stage
        if (given := self.request.at.get(stage.name)) is not None:
            anchoring.admit_tool(given, self.model.settings.planning)
            frame = onto(given, anchoring.tool, self.hand)
            if stage.grasp and anchoring.frame.object:
                lay = compose(frame[0], anchoring.frame.object_pose)
                self.world = self.world.with_objects({anchoring.frame.object: lay})
            return [Option(frame)]
        if anchoring.frame.follows:
            return [Option(self.frames[k - 1, 0].copy())]
        return self._on_object(k, every)

    def then(self, frame: Array) -> Placing:
        """Return a copy with the next stage at one of its options, reached the short way round."""
        after = copy(self)
        after.frames, after.tools = self.frames.copy(), self.tools.copy()
        after.worlds, after.outers = self.worlds.copy(), self.outers.copy()
        after.placed += 1
        after._place(after.placed, frame)
        return after

    def turn_long_way(self) -> bool:
        """Reach the last placed stage the long way round, and return whether there is one."""
        k = self.placed - 1
        return turn_long_way(self.frames[k], self.layout.path[self.blend.spans[k, 0]][None])

    def last_stretch(self) -> tuple[int, Array]:
        """Return the index on the path and the (N, 7) poses of the way to the last placed stage."""
        first, last = self.layout.places[self.placed - 1 : self.placed + 1]
        rows = slice(min(max(first, self.passed), last), last + 1)
        return rows.start, carry(self.layout.path[rows], self.blend.table[rows], self.frames)

    def placement(self) -> Placement:
        """Return the result, once it is complete."""
        tool, blend, joined, frames = self.request.tool, self.blend, self.passed, self.frames[:-1]
        if self.previous is not None:
            turn_as_before(frames, self.layout.path, blend.spans, self.previous.path)
        if tool is not None and self.current < len(frames):
            blend, joined = self._join(blend, frames, tool)
        return Placement(
            self.request, self.layout, blend, frames, self.tools, self.worlds, self.outers, joined
        )

    def _present_world(self) -> WorldState:
        """Return what an earlier plan expects by now, corrected by what is seen."""
        request = self.request
        if self.previous is None:
            world = WorldState(attached=self.model.task.stages[request.done].carried)
        else:
            world = self.previous.world_after(request.done)
        world = world.with_objects({name: pose[0] for name, pose in request.objects.items()})
        if world.attached in request.objects and request.tool is not None:
            return world.attach(world.attached, request.tool[0])
        return world

    def _remember(self, previous: Placement) -> None:
        """Take over where the stages that are done lay."""
        self.frames[:-1], self.tools[:] = previous.frames, previous.tools
        self.worlds[: self.current] = previous.worlds[: self.current]
        self.outers |= previous.outers
        for k, anchoring in enumerate(self.anchorings[: self.current + 1]):
            if not anchoring.stage.controlled or anchoring.stage.loads is False:
                self.hand = self.frames[k, 0, 1:].copy()

    def _begin_at_tool(self) -> None:
        """With no earlier plan, all that is done moves with the tool."""
        tool, anchoring = self.request.tool, self.anchorings[self.current]
        key = self.model.task.stages[self.request.done].pose[None]
        tool = self.request.at.get("start", key) if tool is None else tool
        if self.request.done == 0:
            anchoring.admit_tool(tool, self.model.settings.planning)
        frames = [onto(tool, key, hand) for hand in anchoring.hands]
        # The hand may be turned by half. Its load tells, or else the smaller turn of the scene.
        lay = self.request.objects.get(anchoring.frame.object)
        if lay is not None and anchoring.stage.grasp:
            nearest = distances(anchoring.tools(lay, NO_MOVE), tool).argmin()
            frames = [onto(tool, key, anchoring.warp(lay, NO_MOVE, int(nearest))[1:])]
        frame = max(frames, key=lambda frame: abs(frame[0, 6]))
        self.frames[: self.current + 1], self.tools[: self.current + 1] = frame, tool
        self.hand = frame[1:]

    def _place(self, k: int, frame: Array) -> None:
        anchoring = self.anchorings[k]
        stage, follows = anchoring.stage, anchoring.frame.follows
        tool = moved(frame, anchoring.tool)
        self.frames[k - 1, 1], self.frames[k, 0], self.tools[k] = frame, frame, tool[0]
        choose_turns(self.frames[k - 1 : k], self.layout.path, self.blend.spans[k - 1 : k])
        self.world = self.worlds[k] = _after(stage, self.world, frame[0], tool[0])
        self.outers[self.layout.framed[k]] = frame[0]
        if not (stage.controlled or follows):
            self.hand = frame[1:]
        elif stage.loads is False and not follows:
            # The hand leaves along its own axes, however the part sat in it.
            self.frames[k, 0] = onto(tool, anchoring.tool, self.hand)

    def _on_object(self, k: int, every: bool) -> list[Option]:
        anchoring = self.anchorings[k]
        stage, lay = anchoring.stage, self._frame_pose(k)
        held = self._tool_in_attached(k) if stage.controlled else NO_MOVE
        if stage.name in self.request.at_edge:
            inward = self.request.base - anchoring.tools(lay, held)[0, :2]
            inward *= min(2 * anchoring.frame.spread, MOST_INWARD) / (np.linalg.norm(inward) + 1e-9)
            lay = lay + np.r_[inward, np.zeros(5)]
        # A replan keeps its variant, which noise could otherwise change.
        before = k if self.previous else k - 1
        own = anchoring.frame.object, stage.controlled
        others = [pose[None] for name, pose in self.world.objects.items() if name not in own]
        variants = anchoring.variants(
            lay, held, self.tools[before : before + 1], [] if self.previous else others, every
        )
        return [Option(anchoring.warp(lay, held, row), crowded) for row, crowded in variants]

    def _frame_pose(self, k: int) -> Array:
        """Return where the frame of framed stage `k` lies now."""
        anchoring, objects = self.anchorings[k], self.world.objects
        frame = anchoring.frame
        if not frame.object:
            return NO_MOVE
        for name in anchoring.stage.frame_objects:
            if name not in objects:
                raise _missing(name, f"{anchoring.stage.name} is done relative to it")
        pose = objects[frame.object]
        if frame.line:
            pose = line_frame(pose, *(objects[name] for name in frame.line))
        admitted = anchoring.admitted(pose[None], self.model.settings.planning)
        if anchoring.stage.grasp and not frame.line:  # the hand takes it where it can reach it
            self.world = self.world.with_objects({frame.object: admitted[0]})
        return admitted

    def _tool_in_attached(self, k: int) -> Array:
        """Return how the hand holds what framed stage `k` places: as planned, seen or shown."""
        frame, name = self.anchorings[k].frame, self.anchorings[k].stage.controlled
        grasps = [j for j in range(k) if self.anchorings[j].stage.grasp]
        known = self.world.object_in_tool
        is_seen_in_hand = name in self.request.objects and not (
            grasps and grasps[-1] > self.current
        )
        if known is not None and not is_seen_in_hand:
            return invert(known)[None]
        shown, spread = frame.tool_in_effector[None], frame.spread
        if grasps and (grasp := self.anchorings[grasps[-1]]).frame.object == name:
            shown, spread = grasp.tools(NO_MOVE, NO_MOVE), grasp.frame.spread
        alike = products(frame.effector_symmetry.rotations, shown[:1])
        if known is None:
            if distances(shown, alike).max() > SAME_HOLD:
                raise _missing(name, "the hand can hold it in more than one way")
            self.world = replace(self.world, attached=name, object_in_tool=invert(shown[0]))
            return shown[:1]
        held = invert(known)[None]
        off = float(distances(held, np.concatenate([shown, alike]))[0])
        if off > IN_HAND + 2 * spread:
            raise PlanError(
                Code.OBJECT_LOST,
                f"the object {name!r} is {off * 1e3:.0f} mm from where the hand should hold it",
                object=name,
                distance=off,
                limit=IN_HAND + 2 * spread,
            )
        return held

    def _join(self, blend: Blend, frames: Array, tool: Array) -> tuple[Blend, int]:
        """Make the present stretch pass the tool, and return where it does."""
        layout, stretch, done = self.layout, self.current, self.request.done
        last = min(
            layout.key_places[min(done + 1, len(layout.key_places) - 1)], layout.places[stretch + 1]
        )
        rows = slice(self.passed, last + 1)
        own = blend.table[rows, STRETCH] == stretch
        # The weights are the layout's: each join from the last would leave less of the blend.
        weights = layout.blend.table[rows, WEIGHT] * own
        path = carry(layout.path[rows], blend.table[rows], frames)
        if self.previous is None:
            apart = np.where(weights == 1, distances(path, tool), np.inf)
            if apart.min() <= ON_THE_WAY:
                frames[: stretch + 1] = frames[stretch, 1]
                return blend, self.passed + int(apart.argmin())
            index, there = 0, tool
        else:
            before = self.previous.path[rows]
            unlifted = carry(layout.path[rows], blend.table[rows], self.previous.frames)
            first = min(max(self.previous.joined - self.passed, 0), len(before) - 1)
            index = first + int(distances(before[first:], tool).argmin())
            there = before[index : index + 1]
            if distances(unlifted[index : index + 1], path[index : index + 1])[0] <= ON_THE_WAY:
                return blend, self.passed + index
            index = min(index, max(int((weights <= LATEST_JOIN).sum()) - 1, 0))
        index += self.passed
        weight = weights[index - self.passed]
        if not 0 < weight < 1:
            return blend, index

        table, spans = blend.table.copy(), blend.spans.copy()
        own = table[:, STRETCH] == stretch
        table[own, WEIGHT] = np.clip(
            (layout.blend.table[own, WEIGHT] - weight) / (1 - weight), 0, 1
        )
        lever = np.r_[table[index, FIRST_LEVER:SECOND_LEVER], np.zeros(4)]
        spans[stretch, 0] = index
        frames[stretch, 0] = onto(
            there + lever, layout.path[index : index + 1] + lever, frames[stretch, 0, 1:]
        )
        only = slice(stretch, stretch + 1)
        choose_turns(frames[only], layout.path, spans[only])
        if self.previous is not None:
            turn_as_before(frames[only], layout.path, spans[only], self.previous.path)
        return Blend(table, spans), index


def _after(stage: Stage, world: WorldState, outer: Array, tool: Array) -> WorldState:
    """Return the world after a stage, which the (7,) pose `outer` has carried into this scene."""
    world, moved_objects = stage.effect(world, tool), {}
    for outcome in stage.expects:
        if outcome.object in world.objects and outcome.object != world.attached:
            turn = world.objects[outcome.object][3:]
            if outcome.object != stage.controlled:
                added = multiply(multiply(outer[3:], outcome.turn), conjugate(outer[3:]))
                turn = multiply(added, turn)
            position = outer[:3] + rotate(outer[3:], outcome.position)
            moved_objects[outcome.object] = np.r_[position, turn]
    return world.with_objects(moved_objects)


def _missing(name: str, why: str) -> PlanError:
    return PlanError(
        Code.OBJECT_MISSING, f"the pose of the object {name!r} is needed: {why}", object=name
    )
