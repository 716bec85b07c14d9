"""Learn the force along a task, where to press, and where a part is set down."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.ndimage import find_objects, label, median_filter, uniform_filter1d

from riem_lfd_ros.demonstrations.alignment import matches
from riem_lfd_ros.demonstrations.cleaning import Segment
from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.wrenches import contact_forces
from riem_lfd_ros.geometry.poses import Array, arc_lengths, conjugate, interpolate
from riem_lfd_ros.geometry.transforms import compose, invert, rotate
from riem_lfd_ros.skill.forces import TOUCH, ShownForces
from riem_lfd_ros.skill.model import Model

NEARBY = 0.01  # metres of travel over which a heading is taken
SHORTEST_PRESS = 0.02  # metres of travel; a shorter gap between two presses is bridged
AGREEMENT = 0.5  # the greatest spread of a press, as a share of its force
ALIGNED = np.cos(np.radians(45))  # two directions that are nearer than this count as one
ACROSS = np.sin(np.radians(15))  # a motion that is nearer than this to a surface runs along it
STEADY_SAMPLES = 13  # half of `NEARBY` apart, over which a press's direction is smoothed
# Metres. A part that sinks further when it is let go was dropped; less may be the detector's error.
LONGEST_FALL = 0.01


def learn_forces(
    model: Model, segments: Sequence[Segment], recordings: Sequence[Demonstration]
) -> ShownForces | None:
    """Return the force along each variant; None if no unbroken recording has a wrench.

    Args:
        model: With its roadmap and its stages.
        segments: The roadmap's, in the reference scene.
        recordings: In their own scenes, where their wrenches were measured.
    """
    roadmap, by_name = model.roadmap, {demo.name: demo for demo in recordings}
    whole = [k for k, segment in enumerate(segments) if segment.whole]
    count = len(roadmap.poses)
    shown = ShownForces(
        readings=np.zeros(count),
        usual=np.zeros((count, 3)),
        spread=np.zeros(count),
        greatest=np.zeros(count),
        press=np.zeros((count, 3)),
    )
    for variant in model.task.variants:
        typical = whole[variant.rows[0]]
        nodes = np.arange(*roadmap.segment_starts[typical : typical + 2])
        aligned = []
        for segment in (segments[whole[row]] for row in variant.rows):
            demo = by_name[segment.demonstration.name]
            if demo.wrenches is not None:
                aligned.append(_along(segments[typical], segment, demo))
        if aligned:
            table = np.ma.masked_invalid(aligned)
            usual = np.ma.median(table[..., :3], axis=0)
            deviations = np.ma.sqrt(((table[..., :3] - usual) ** 2).sum(-1))
            shown.readings[nodes] = table[..., 3].count(0)
            shown.usual[nodes] = usual.filled(0.0)
            shown.spread[nodes] = np.ma.median(deviations, axis=0).filled(0.0)
            shown.greatest[nodes] = table[..., 3].max(0).filled(0.0)
            shown.press[nodes] = _presses(model, nodes, shown)
    return shown if shown.readings.any() else None


def set_downs(model: Model) -> set[str]:
    """Return the names of the stages that lower a part onto something before they let go.

    The recordings show that by a force from below, or by a part that does not fall.
    """
    if not model.task.stages:
        return set()
    (nodes, places), names = model.main_route, set()
    path = model.roadmap.consensus[nodes]
    travel = arc_lengths(path)
    for stage, place in zip(model.task.stages, places, strict=True):
        before = np.searchsorted(travel, travel[place] - 2 * NEARBY)
        came = path[before, :3] - stage.pose[:3]
        is_guided = stage.frame is not None and stage.frame.follows
        if stage.loads is not False or is_guided or came[2] <= ALIGNED * np.linalg.norm(came):
            continue
        if model.forces is not None:
            lift = rotate(path[:, 3:], model.forces.usual[nodes])[:, 2]
            if lift[place] - lift[before] >= TOUCH:
                names.add(stage.name)
        for outcome in stage.expects:
            if stage.frame is not None and outcome.object == stage.controlled:
                part = compose(stage.pose, invert(stage.frame.tool_in_effector))
                if part[2] - outcome.position[2] <= LONGEST_FALL:
                    names.add(stage.name)
    return names


def _along(typical: Segment, segment: Segment, demo: Demonstration) -> Array:
    """Return (N, 4) a recording's force in the tool's frame, and its peak, at the typical poses."""
    assert demo.wrenches is not None
    forces = rotate(conjugate(demo.poses[:, 3:]), contact_forces(demo.poses, demo.wrenches))
    edges = np.r_[0, np.ceil((segment.samples[1:] + segment.samples[:-1]) / 2), len(forces)]
    rows = np.full((len(segment.poses), 4), np.nan)
    for k, first in enumerate(edges[:-1].astype(int)):
        own = forces[first : max(int(edges[k + 1]), first + 1)]
        if len(own := own[np.isfinite(own[:, 0])]):
            rows[k] = *np.median(own, axis=0), np.linalg.norm(own, axis=1).max()
    places = matches(typical.poses, segment.poses)
    # The peak also covers the poses that lie between two matches.
    return np.c_[rows[places, :3], np.fmax.reduceat(rows[:, 3], places)]


def _presses(model: Model, nodes: np.ndarray, shown: ShownForces) -> Array:
    """Return (N, 3) the force on which the recordings agree, across their way."""
    path = model.roadmap.consensus[nodes]
    travel, usual = arc_lengths(path), rotate(path[:, 3:], shown.usual[nodes])
    ahead, behind = (interpolate(travel + way, travel, path)[:, :3] for way in (NEARBY, -NEARBY))
    headings = (ahead - behind) / (np.linalg.norm(ahead - behind, axis=1, keepdims=True) + 1e-9)
    across = usual - headings * (usual * headings).sum(1, keepdims=True)  # without the friction
    newtons = np.linalg.norm(across, axis=1)
    presses = newtons >= np.maximum(2 * TOUCH, ALIGNED * np.linalg.norm(usual, axis=1))
    presses &= shown.spread[nodes] <= AGREEMENT * newtons

    legs, is_loaded = model.task.legs_of(nodes), bool(model.task.stages[0].carried)
    for leg, stage in enumerate(model.task.stages[:-1]):
        is_loaded = is_loaded if stage.loads is None else stage.loads
        frame = next((s.frame for s in model.task.stages[leg + 1 :] if s.frame), None)
        if is_loaded and frame is not None and frame.follows:
            presses[legs == leg] = False  # a hinge or a rail guides the hand
    presses &= across[:, 2] > -ALIGNED * newtons  # a pull downwards is the weight of a load

    if not presses.any():
        return np.zeros_like(across)
    normals = _steady(travel, presses, across / np.maximum(newtons, TOUCH)[:, None])
    agreed = np.flatnonzero(presses & (np.abs((normals * headings).sum(1)) < ACROSS))
    presses = np.isin(np.arange(len(nodes)), agreed)
    for first, last in pairwise(agreed):
        presses[first:last] |= travel[last] - travel[first] < SHORTEST_PRESS
    for (run,) in find_objects(label(presses)[0]):
        presses[run] = np.ptp(travel[run]) >= SHORTEST_PRESS
    newtons = np.maximum((usual * normals).sum(1), 2 * TOUCH) * presses
    return rotate(conjugate(path[:, 3:]), normals * newtons[:, None])


def _steady(travel: Array, known: np.ndarray, directions: Array) -> Array:
    """Return (N, 3) unit directions without the swings at a landing or a corner.

    A soft arm's command lies centimetres deep, and every swing would throw the tool sideways.
    """
    even = np.arange(travel[known][0], travel[known][-1] + NEARBY / 2, NEARBY / 2)
    columns = []
    for column in directions[known].T:
        steady = median_filter(np.interp(even, travel[known], column), STEADY_SAMPLES)
        columns.append(np.interp(travel, even, uniform_filter1d(steady, STEADY_SAMPLES)))
    return np.column_stack(columns) / (np.linalg.norm(columns, axis=0)[:, None] + 1e-12)
