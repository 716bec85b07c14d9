"""A small pick and place to edit."""

from functools import cache

from support.flaws import sound
from support.motions import learn


@cache
def picking():
    return learn(sound(3))


def reached(plan, name):
    """Return the pose at which a plan reaches a key pose."""
    return plan.at(next(stop.time for stop in plan.stops if stop.name == name)).poses[0]
