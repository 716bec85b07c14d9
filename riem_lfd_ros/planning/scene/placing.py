"""Decide where every anchor lies for one request, and carry the skill there."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.planning.scene.anchoring import NO_MOVE, moved, onto
from riem_lfd_ros.planning.scene.blending import FIRST_LEVER, SECOND_LEVER, STRETCH, WEIGHT, Blend
from riem_lfd_ros.planning.scene.kernels import (
    carry,
    choose_turns,
    distances,
    inverses,
    keep_height,
    products,
)
from riem_lfd_ros.planning.scene.layout import Layout
from riem_lfd_ros.skill.model import Model

IN_HAND = 0.03  # pose distance from every shown grasp, past which a part is not in the hand
SAME_HOLD = 0.01  # grasps that differ by less put a part in the same place
ON_THE_WAY = (
    0.005  # a tool this near to an approach, or an approach that moved this little, goes on
)
LATEST_JOIN = 0.7  # of a blend: a tool that is off an approach joins no later, to come in as shown


class Request(NamedTuple):
    """What a request says of the scene. Poses are (1, 7) arrays.

    Attributes:
        tool: Where the plan starts, or None for where the skill does.
        done: The index of the last key pose done.
        objects: The objects as they are seen now.
        at: Key poses, by name.
        variant: Which combination of symmetric variants to take, from the best on.
    """

    tool: Array | None
    done: int
    objects: dict[str, Array]
    at: dict[str, Array]
    variant: int = 0


@dataclass(frozen=True, eq=False)
class Placement:
    """Where a plan's anchors lie, which a later plan of the same task goes on from.

    Attributes:
        request: What was asked, with what earlier requests said.
        layout: The anchors.
        blend: The layout's, changed where the tool joined a blend midway.
        frames: What `carry` takes.
        tools: (A, 7) the tool at each anchor.
        held: The tool in the frame of each object that is or will be in the hand.
        joined: The index on the skill's path at which the tool is.
    """

    request: Request
    layout: Layout
    blend: Blend
    frames: Array
    tools: Array
    held: dict[str, Array]
    joined: int

    @cached_property
    def path(self) -> Array:
        """(M, 7) the skill's path in this scene."""
        return self.carried(self.layout.path, self.blend.table)

    def carried(self, poses: Array, rows: Array) -> Array:
        """Return (N, 7) poses of the reference scene in this one, by their rows of the blend."""
        result = carry(poses, rows, self.frames)
        keep_height(result, poses, rows, *self._lower_ends)
        return result

    @cached_property
    def _lower_ends(self) -> list[Array]:
        ends = self.blend.spans.ravel()
        shown = self.layout.path[ends]
        present = carry(shown, self.blend.table[ends], self.frames)
        return [np.minimum(poses[::2, 2], poses[1::2, 2]) for poses in (shown, present)]


def place(model: Model, layout: Layout, request: Request, previous: Placement | None) -> Placement:
    """Return the anchors' places, or raise `PlanError` for an object that cannot be used."""
    return _Placing(model, layout, request, previous).placement()


