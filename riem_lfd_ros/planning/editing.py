"""The edits that need no training. Each takes a model, and returns a new one or `SkillError`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from riem_lfd_ros.errors import PlanError, SkillError
from riem_lfd_ros.geometry.poses import Array, angle_between, arc_lengths, pose_distance
from riem_lfd_ros.planning.moving import with_key_pose_moved
from riem_lfd_ros.planning.requests import key_index
from riem_lfd_ros.settings import WIDEST_CORRIDOR, Widening
from riem_lfd_ros.skill.edits import KEY_POSE_NAME, RECORDING_ACTIONS, Edit, KeyPlace
from riem_lfd_ros.skill.model import Model
from riem_lfd_ros.skill.move_checks import with_moves_checked
from riem_lfd_ros.skill.stages import Stage

LONGEST_HOLD = 3600.0
SPEED_FACTORS = (0.01, 20.0)


def edited(model: Model, action: str, *arguments: Any) -> Model:
    """Return the model after one of `ACTIONS`, with the edit on its record."""
    change, count = ACTIONS[action]
    model = replace(model, unedited=model.unedited or model)
    try:
        keys = [key_index(model, name) for name in arguments[:count]]
        if len(set(keys)) < count:
            raise SkillError("a stretch lies between two different key poses")
        changed = change(model, *sorted(keys), *arguments[count:])
    except PlanError as refusal:
        raise SkillError(str(refusal)) from refusal
    return with_moves_checked(
        replace(changed, edits=(*model.edits, described(model, action, *arguments)))
    )


def described(model: Model, action: str, *arguments: Any) -> Edit:
    """Return an edit of this model, with all that it takes to repeat it on another or undo it."""
    names = arguments[: ACTIONS[action][1]]
    widen = model.settings.planning.widen if action == "widen" else ()
    return Edit(
        action,
        tuple(a if isinstance(a, str) else float(a) for a in arguments),
        tuple(place_of(model, key_index(model, name)) for name in names),
        {name: pose.tolist() for name, pose in model.objects.items()},
        tuple(model.task.stages[0].pose.tolist()),
        next((w.radius for w in widen if {w.first, w.last} == set(names)), 0.0),
    )


def undone(model: Model, index: int) -> Model | None:
    """Return the model before its last edit, which has that index; None if that takes training."""
    last, unedited = model.edits[index], model.unedited
    edits = (*model.edits[:index], *model.edits[index + 1 :])
    if last.action in RECORDING_ACTIONS or unedited is None or index < len(unedited.edits):
        return None
    # Widenings are a setting, which may also have been changed by other means.
    if last.action == "widen":
        return replace(_widened(model, last.arguments[:2], last.replaced), edits=edits)
    if last.action == "rename":
        old, new = last.arguments
        return with_moves_checked(replace(_rename(model, key_index(model, new), old), edits=edits))
    before = with_widenings(replace(unedited, settings=model.settings), [])
    for edit in edits[len(unedited.edits) :]:
        if edit.places and not edit.lapsed and edit.action != "widen":
            before = edited(before, edit.action, *edit.arguments)
    return replace(
        model, roadmap=before.roadmap, task=before.task, quality=before.quality, edits=edits
    )


def place_of(model: Model, k: int) -> KeyPlace:
    """Return what tells a key pose from the others, whatever its name."""
    key, (nodes, places) = model.task.stages[k], model.main_route
    kind = key.kind
    if kind == "move":
        kind = "hold" if key.hold else "turn"
    arc = arc_lengths(model.roadmap.consensus[nodes])
    return KeyPlace(kind, key.pose.tolist(), float(arc[places[k]] / (arc[-1] + 1e-12)))


def _number(value: Any, what: str, low: float, high: float) -> float:
    if not (isinstance(value, Real) and type(value) is not bool and low <= float(value) <= high):
        raise SkillError(f"{what} must be a number from {low:g} to {high:g}, got {value!r:.60}")
    return float(value)


def _inner(model: Model, k: int) -> Stage:
    key = model.task.stages[k]
    if k in (0, len(model.task.stages) - 1):
        raise SkillError(f"every skill has a key pose {key.name!r}; --trim makes it another place")
    return key


def _with_key(model: Model, k: int, **changes: Any) -> Model:
    keys = list(model.task.stages)
    keys[k] = replace(keys[k], **changes)
    return model.with_stages(keys)


def with_widenings(model: Model, widen: list[Widening]) -> Model:
    """Return the model with another setting `widen`."""
    planning = replace(model.settings.planning, widen=tuple(widen))
    return replace(model, settings=replace(model.settings, planning=planning))


def _move(model: Model, k: int, *offset: Any) -> Model:
    reach = model.settings.planning.object_reach
    metres = [_number(x, "each offset, in metres,", -reach, reach) for x in offset]
    return with_key_pose_moved(model, k, np.array(metres))


def _hold(model: Model, k: int, seconds: Any) -> Model:
    seconds = _number(seconds, "a hold, in seconds,", 0, LONGEST_HOLD)
    if k == 0:
        raise SkillError("the skill sets out at once from 'start', which takes no hold")
    return _with_key(model, k, hold=seconds, at_rest=model.task.stages[k].at_rest or seconds > 0)


def _rename(model: Model, k: int, name: Any) -> Model:
    old = _inner(model, k).name
    if not (isinstance(name, str) and KEY_POSE_NAME.fullmatch(name)):
        raise SkillError(
            f"{name!r:.70} cannot name a key pose: use up to 60 letters, digits, _ and -, "
            "with a letter first"
        )
    if any(key.name == name for key in model.task.stages):
        raise SkillError(f"a key pose is already named {name!r}")
    new = {old: name}
    widen = [Widening(new.get(a, a), new.get(b, b), r) for a, b, r in model.settings.planning.widen]
    findings = [
        f | {"key_pose": new.get(f["key_pose"], f["key_pose"])} for f in model.quality["findings"]
    ]
    model = replace(model, quality=model.quality | {"findings": findings})
    return with_widenings(_with_key(model, k, name=name), widen)


def _remove(model: Model, k: int) -> Model:
    key, task = _inner(model, k), model.task
    if key.frame is not None and key.loads is not None:
        name = key.carried or key.controlled or key.anchor
        what = f"the object {name!r}" if name else "the hand"
        raise SkillError(
            f"the rest of the skill relies on what {key.name} does with {what}; "
            "trim or drop the recordings that show it instead"
        )
    for first, last, _ in model.settings.planning.widen:
        if key.name in (first, last):
            raise SkillError(
                f"a widening ends at {key.name}; take it back first, with --widen {first} {last} 0"
            )
    if key.frame is not None:  # the motion there must still follow its frame
        return _with_key(model, k, hold=0.0, at_rest=False)
    stages = task.stages[:k] + task.stages[k + 1 :]
    return replace(model, task=replace(task, stages=stages, marks=np.delete(task.marks, k, 1)))


def _speed(model: Model, first: int, last: int, factor: Any) -> Model:
    factor, roadmap = _number(factor, "the factor", *SPEED_FACTORS), model.roadmap
    nodes, places = np.arange(len(roadmap.poses)), model.main_route[1]
    # A broken recording has no marks, and goes by the place on the main one that it matches.
    within = (roadmap.progress >= places[first]) & (roadmap.progress <= places[last])
    within &= model.task.legs_of(nodes) < 0
    for begin, end in model.task.marks[:, [first, last]]:
        within[begin : end + 1] = True
    unedited = (model.unedited or model).roadmap
    at_limits = np.concatenate([_slowness_at_limits(model, path) for path in unedited.segments])
    shown = unedited.slowness if unedited.is_timed else at_limits
    # Where the limits hold the tool back, a factor counts from the speed that they allow. Factors
    # multiply before the limits apply, so that the inverse factor takes one back.
    allowed = np.maximum(shown, model.settings.planning.pace * at_limits)
    present = roadmap.slowness if roadmap.is_timed else shown
    factors = np.where(present == shown, 1.0, allowed / present)
    factors[within] *= factor
    is_as_shown = np.isclose(factors, 1.0)
    slowness = np.where(is_as_shown, shown, allowed / factors)
    if is_as_shown.all():
        slowness = unedited.slowness
    return replace(model, roadmap=replace(roadmap, slowness=slowness))


def _slowness_at_limits(model: Model, path: Array) -> Array:
    """Return the seconds per metre of pose distance that the speed limits ask at each pose."""
    limits, nodes = model.settings.planning, np.arange(len(path))
    before, after = path[np.maximum(nodes - 1, 0)], path[np.minimum(nodes + 1, len(path) - 1)]
    seconds = np.maximum(
        np.linalg.norm(after[:, :3] - before[:, :3], axis=1) / limits.max_speed,
        angle_between(after[:, 3:], before[:, 3:]) / limits.max_angular_speed,
    )
    return (seconds + 1e-9) / (pose_distance(after, before) + 1e-9 * limits.max_speed)


def _widen(model: Model, first: int, last: int, radius: Any) -> Model:
    radius = _number(radius, "the half-width, in metres,", 0, WIDEST_CORRIDOR)
    names = [model.task.stages[k].name for k in (first, last)]
    widened = _widened(model, names, radius)
    if not radius and widened.settings == model.settings:
        raise SkillError(f"no widening from {names[0]} to {names[1]} is there to take back")
    return widened


def _widened(model: Model, names: Sequence[str], radius: float) -> Model:
    widen = [w for w in model.settings.planning.widen if {w.first, w.last} != set(names)]
    if radius:
        widen.append(Widening(names[0], names[1], radius))
    return with_widenings(model, widen)


# Each action's function, and how many of its first arguments are key poses.
ACTIONS: dict[str, tuple[Callable[..., Model], int]] = {
    "move": (_move, 1),
    "hold": (_hold, 1),
    "rename": (_rename, 1),
    "remove": (_remove, 1),
    "speed": (_speed, 2),
    "widen": (_widen, 2),
}
