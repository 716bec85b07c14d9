"""Lay the force that a skill was shown with along one of its plans."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.demonstrations.alignment import matches
from riem_lfd_ros.geometry.poses import Array, arc_lengths, pose_distance
from riem_lfd_ros.geometry.trajectory import Plan
from riem_lfd_ros.geometry.transforms import rotate
from riem_lfd_ros.skill.arrays import Indices
from riem_lfd_ros.skill.model import Model

SHOWN_FACTOR = 1.5  # times the greatest force shown, to which `force_margin` is added
NEARBY = 0.03  # metres of travel by which a contact may come early or late
SAME_PLACE = 1e-6  # metres


class Expected(NamedTuple):
    """Newtons on the tool at each waypoint of a plan.

    Attributes:
        limits: (M,) what stops the motion.
        presses: (M, 3) what to hold, in the base frame; 0 where there is nothing to.
    """

    limits: Array
    presses: Array


def expected_along(model: Model, plan: Plan) -> Expected:
    """Return the forces for a plan of a skill. Where none were shown, `max_force` holds."""
    settings, forces = model.settings.planning, model.forces
    limits, presses = np.full(len(plan.times), settings.max_force), np.zeros((len(plan.times), 3))
    if forces is None or not plan.stops:
        return Expected(limits, presses)
    if plan.scene is not None:
        model = replace(model, roadmap=plan.scene.model.roadmap)
    nodes, travel = _nodes(model, plan), arc_lengths(plan.poses)
    own = np.where(
        forces.readings > 0, SHOWN_FACTOR * forces.greatest + settings.force_margin, limits[0]
    )
    firsts = nodes[np.maximum(np.searchsorted(travel, travel - NEARBY) - 1, 0)]
    lasts = nodes[np.searchsorted(travel[:-1], travel + NEARBY)]
    limits = np.array([own[a : b + 1].max() for a, b in zip(firsts, lasts, strict=True)])
    return Expected(limits, rotate(plan.quaternions, forces.press[nodes]))


def _nodes(model: Model, plan: Plan) -> Indices:
    """Return each waypoint's node, on the variant that the plan follows."""
    names, poses = [stage.name for stage in model.task.stages], model.roadmap.consensus
    stops = [stop for stop in plan.stops if stop.name != names[0]]
    ends = np.searchsorted(plan.times, [stop.time for stop in stops])

    def on(marks: Indices) -> Indices:
        nodes, begin = np.full(len(plan.times), marks[0]), 0
        for stop, end in zip(stops, ends, strict=True):
            k, leg = names.index(stop.name), plan.poses[begin : end + 1]
            first, last = marks[k - 1 : k + 1]
            nodes[begin:] = last
            length, arc = arc_lengths(leg)[-1], arc_lengths(poses[first : last + 1])
            if begin == 0:  # a plan may begin anywhere on its first leg
                apart = pose_distance(poses[first : last + 1], leg[0])
                first += int(np.argmin(apart + 0.1 * np.abs(arc[-1] - arc - length)))
            if first < last and min(length, arc[-1]) > SAME_PLACE:
                nodes[begin : end + 1] = first + matches(leg, poses[first : last + 1])
            begin = end
        return nodes

    ways = [on(model.task.marks[variant.rows[0]]) for variant in model.task.variants]
    return min(ways, key=lambda nodes: pose_distance(poses[nodes], plan.poses).sum())