class _Placing:
    def __init__(
        self, model: Model, layout: Layout, request: Request, previous: Placement | None
    ) -> None:
        self.model, self.layout, self.request, self.previous = model, layout, request, previous
        self.anchorings, count = layout.anchorings, len(layout.anchorings)
        self.passed = int(layout.key_places[request.done])
        self.current = 0 if request.done == 0 else _last_passed(layout, self.passed)
        self.variant, self.hand = request.variant, NO_MOVE
        self.objects: dict[str, Array] = {}
        self.held: dict[str, Array] = {}
        self.frames, self.tools = np.tile(NO_MOVE, (count, 2, 2, 1)), np.empty((count, 7))
        if previous is not None:
            self._remember(previous)
        self.objects |= request.objects
        self.known = dict(self.objects)

    def placement(self) -> Placement:
        tool, blend, joined = self.request.tool, self.layout.blend, self.passed
        if self.previous is None:
            self._begin_at_tool()
        else:
            blend = self.previous.blend
        for k in range(self.current + 1, len(self.anchorings)):
            self._place(k)
        if self.variant:
            raise PlanError(Code.KINEMATICS, "no other symmetric variant was shown")
        frames = self.frames[:-1]
        choose_turns(frames, self.layout.path, blend.spans)
        if tool is not None and self.current < len(frames):
            blend, joined = self._join(blend, frames, tool)
        request = self.request._replace(objects=self.known)
        return Placement(request, self.layout, blend, frames, self.tools, self.held, joined)

    def _remember(self, previous: Placement) -> None:
        """Take over what has been done, and where that left the objects."""
        self.frames[:-1], self.tools[:] = previous.frames, previous.tools
        self.objects |= previous.request.objects
        self.held |= previous.held
        since = self.layout.key_places[previous.request.done]
        for k, anchoring in enumerate(self.anchorings[: self.current + 1]):
            anchor = anchoring.anchor
            if anchor.action == "release" and anchor.carried and anchor.place > since:
                self._put_down(anchor.carried, self.tools[k : k + 1])
            if not anchor.carried or anchor.action == "release":
                self.hand = self.frames[k, 0, 1:].copy()

    def _begin_at_tool(self) -> None:
        """With no earlier plan, all that is done moves with the tool."""
        tool, anchoring = self.request.tool, self.anchorings[self.current]
        key = self.model.task.key_poses[self.request.done].pose[None]
        tool = self.request.at.get("start", key) if tool is None else tool
        if self.request.done == 0:
            anchoring.admit_tool(tool, self.model.settings.planning)
        frames = [onto(tool, key, hand) for hand in anchoring.hands]
        # The hand may be turned by half. Its load tells, or else the smaller turn of the scene.
        lay = self.objects.get(anchoring.anchor.object)
        if lay is not None and anchoring.anchor.action == "grasp":
            nearest = distances(anchoring.tools(lay, NO_MOVE), tool).argmin()
            frames = [onto(tool, key, anchoring.frame(lay, NO_MOVE, int(nearest))[1:])]
        frame = max(frames, key=lambda frame: abs(frame[0, 6]))
        self.frames[: self.current + 1], self.tools[: self.current + 1] = frame, tool
        self.hand = frame[1:]

    def _place(self, k: int) -> None:
        anchoring = self.anchorings[k]
        anchor, given = anchoring.anchor, self.request.at.get(anchoring.anchor.key_pose)
        if given is not None:
            anchoring.admit_tool(given, self.model.settings.planning)
            frame = onto(given, anchoring.tool, self.hand)
        elif anchor.follows:
            frame = self.frames[k - 1, 0]
        else:
            frame = self._on_object(k)
        tool = moved(frame, anchoring.tool)
        self.frames[k - 1, 1], self.frames[k, 0], self.tools[k] = frame, frame, tool[0]

        if anchor.action == "grasp" and anchor.object:
            lay = (
                self.objects[anchor.object]
                if given is None
                else products(frame[:1], anchor.object_pose[None])
            )
            self.held[anchor.object] = products(inverses(lay), tool)
        if not (anchor.carried or anchor.follows):
            self.hand = frame[1:]
        elif anchor.action == "release" and anchor.carried:
            if anchor.carried in self.held:
                self._put_down(anchor.carried, tool)
            if not anchor.follows:
                # The hand leaves along its own axes, however the part sat in it.
                self.frames[k, 0] = onto(tool, anchoring.tool, self.hand)

    def _on_object(self, k: int) -> Array:
        anchoring, lay = self.anchorings[k], NO_MOVE
        name = anchoring.anchor.object
        if name:
            if name not in self.objects:
                raise _missing(
                    name, f"{anchoring.anchor.key_pose or 'the motion'} is done relative to it"
                )
            lay = self.objects[name]
            anchoring.admit(lay, self.model.settings.planning)
        held = self._tool_in_carried(k) if anchoring.anchor.carried else NO_MOVE
        # A replan keeps its variant, which noise could otherwise change.
        before = k if self.previous else k - 1
        own = name, anchoring.anchor.carried
        others = [] if self.previous else [p for n, p in self.objects.items() if n not in own]
        variants = anchoring.variants(
            lay, held, self.tools[before : before + 1], others, self.variant > 0
        )
        self.variant, choice = divmod(self.variant, len(variants))
        return anchoring.frame(lay, held, variants[choice])

    def _tool_in_carried(self, k: int) -> Array:
        """Return how the hand holds what anchor `k` places: as planned, seen or shown."""
        anchor, tool = self.anchorings[k].anchor, self.request.tool
        name = anchor.carried
        grasps = [j for j in range(k) if self.anchorings[j].anchor.action == "grasp"]
        if grasps and grasps[-1] > self.current and name in self.held:
            return self.held[name]
        grasp = self.anchorings[grasps[-1]] if grasps else None
        shown, spread = anchor.tool_in_carried[None], anchor.spread
        if grasp is not None and grasp.anchor.object == name:
            shown, spread = grasp.tools(NO_MOVE, NO_MOVE), grasp.anchor.spread
        alike = products(anchor.effector_symmetry.rotations, shown[:1])
        if name in self.request.objects and tool is not None:
            self.held[name] = products(inverses(self.request.objects[name]), tool)
            off = float(distances(self.held[name], np.concatenate([shown, alike]))[0])
            if off > IN_HAND + 2 * spread:
                raise PlanError(
                    Code.OBJECT_LOST,
                    f"the object {name!r} is {off * 1e3:.0f} mm from where the hand should hold it",
                    object=name,
                    distance=off,
                    limit=IN_HAND + 2 * spread,
                )
        elif name not in self.held:
            if distances(shown, alike).max() > SAME_HOLD:
                raise _missing(name, "the hand can hold it in more than one way")
            self.held[name] = shown[:1]
        return self.held[name]

    def _put_down(self, name: str, tool: Array) -> None:
        if name in self.held:
            self.objects[name] = products(tool, inverses(self.held[name]))

    def _join(self, blend: Blend, frames: Array, tool: Array) -> tuple[Blend, int]:
        """Make the present stretch pass the tool, and return where it does."""
        layout, stretch, done = self.layout, self.current, self.request.done
        last = min(
            layout.key_places[min(done + 1, len(layout.key_places) - 1)], layout.places[stretch + 1]
        )
        rows = slice(self.passed, last + 1)
        own = blend.table[rows, STRETCH] == stretch
        weights, path = (
            blend.table[rows, WEIGHT] * own,
            carry(layout.path[rows], blend.table[rows], frames),
        )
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
        table[own, WEIGHT] = np.clip((table[own, WEIGHT] - weight) / (1 - weight), 0, 1)
        lever = np.r_[table[index, FIRST_LEVER:SECOND_LEVER], np.zeros(4)]
        spans[stretch, 0] = index
        frames[stretch, 0] = onto(
            there + lever, layout.path[index : index + 1] + lever, frames[stretch, 0, 1:]
        )
        choose_turns(frames, layout.path, spans)
        return Blend(table, spans), index


def _last_passed(layout: Layout, passed: int) -> int:
    return sum(place <= passed for place in layout.places) - 1


def _missing(name: str, why: str) -> PlanError:
    return PlanError(
        Code.OBJECT_MISSING, f"the pose of the object {name!r} is needed: {why}", object=name
    )
