"""The other objects on the table: how large they may be, and how far the fingers may open.

Only an object's origin is tracked. Its size is judged by how it is grasped, if it ever is.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from riem_lfd_ros.geometry.poses import Array, conjugate
from riem_lfd_ros.geometry.tool_shapes import USUAL_GRASP, load_radius, tool_point
from riem_lfd_ros.geometry.transforms import compose, rotate
from riem_lfd_ros.planning.scene.placing import Placement
from riem_lfd_ros.skill.model import Model
from riem_lfd_ros.skill.stages import Stage
from riem_lfd_ros.skill.world import WorldState

SAME_PART = 0.02  # metres
LARGEST_RADIUS = 0.1  # metres; an origin that lies further from the grasp says nothing of the size
FINGER_THICKNESS, FINGER_HALF_WIDTH = 0.021, 0.012  # metres, at the height of a neighbour's top
# Metres beyond the grasp's width. Taking a part must allow for the detector; letting go need not.
LEAST_TO_GRASP, LEAST_TO_RELEASE = 0.012, 0.002


def other_parts(world: WorldState, parts: Mapping[str, Array]) -> dict[str, Array]:
    """Return (K, 7) parts by name, without the one that the task itself uses."""
    return {
        name: poses[np.linalg.norm(poses[:, :3] - world.objects[name][:3], axis=1) > SAME_PART]
        for name, poses in parts.items()
        if name in world.objects
    }


def neighbours(
    world: WorldState, parts: Mapping[str, Array], besides: Collection[str]
) -> list[tuple[str, Array]]:
    """Return the name and (3,) position of each object `besides` some, and of all other parts."""
    objects = [(name, pose[:3]) for name, pose in world.objects.items() if name not in besides]
    return objects + [(name, pose[:3]) for name, poses in parts.items() for pose in poses]


def radius_of(model: Model, name: str) -> float:
    """Return the radius of a ball about an object's origin that is taken to hold it."""
    grasp = _grasp_of(model, name)
    if grasp is None or grasp.frame is None or grasp.frame.object != name:
        return load_radius(0.0)
    grip = compose(grasp.pose, np.r_[tool_point(model.tool_frame), 0, 0, 0, 1])
    apart = min(math.dist(grip[:3], grasp.frame.object_pose[:3]), LARGEST_RADIUS)
    return max(load_radius(grasp.gripper or 0.0), apart)


def with_narrow_openings(model: Model, placement: Placement) -> list[Stage]:
    """Return the stages, each opening no wider than the neighbours of the parts allow."""
    stages, layout = list(model.task.stages), placement.layout
    fingers = [stage.frame.finger for stage in stages if stage.frame and stage.frame.finger.any()]
    opened, held = None, 0.0
    for k, stage in enumerate(model.task.stages if fingers else ()):
        if stage.gripper is None:
            continue
        opened, held = (opened, stage.gripper) if stage.grasp else (k, held)
        if stage.loads is None or opened is None or not held or k <= placement.request.done:
            continue
        framed = layout.last_framed(k)
        world, own = placement.worlds[framed], {stage.anchor, stage.carried, stage.controlled}
        others = neighbours(world, placement.request.neighbours, own | set(stage.touches))
        room = _room(model, placement.tools[framed], fingers[0], others)
        least = held + (LEAST_TO_GRASP if stage.grasp else LEAST_TO_RELEASE)
        if (width := max(room, least)) < (stages[opened].gripper or 0.0):
            stages[opened] = replace(stages[opened], gripper=width)
    return stages


def _room(model: Model, tool: Array, finger: Array, others: list[tuple[str, Array]]) -> float:
    """Return the metres to which the fingers can open at a tool pose without touching others."""
    room, axis = math.inf, finger / np.linalg.norm(finger)
    for name, position in others:
        grasp = _grasp_of(model, name)
        half = ((grasp and grasp.gripper) or USUAL_GRASP) / 2
        offset = rotate(conjugate(tool[3:]), position - tool[:3]) - tool_point(model.tool_frame)
        along = abs(float(offset @ axis))
        across = math.sqrt(max(float(offset @ offset) - along**2, 0.0))
        if across < radius_of(model, name) + FINGER_HALF_WIDTH:
            room = min(room, 2 * (along - half - FINGER_THICKNESS))
    return room


def _grasp_of(model: Model, name: str) -> Stage | None:
    return next((s for s in model.task.stages if s.grasp and s.carried == name), None)
