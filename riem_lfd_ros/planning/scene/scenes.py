"""A skill's model in the scene that a request describes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.transforms import is_identity
from riem_lfd_ros.planning.requests import full_pose, key_index
from riem_lfd_ros.planning.scene.choosing import chosen
from riem_lfd_ros.planning.scene.easing import least_slowness
from riem_lfd_ros.planning.scene.kernels import distances, lowest_heights
from riem_lfd_ros.planning.scene.layout import Layout
from riem_lfd_ros.planning.scene.neighbours import other_parts, with_narrow_openings
from riem_lfd_ros.planning.scene.placing import Placement, Placing, SceneRequest
from riem_lfd_ros.planning.scene.transits import with_clear_transits
from riem_lfd_ros.skill.model import Model
from riem_lfd_ros.slices import pause

CACHED_LAYOUTS = 8
EQUALLY_NEAR = 0.005  # metres

NamedPoses = Mapping[str, ArrayLike]


class PlacedModel(NamedTuple):
    """A model with no frames that lies in one scene, and how it came to lie there."""

    model: Model
    placement: Placement


class Scenes:
    """Carries one model into any scene."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._layout = lru_cache(CACHED_LAYOUTS)(partial(Layout, model))

    def request(
        self,
        objects: NamedPoses | None,
        at: NamedPoses | None,
        variant: int | None = None,
        neighbours: NamedPoses | None = None,
    ) -> SceneRequest:
        """Return what a caller says of the scene, checked, with the tool at the skill's start."""
        if not self.model.task.stages:
            raise PlanError(
                Code.NO_PATH, "a jump or gap breaks every recording, so no key pose is known"
            )
        if not (variant is None or (isinstance(variant, int | np.integer) and variant >= 0)):
            raise PlanError(
                Code.INVALID_REQUEST, f"the variant must be 0, 1, 2 or so on, got {variant!r:.60}"
            )
        at = _mapping(at, "at")
        for name in at:
            key_index(self.model, name)
        seen, keys = checked_objects(self.model, objects), _poses(at, "key pose")
        parts = {
            name: _checked_parts(self.model, name, poses)
            for name, poses in _mapping(neighbours, "neighbours").items()
        }
        return SceneRequest(None, 0, seen, keys, variant, neighbours=parts)

    def placed(self, request: SceneRequest, previous: Placement | None = None) -> PlacedModel:
        """Return the model in a request's scene, or raise `PlanError`."""
        if previous is not None:
            request = request._replace(
                at=previous.request.at | request.at,
                base=previous.request.base,
                at_edge=previous.request.at_edge | request.at_edge,
            )
        elif request.arm is not None:
            request = request._replace(base=request.arm.chain.placements[0, :2, 3])
        layout = self._layout(frozenset(request.at))
        if previous is not None and not layout.is_like(previous.layout):
            raise PlanError(
                Code.INVALID_REQUEST,
                "`previous` is a plan of another skill, or with other key poses in `at`",
            )
        placing = Placing(self.model, layout, request, previous)
        parts = previous.request.neighbours if previous else {}
        parts = {**other_parts(placing.world, request.neighbours), **parts}
        placing.request = request._replace(neighbours=parts)
        placement = chosen(placing).placement()
        pause()
        placement = with_clear_transits(self.model, placement, previous)
        return PlacedModel(_carried(self.model, placement), placement)

    def around(self, request: SceneRequest, tool: Array) -> PlacedModel:
        """Return the model for a goal: with the tool as its start, unless that is further on."""
        placed = self.placed(request)
        layout, apart = placed.placement.layout, distances(placed.placement.path, tool)
        is_further_on = apart[layout.places[1] :].min() <= apart.min() + EQUALLY_NEAR
        if is_further_on and apart.min() <= self.model.settings.planning.reach:
            return placed
        return self.placed(request._replace(tool=tool))


def _carried(model: Model, placement: Placement) -> Model:
    """Return a model whose roadmap and key poses have moved with their frames."""
    pause()
    layout, roadmap, task = placement.layout, model.roadmap, model.task
    rows = (
        layout.node_rows
        if placement.blend is layout.blend
        else placement.blend.at(roadmap.progress)
    )
    poses, consensus = (
        placement.carried(p, rows, roadmap.progress) for p in (roadmap.poses, roadmap.consensus)
    )
    pause()
    rises = placement.tools[:, 2] - layout.heights
    rises[0] = rises[1]  # where the tool starts says nothing of the table
    slowness = roadmap.slowness
    if roadmap.is_timed and (least := least_slowness(placement)).any():
        slowness = np.maximum(slowness, np.interp(roadmap.progress, np.arange(len(least)), least))
    roadmap = replace(
        roadmap,
        slowness=slowness,
        poses=poses,
        consensus=consensus,
        lowest=lowest_heights(poses, consensus, rows, roadmap.lowest, rises),
        learnt=roadmap.consensus if roadmap.learnt is None else roadmap.learnt,
    )
    places = layout.key_places
    there = placement.carried(layout.key_poses, placement.blend.table[places], places)
    stages = tuple(
        replace(stage, pose=pose, frame=None)
        for stage, pose in zip(with_narrow_openings(model, placement), there, strict=True)
    )
    task = replace(task, stages=stages, start_chooses=False, transits=layout.transits)
    moved = replace(model, roadmap=roadmap, task=task, objects={}, unedited=None)
    vars(moved)["networks"] = model.networks  # saves laying out the same weights again
    return moved


def checked_objects(model: Model, objects: NamedPoses | None) -> dict[str, Array]:
    """Return each object's (1, 7) pose, or raise `PlanError` for a wrong name or pose."""
    objects = _mapping(objects, "objects")
    for name in objects:
        if name not in model.objects:
            raise PlanError(
                Code.OBJECT_UNKNOWN,
                f"the skill knows no object {name!r:.60}; it was shown with "
                f"{', '.join(model.objects) or 'none'}",
                object=name,
            )
    poses = _poses(objects, "object")
    for name, pose in poses.items():
        if is_identity(pose[0]):
            raise PlanError(
                Code.OBJECT_MISSING,
                f"the pose of the object {name!r} is exactly the identity, which trackers report "
                "for what they have lost",
                object=name,
            )
    return poses


def _checked_parts(model: Model, name: str, poses: ArrayLike) -> Array:
    """Return (K, 7) parts of a kind, or raise `PlanError`."""
    if not isinstance(poses, Sequence | np.ndarray) or isinstance(poses, str):
        message = f"the neighbours named {name!r:.60} must be a list of poses, got {poses!r:.60}"
        raise PlanError(Code.INVALID_REQUEST, message)
    return np.array([checked_objects(model, {name: pose})[name] for pose in poses]).reshape(-1, 7)


def _mapping(given: NamedPoses | None, argument: str) -> NamedPoses:
    if not isinstance(given, Mapping | None):
        raise PlanError(
            Code.INVALID_REQUEST, f"`{argument}` must map names to poses, got {given!r:.60}"
        )
    return given or {}


def _poses(named: NamedPoses, kind: str) -> dict[str, Array]:
    return {name: np.array([full_pose(pose, f"{kind} {name}")]) for name, pose in named.items()}
