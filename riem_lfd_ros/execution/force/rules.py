"""What a plan tells the follower of force."""

import numpy as np

from riem_lfd_ros.execution.force.expecting import expected_along
from riem_lfd_ros.execution.protocol import ForceRules, Need
from riem_lfd_ros.geometry.trajectory import Plan
from riem_lfd_ros.skill.model import Model
from riem_lfd_ros.task.forces import set_downs

LIMIT_STEP = 5.0  # newtons to which learnt limits are rounded up, so that few need to be sent


def rules_for(model: Model, plan: Plan, is_task: bool) -> ForceRules:
    """Return the rules for a plan. Only one that `is_task` touches where the recordings did."""
    settings = model.settings.planning
    if not settings.use_force:
        return ForceRules(())
    steps, need = [(0.0, settings.max_force)], Need.NOTHING
    if is_task and model.forces is not None:
        limits, presses = expected_along(model, plan)
        limits = np.ceil(limits / LIMIT_STEP) * LIMIT_STEP
        rows = np.flatnonzero(np.diff(limits, prepend=0))
        steps = list(zip(plan.times[rows].tolist(), limits[rows].tolist(), strict=True))
        if model.forces.shows_contact:
            need = Need.PRESS if presses.any() else Need.SENSOR
    lowered = set_downs(model) if is_task else set()
    names = tuple(stop.name for stop in plan.stops if stop.name in lowered)
    return ForceRules(tuple(steps), names, settings.contact_reach, need)
