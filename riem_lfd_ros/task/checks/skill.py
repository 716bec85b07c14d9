"""Check a trained skill against its recordings."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from riem_lfd_ros.demonstrations.alignment import partners, warp
from riem_lfd_ros.demonstrations.cleaning import Segment
from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.findings import Finding, Level, quantity
from riem_lfd_ros.errors import PlanError
from riem_lfd_ros.geometry.poses import Array, arc_lengths, pose_distance, resample
from riem_lfd_ros.geometry.trajectory import Plan
from riem_lfd_ros.planning.skill import PlanningSkill
from riem_lfd_ros.skill.model import Model
from riem_lfd_ros.task.checks.variants import check_variants
from riem_lfd_ros.task.checks.wording import clock, moment, name_of, names_of
from riem_lfd_ros.task.reference import ReferenceScene

MUCH_REPAIR = 0.25
MOST_MISS = 0.003  # metres beyond what the recordings differ by
MOST_REPLAY_MISS = 0.03
STEP, MOST_POSES = 0.001, 1000  # of the paths that are compared
CHOOSING_POSES = 100
PLAN_RATE = 100.0


def check_skill(
    model: Model, segments: list[Segment], figures: Mapping[str, Any], refusals: Sequence[PlanError]
) -> Iterator[Finding]:
    """Yield the findings on the whole skill, and on the trial plans' figures and refusals."""
    yield from check_variants(model.task.variants, model.task.start_chooses)
    try:
        plan = PlanningSkill(model).plan_as_shown()
    except PlanError as refusal:
        yield refused(refusal)
    else:
        yield check_fidelity(plan, [segment for segment in segments if segment.whole])
    if figures["imitation"]:
        error = figures["imitation"]["mm"] / 1000
        yield _judged(
            "Imitation error",
            Level.FAULT,
            f"Plans between the recordings' ends lie {quantity(error)} from them on average: the "
            "recordings differ too much to be one skill. Train each way of doing it apart.",
            error,
            model.settings.planning.corridor_radius,
            "m",
        )
    share, repaired = figures["refused_share"], figures["repaired_share"]
    yield _judged(
        "Trial plans refused",
        Level.FAULT,
        f"{len(refusals)} of the trial plans between demonstrated poses were refused. The first: "
        f"{next(iter(refusals), '')}.",
        share,
        0.0,
        "share",
    )
    yield _judged(
        "Trial plans repaired",
        Level.NOTE,
        f"{repaired:.0%} of trial plans need repair. They keep every promise but take longer to "
        "compute; that is usual in a tight corridor, or after a short training.",
        repaired,
        MUCH_REPAIR,
        "share",
    )


def check_replays(
    model: Model, demos: Sequence[Demonstration], scene: ReferenceScene
) -> Iterator[Finding]:
    """Plan recordings' own scenes from their own starts, and compare the plans with them."""
    skill, misses, names = PlanningSkill(model), [], names_of(demos, partners(len(demos)))
    for d, name in zip(partners(len(demos)).tolist(), names, strict=True):
        objects = {each: scene.scenes[d][each] for each in skill.objects}
        try:
            plan = skill.plan(demos[d].poses[0], objects=objects)
        except PlanError as refusal:
            message = f"The skill is refused in the scene of {name}: {refusal}."
            yield Finding("Replay", Level.FAULT, message, recordings=(name,))
            return
        misses.append(_replay_misses(skill, plan, scene, d))
    # One recording may be unlike the rest. The skill is at fault where it misses most of them.
    for what in misses[0]:
        miss, limit = np.median([own[what] for own in misses], axis=0)
        message = (
            f"Planned in the recordings' own scenes, the skill misses {what} by {quantity(miss)}. "
            "It probably depends on something that was not recorded, such as another object."
        )
        yield _judged(f"Replay of {what}", Level.FAULT, message, miss, limit, "m")


