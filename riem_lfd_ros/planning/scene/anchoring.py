"""Where the end of one stage lies in the present scene.

Poses here are (1, 7) arrays, which the compiled products take and give.
"""

import math
from functools import cached_property

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.transforms import IDENTITY, rotate
from riem_lfd_ros.planning.scene.kernels import distances, inverses, products
from riem_lfd_ros.settings import PlanningSettings
from riem_lfd_ros.skill.frames import UP, TaskFrame
from riem_lfd_ros.skill.stages import Stage

NO_MOVE = IDENTITY[None]
WRIST = np.array([[0, 0, -0.1, 0, 0, 0, 1.0]])  # a point of the hand, in the tool's frame
POSITION = np.repeat([1.0, 0.0], [3, 4])
AS_SHOWN = 0.015  # a variant this much further from what was shown than the nearest is not used
ENOUGH_ROOM, SAME_ROOM = 0.055, 0.005  # metres from a finger to another object's origin
DETECTION_ERROR = 0.01  # metres by which an object may be seen too low
ANOTHER_LEVEL = 0.1  # metres lower, which is no such error but a lower shelf, if the table allows
DISTINCT = np.cos(np.radians(40) / 2)  # variants that turn the tool less are one


class Anchoring:
    """Finds the outer and inner poses that take a stage's end to its frame's present pose."""

    def __init__(self, stage: Stage, frame: TaskFrame, floor: float = math.inf) -> None:
        """`floor` is the lowest height of the tool in the whole task."""
        self.stage, self.frame, self.tool = stage, frame, stage.pose[None].copy()
        self._turned_object = products(
            frame.object_symmetry.rotations, inverses(frame.object_pose[None])
        )
        self._turned_effector = products(
            inverses(frame.tool_in_effector[None]), frame.effector_symmetry.rotations
        )
        self._effectors = products(products(self._turned_object, self.tool), self._turned_effector)
        self._shown_axes = rotate(frame.shown_objects[:, 3:], frame.object_symmetry.axis)
        self._axis = np.r_[frame.object_symmetry.axis, IDENTITY[3:]][None]
        heights = frame.shown_objects[:, 2]
        # An object whose height varied may go lower by as much again.
        self._lowest = float(heights.min() - np.ptp(heights))
        self._lowest_level = float(frame.object_pose[2] - (stage.pose[2] - floor))

    @property
    def hands(self) -> list[Array]:
        """The inner poses that the hand itself may add: none, or also a half turn."""
        return [NO_MOVE] if self.stage.controlled else list(self._turned_effector[:, None])

    def admitted(self, pose: Array, settings: PlanningSettings) -> Array:
        """Return an object's pose to plan with, or refuse one too far, too tilted or too low."""
        name = self.frame.object
        what, details = f"the object {name!r}", {"object": name}
        _check_distance(
            what, Code.OBJECT_TOO_FAR, pose, self.frame.shown_objects, settings, details
        )
        axis = products(pose, self._axis)[0, :3] - pose[0, :3]
        _check_tilt(what, (self._shown_axes @ axis).max(), settings, details)
        # The floor's own margin lets the object down further, where the user has raised it.
        depth = self._lowest - pose[0, 2] - max(settings.floor_margin - DETECTION_ERROR, 0.0)
        if depth >= ANOTHER_LEVEL and pose[0, 2] >= self._lowest_level:
            return pose
        if round(depth, 3) > DETECTION_ERROR:
            raise PlanError(
                Code.BELOW_FLOOR,
                f"{what} is {depth * 1e3:.0f} mm lower than its recordings give reason for, where "
                "the table may be; check its detector, or show the task at that height",
                depth=depth,
                limit=DETECTION_ERROR,
                **details,
            )
        return pose + max(depth, 0.0) * np.eye(7)[2]

    def admit_tool(self, pose: Array, settings: PlanningSettings) -> None:
        """Refuse a given tool pose that is too far or tilted. The start may have any tilt."""
        name, is_start = self.stage.name, self.stage.kind == "start"
        what = "the tool's start" if is_start else f"the pose for {name!r}"
        details = {"key_pose": name}
        _check_distance(what, Code.OUT_OF_REACH, pose, self.frame.shown_tools, settings, details)
        if not is_start:
            turns = products(pose, inverses(self.frame.shown_tools))[:, 3:]
            _check_tilt(what, rotate(turns, UP)[:, 2].max(), settings, details)

    def tools(self, object_pose: Array, held: Array) -> Array:
        """Return the (V, 7) tool poses of every symmetric variant, shown or not.

        `held` is the tool in the carried object's frame, or `NO_MOVE`.
        """
        return products(products(object_pose, self._effectors), held)

    def warp(self, object_pose: Array, held: Array, variant: int) -> Array:
        """Return the (2, 7) outer and inner pose of a row of `tools`."""
        own, effector = divmod(variant, len(self._turned_effector))
        outer = products(object_pose, self._turned_object[own : own + 1])
        return np.concatenate(
            [outer, products(self._turned_effector[effector : effector + 1], held)]
        )

    def variants(
        self, object_pose: Array, held: Array, before: Array, neighbours: list[Array], every: bool
    ) -> list[tuple[int, bool]]:
        """Return the variants in which the tool was shown, from the least turn of the wrist on.

        The turn counts from the tool pose `before`. Variants that bring an open finger near one of
        the objects `neighbours` come last, each with True. Without `every`, only the first is
        returned.
        """
        if len(self._effectors) == 1:
            return [(0, False)]
        tools = self.tools(object_pose, held)
        likeness = np.abs(tools[:, 3:] @ before[0, 3:])
        if not self.frame.any_variant:
            apart = distances(self._as_compared(object_pose, tools), self._shown)
            likeness[apart > apart.min() + AS_SHOWN] = -1
        is_crowded = np.zeros(len(tools), bool)
        if neighbours and self.frame.finger.any():
            room = np.where(likeness < 0, -1, self._finger_room(tools, neighbours))
            is_crowded = room < room.max() - SAME_ROOM
            likeness += ~is_crowded
        chosen: list[tuple[int, bool]] = []
        while likeness[best := int(likeness.argmax())] >= 0 and (every or not chosen):
            chosen.append((best, bool(is_crowded[best])))
            likeness[np.abs(tools[:, 3:] @ tools[best, 3:]) >= DISTINCT] = -1
        return chosen

    def _finger_room(self, tools: Array, neighbours: list[Array]) -> Array:
        """Return the metres from each tool's nearer finger to any object, up to enough."""
        tips = products(tools, self._fingers)[:, None, :3]
        apart = np.linalg.norm(tips - np.concatenate(neighbours)[:, :3], axis=2)
        return np.minimum(apart.reshape(len(tools), -1).min(1), ENOUGH_ROOM)

    @cached_property
    def _fingers(self) -> Array:
        return IDENTITY + np.outer([1, -1], np.r_[self.frame.finger, np.zeros(4)])

    @cached_property
    def _shown(self) -> Array:
        pairs = zip(self.frame.shown_objects, self.frame.shown_tools, strict=True)
        return np.concatenate([self._as_compared(pose[None], tool[None]) for pose, tool in pairs])

    def _as_compared(self, object_pose: Array, tools: Array) -> Array:
        """Return what must have been shown of a variant: where the hand is beside the object.

        A round object has no turn of its own to count from. With any turn free, the hand's counts.
        """
        if self.frame.object_symmetry.is_round:
            return tools - object_pose * POSITION
        relative = products(inverses(object_pose), tools)
        if self.frame.effector_symmetry.is_round:
            return relative
        return products(relative, WRIST) * POSITION + IDENTITY


