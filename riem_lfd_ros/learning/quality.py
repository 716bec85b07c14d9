"""Measure a trained skill through the compiled path that will serve it."""

from contextlib import suppress
from typing import Any

import numpy as np
import torch

from riem_lfd_ros.demonstrations.alignment import partners, warp
from riem_lfd_ros.demonstrations.cleaning import Segment
from riem_lfd_ros.errors import PlanError
from riem_lfd_ros.geometry.poses import Array, angle_between, pose_distance, resample
from riem_lfd_ros.learning.optimiser import Track
from riem_lfd_ros.learning.skill import Skill
from riem_lfd_ros.planning.clearance import NO_OBSTACLES
from riem_lfd_ros.planning.geodesics import Geodesics
from riem_lfd_ros.planning.kernels.networks import decode, encode
from riem_lfd_ros.skill.model import Model
from riem_lfd_ros.task.checks.recordings import check_recordings, on_own_clocks, with_sound_advice
from riem_lfd_ros.task.checks.skill import check_replays, check_skill
from riem_lfd_ros.task.reference import ReferenceScene

TRIAL_PLANS = 300
COMPARED_POSES = 100


def _errors(first: Array, second: Array) -> dict[str, float]:
    return {
        "mm": float(1e3 * np.linalg.norm(first[:, :3] - second[:, :3], axis=1).mean()),
        "degrees": float(np.degrees(angle_between(first[:, 3:], second[:, 3:]).mean())),
    }


def _warped(path: Array, shown: Array) -> tuple[Array, Array]:
    path, shown = resample(path, COMPARED_POSES), resample(shown, COMPARED_POSES)
    own, theirs = warp(path, shown).T
    return path[own], shown[theirs]


def _closest(path: Array, shown: list[Array]) -> tuple[Array, Array]:
    """Return the warped pairs of a path and the shown one that it is most like."""
    pairs = (_warped(path, shown[k]) for k in partners(len(shown)))
    return min(pairs, key=lambda pair: pose_distance(*pair).mean())


def _imitation(model: Model, segments: list[Segment]) -> dict[str, float] | None:
    """Plan between the ends of demonstrations, and compare with the one whose route it took."""
    skill, pairs = Skill(model), []
    shown = [segment.poses for segment in [s for s in segments if s.whole] or segments]
    keys, task = [key.pose for key in skill.key_poses[1:-1]], model.task
    for k in partners(len(shown)):
        # The key poses are the fixed variant's; another passes its own.
        is_fixed = not task.variants or k in task.variants[0].rows
        via = keys if is_fixed else list(model.roadmap.consensus[task.marks[k, 1:-1]])
        with suppress(PlanError):
            pairs.append(_closest(skill.plan(shown[k][0], shown[k][-1], via=via).poses, shown))
    return _errors(*map(np.concatenate, zip(*pairs, strict=True))) if pairs else None


def measure(
    model: Model, segments: list[Segment], scene: ReferenceScene, track: Track
) -> dict[str, Any]:
    """Return the figures and the findings of the summary and the report."""
    demonstrations, segments = on_own_clocks(model.recordings, segments, scene)
    poses, geodesics, sources, refusals = model.roadmap.poses, Geodesics(model), [], []
    pairs = poses[torch.randint(len(poses), (TRIAL_PLANS, 2)).numpy()].tolist()
    for k in track("Trial plans", TRIAL_PLANS):
        try:
            sources.append(
                geodesics.plan(tuple(pairs[k][0]), tuple(pairs[k][1]), NO_OBSTACLES).source
            )
        except PlanError as refusal:
            refusals.append(refusal)
    codes = np.array([encode(model.networks, tuple(pose)) for pose in poses.tolist()])
    figures = {
        "reconstruction": _errors(decode(model.networks, codes), poses),
        "imitation": _imitation(model.as_shown(), segments),
        "repaired_share": sources.count("repaired") / TRIAL_PLANS,
        "refused_share": len(refusals) / TRIAL_PLANS,
    }
    findings = [
        *check_recordings(demonstrations, segments, model.task.variants, scene),
        *check_skill(model, segments, figures, refusals),
    ]
    if model.task.objects:
        learnt = {demo.name for demo in scene.demonstrations}
        findings += check_replays(model, [d for d in model.recordings if d.name in learnt], scene)
    findings = with_sound_advice(findings, len(model.recordings))
    return figures | {"findings": [finding.to_mapping() for finding in findings]}