def _replay_misses(
    skill: PlanningSkill, plan: Plan, scene: ReferenceScene, d: int
) -> dict[str, tuple[float, float]]:
    """Return by how much a plan misses what recording `d` did, and how much would pass."""
    placement, misses = plan.scene.placement, {}
    for k, stage in enumerate(skill.stages):
        if stage.frame is None or k == 0:
            continue
        for outcome in stage.expects:
            planned = placement.world_after(k).objects_at(plan.scene.model.task.stages[k].pose)
            ended = scene.endings[stage.name, outcome.object][d]
            miss = float(np.linalg.norm(planned[outcome.object][:3] - ended))
            misses[f"where {stage.name} leaves {outcome.object}"] = miss, outcome.tolerance
        # A symmetric turn moves the tool, and leaves it as far from its object.
        if stage.kind in ("grasp", "touch") and not (stage.controlled or stage.frame.follows):
            tools = np.array([plan.scene.model.task.stages[k].pose, stage.frame.shown_tools[d]])
            offsets = (tools - stage.frame.shown_objects[d])[:, :3]
            if stage.frame.turns != 1:
                offsets = np.linalg.norm(offsets, axis=1, keepdims=True)
            miss = float(np.linalg.norm(offsets[0] - offsets[1]))
            misses[f"the tool's pose at {stage.name}"] = miss, MOST_REPLAY_MISS
    return misses


def refused(refusal: PlanError) -> Finding:
    """Return the fault of a whole skill that cannot be planned."""
    return Finding("Whole skill", Level.FAULT, f"The whole skill is refused: {refusal}.")


def _judged(
    check: str, level: Level, message: str, figure: float, threshold: float, unit: str
) -> Finding:
    if figure <= threshold:
        level, message = Level.PASS, ""
    return Finding(check, level, message, figure, threshold, unit)


def _gaps(path: Array, other: Array) -> tuple[Array, Array]:
    """Return for each pose of `path` how far its furthest match on `other` lies, and one match."""
    own, theirs = warp(path, other).T
    gaps, matches = np.zeros(len(path)), np.zeros(len(path), int)
    np.maximum.at(gaps, own, pose_distance(path[own], other[theirs]))
    matches[own] = theirs
    return gaps, matches


def check_fidelity(plan: Plan, whole: list[Segment]) -> Finding:
    """Return how far a plan leaves its most similar recording, beyond what the others do there."""
    dense = plan.sample(PLAN_RATE)
    rough = resample(dense.poses, CHOOSING_POSES)
    best = min(whole, key=lambda s: _gaps(resample(s.poses, CHOOSING_POSES), rough)[0].mean())
    arc = arc_lengths(best.poses)
    count = int(np.clip(arc[-1] / STEP, CHOOSING_POSES, MOST_POSES))
    shown = resample(best.poses, count)
    gaps, matches = _gaps(shown, resample(dense.poses, count))
    others = [whole[k] for k in partners(len(whole))]
    spread = np.max([_gaps(shown, resample(s.poses, count))[0] for s in others], axis=0)
    # Two samplings of one path lie up to half a step apart.
    beyond = gaps - np.maximum(spread, arc[-1] / count / 2)
    worst, check = int(beyond.argmax()), "Whole skill beyond the recordings"
    miss = max(0.0, float(beyond[worst]))
    if miss <= MOST_MISS:
        return Finding(check, Level.PASS, "", miss, MOST_MISS)
    travelled = arc_lengths(dense.poses)
    time = np.interp(matches[worst] / (count - 1) * travelled[-1], travelled, dense.times)
    key = next((stop.name for stop in plan.stops if stop.time >= time), "end")
    demo, sample = best.demonstration, np.interp(worst / (count - 1) * arc[-1], arc, best.samples)
    return Finding(
        check,
        Level.FAULT,
        f"On its way to {key}, the whole skill misses {name_of(demo)} at {moment(demo, sample)} by "
        f"{quantity(gaps[worst])}, where the recordings agree within {quantity(spread[worst])}. "
        "Show that part more slowly and more often, or train with another seed.",
        miss,
        MOST_MISS,
        recordings=(name_of(demo),),
        key_pose=key,
        position=tuple(shown[worst, :3]),
        span=(clock(demo, sample),) * 2,
    )
