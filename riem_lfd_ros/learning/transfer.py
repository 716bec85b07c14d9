"""Make an edit mean the same on a skill that was trained again, perhaps in another scene."""

from typing import Any

import numpy as np

from riem_lfd_ros.errors import PlanError, SkillError
from riem_lfd_ros.geometry.poses import Array, conjugate
from riem_lfd_ros.geometry.transforms import compose, invert, rotate
from riem_lfd_ros.planning.editing import place_of
from riem_lfd_ros.planning.scene.scenes import PlacedModel, Scenes
from riem_lfd_ros.planning.skill import PlanningSkill
from riem_lfd_ros.skill.edits import Edit, KeyPlace
from riem_lfd_ros.skill.model import Model
from riem_lfd_ros.task.key_poses import SAME_KEY_POSE

SAME_POINT = 0.005  # metres; of key poses this near together, the order tells which is meant
# An edit's scene is only compared with, so it need not be one that the skill would accept.
ANY_SCENE = {"object_reach": 5.0, "object_degrees": 180.0, "floor_margin": 1.0}


def transferred(edit: Edit, model: Model) -> tuple[Any, ...]:
    """Return an edit's arguments for this model, or raise `SkillError` if its key pose has gone."""
    placed = _in_scene_of(edit, model)
    stages = (model if placed is None else placed.model).task.stages
    poses = np.array([stage.pose for stage in stages]).reshape(-1, 7)
    keys = [
        _found(model, poses, place, name)
        for place, name in zip(edit.places, edit.arguments, strict=False)
    ]
    values = edit.arguments[len(keys) :]
    if edit.action == "move" and placed is not None:
        turn = _turn_into_scene(model, placed, keys[0], edit.places[0])
        values = tuple(rotate(conjugate(turn), np.array(values)).round(9).tolist())
    return *(stages[k].name for k in keys), *values


def _in_scene_of(edit: Edit, model: Model) -> PlacedModel | None:
    if not (model.task.objects and edit.objects):
        return None
    scenes = Scenes(PlanningSkill(model).with_settings(**ANY_SCENE).model)
    objects = {name: edit.objects.get(name, model.objects[name]) for name in model.task.objects}
    try:
        return scenes.placed(scenes.request(objects, {"start": edit.start}, 0))
    except PlanError as refusal:
        raise SkillError(f"the skill's objects have changed ({refusal})") from refusal


def _turn_into_scene(model: Model, placed: PlacedModel, k: int, place: KeyPlace) -> Array:
    """Return the (4,) rotation of key pose `k`'s frame, from the model's scene to the edit's."""
    stages, places, outers = model.task.stages, model.main_route[1], placed.placement.outers
    nearest = min(outers, key=lambda n: (abs(places[n] - places[k]), n != k))
    frame = next(s.frame for s in stages[nearest::-1] if s.frame and not s.frame.follows)
    # A symmetric object fits several ways round. The edit meant the one with the hand as it was.
    turns = compose(
        compose(frame.object_pose, frame.object_symmetry.rotations), invert(frame.object_pose)
    )
    ways = compose(outers[nearest], turns)
    hands = compose(ways, stages[k].pose)[:, 3:]
    return np.asarray(ways[np.abs(hands @ place.pose[3:]).argmax(), 3:])


def _found(model: Model, poses: Array, place: KeyPlace, name: str) -> int:
    """Return the key pose that stands for an earlier one."""
    places = [place_of(model, k) for k in range(len(poses))]
    alike = [k for k, other in enumerate(places) if other.kind == place.kind]
    apart = np.linalg.norm(poses[:, :3] - place.pose[:3], axis=1)
    reach = np.full(len(poses), SAME_KEY_POSE)
    if place.kind == "turn" and alike:  # those of fine work lie close together
        nodes, rows = model.main_route
        reach = SAME_POINT + model.roadmap.half_widths[nodes][rows, 0, -1]
    if near := [k for k in alike if apart[k] <= reach[k]]:
        nearest = [k for k in near if apart[k] <= apart[near].min() + SAME_POINT]
        return min(nearest, key=lambda k: abs(places[k].share - place.share))
    is_the_only = len(alike) == 1 and model.task.stages[alike[0]].name == name
    if is_the_only and place.kind not in ("hold", "turn"):
        return alike[0]
    raise SkillError(f"the key pose {name} has gone")