def _check_distance(
    what: str,
    code: Code,
    pose: Array,
    shown: Array,
    settings: PlanningSettings,
    details: dict[str, str],
) -> None:
    offsets, limit = shown[:, :3] - pose[:, :3], settings.object_reach
    distance = math.sqrt((offsets * offsets).sum(1).min())
    if distance > limit:
        message = (
            f"{what} is {distance:.2f} m from where it was shown, and object_reach is {limit:g} m"
        )
        raise PlanError(code, message, distance=distance, limit=limit, **details)


def _check_tilt(
    what: str, cosine: float, settings: PlanningSettings, details: dict[str, str]
) -> None:
    tilt, limit = math.acos(min(max(cosine, -1.0), 1.0)), math.radians(settings.object_degrees)
    if tilt > limit:
        raise PlanError(
            Code.OBJECT_TILTED,
            f"{what} is tilted {math.degrees(tilt):.0f}° from how it was shown, and "
            f"object_degrees is {settings.object_degrees:g}°; was it misdetected?",
            tilt=tilt,
            limit=limit,
            **details,
        )


def onto(tool: Array, shown: Array, inner: Array) -> Array:
    """Return the (2, 7) outer and inner pose that take a shown tool pose to `tool`."""
    return np.concatenate([products(tool, inverses(products(shown, inner))), inner])


def moved(frame: Array, tool: Array) -> Array:
    """Return where a (2, 7) outer and inner pose take a tool pose."""
    return products(products(frame[:1], tool), frame[1:])
