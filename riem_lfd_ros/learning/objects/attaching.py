"""Tie the anchors of the reference scene to the model that was learnt in it."""

from dataclasses import replace

import numpy as np

from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import pose_distance
from riem_lfd_ros.learning.objects.reference import ReferenceScene
from riem_lfd_ros.planning.scene.blending import STRETCH, WEIGHT
from riem_lfd_ros.planning.scene.layout import Layout
from riem_lfd_ros.skill.anchors import Anchor
from riem_lfd_ros.skill.model import Model

AT_KEY_POSE = 0.02  # metres from a key pose, within which work on an object is done there
BLEND_ROOM = 0.02  # metres of half-width between two anchors that moved apart in the recordings
FULL_ROOM_WEIGHT = 0.1


def with_anchors(model: Model, scene: ReferenceScene) -> Model:
    """Return the model with the scene's anchors, each at its place on the whole skill's path."""
    if not scene.anchors:
        return replace(model, objects=scene.objects)
    if not model.task.key_poses:
        raise DemonstrationError(
            "a tracking jump or a gap breaks every recording, so the way from one object to the "
            "next is unknown; record one that is whole"
        )
    model = replace(model, anchors=_located(model, scene.anchors), objects=scene.objects)
    # Carrying the recordings into one scene made them agree where in truth they went everywhere.
    rows = Layout(model, ()).node_rows
    moved = np.array([np.isfinite(a.approach) and not a.follows for a in model.anchors[1:]])
    share = np.minimum(rows[:, WEIGHT], 1 - rows[:, WEIGHT]) / FULL_ROOM_WEIGHT
    room = BLEND_ROOM * np.minimum(share, 1) * moved[rows[:, STRETCH].astype(int)]
    least = np.maximum(model.roadmap.least_widths, room)
    return replace(model, roadmap=replace(model.roadmap, least_widths=least))


def _located(model: Model, anchors: tuple[Anchor, ...]) -> tuple[Anchor, ...]:
    keys, (nodes, places) = model.task.key_poses, model.main_route
    path = model.roadmap.consensus[nodes]
    works = [k for k, key in enumerate(keys) if k > 0 and key.gripper is not None]
    bounds, passed, located = [0, *works, len(keys) - 1], -1, list[Anchor]()
    for anchor in anchors:
        if anchor.action == "pass":
            first, last = located[-1].place, places[bounds[passed + 1]]
            place = first + int(pose_distance(path[first : last + 1], anchor.tool).argmin())
            tool = path[place]
            for k in range(bounds[passed] + 1, bounds[passed + 1]):
                way = path[min(place, places[k]) : max(place, places[k]) + 1]
                if pose_distance(way, anchor.tool).max() <= AT_KEY_POSE:
                    place, tool = places[k], keys[k].pose
                    break
        else:
            passed += 1
            place, tool = places[bounds[passed]], keys[bounds[passed]].pose
        located.append(replace(anchor, place=int(place), tool=tool))
    return tuple(located)
