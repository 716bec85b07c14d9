"""Synthetic tasks with objects, in which a place is `x y z yaw` and the hand points down."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation
from support.skills import QUICK

from riem_lfd_ros import Demonstration, train
from riem_lfd_ros.geometry.transforms import compose, invert

RATE, OPEN, CLOSED = 20, 0.08, 0.04
HOME, ABOVE = np.array([0.4, 0, 0.3, 0]), np.array([0, 0, 0.12, 0])
DOWN = np.array([0, 0, 0, 1, 0, 0, 0.0])


def at(place):
    """Return the upright pose of a place, or of many."""
    place = np.asarray(place, dtype=float)
    turn = Rotation.from_rotvec(place[..., 3:] * [0, 0, 1]).as_quat()
    return np.concatenate([place[..., :3], turn], axis=-1)


def tool_at(place):
    return compose(at(place), DOWN)


def beside(place, x=0.0, y=0.0, z=0.0, yaw=0.0):
    """Return a place given in the frame of another, with its yaw from -180 to 180 degrees."""
    position = compose(at(place), at([x, y, z, 0]))[:3]
    return np.r_[position, (place[3] + yaw + np.pi) % (2 * np.pi) - np.pi]


def recording(steps, objects, seed=0, seen_once=False):
    """Go through places. A name among them grasps that object, and None lets go of it."""
    random = np.random.default_rng(seed)
    ease = np.sin(np.linspace(0, np.pi / 2, RATE + 1)[1:, None]) ** 2
    here, places, widths, holding = steps[0], [], [OPEN], []
    for step in steps[1:]:
        works = step is None or isinstance(step, str)
        there = here if works else step + random.normal(0, [3e-4, 3e-4, 3e-4, 0.005])
        width = widths[-1] if not works else OPEN if step is None else CLOSED
        places.extend(here + ease * (there - here))
        widths.extend(np.interp(np.arange(RATE), [6, 10], [widths[-1], width]))
        holding.extend([step if works else holding[-1] if holding else None] * RATE)
        here = there
    tools = tool_at(places)
    tracks = {name: np.tile(at(place), (len(tools), 1)) for name, place in objects.items()}
    for k in range(1, len(tools)):
        for name, track in tracks.items():
            step = compose(tools[k], invert(tools[k - 1]))
            track[k] = compose(step, track[k - 1]) if holding[k] == name else track[k - 1]
    return Demonstration(
        tools,
        np.arange(len(tools)) / RATE,
        widths[1:] if CLOSED in widths else None,
        name=f"demo_{seed}.csv",
        objects={name: track[0] if seen_once else track for name, track in tracks.items()},
    )


def fetch(name, grasp, release):
    """Return the steps that take an object from above, and put it down from above."""
    lift = [grasp + ABOVE, grasp, name, grasp + ABOVE]
    return [*lift, release + ABOVE, release, None, release + ABOVE]


def layout(seed, yaw=0.8):
    """Return the places of a part and a slot, each turned by up to `yaw`."""
    random = np.random.default_rng(seed)
    part = random.uniform([0.35, -0.25, 0.02, -yaw], [0.6, -0.08, 0.02, yaw])
    return {"part": part, "slot": random.uniform([0.35, 0.08, 0.03, -yaw], [0.6, 0.25, 0.03, yaw])}


def part_into_slot(seed, **options):
    """The part has a handle 30 mm from its origin, and goes 10 mm above the slot's."""
    places = layout(seed)
    grasp, release = beside(places["part"], 0.03), beside(places["slot"], 0.03, z=0.01)
    return recording([HOME, *fetch("part", grasp, release)], places, seed, **options)


@cache
def slotting():
    return train([part_into_slot(seed) for seed in range(4)], settings=QUICK, progress=False)


def pushing(seed, turns_hand=True):
    """Return a recording in which a fist pushes a puck, with its scene and its places."""
    random = np.random.default_rng(seed)
    heading, *yaws = random.uniform(-1.4, 1.4, 3)
    puck = np.r_[random.uniform([0.35, -0.05], [0.45, 0.05]), 0.02, heading]
    target = beside(puck, random.uniform(0.12, 0.2))
    hand = np.array([1, 1, 1, turns_hand])
    touch, push, behind, away = (
        beside(place, x) * hand
        for place, x in [(puck, -0.03), (target, -0.03), (puck, -0.07), (target, -0.07)]
    )
    steps = [HOME, behind + ABOVE, behind, touch, push, away, away + ABOVE]
    places = {"puck": np.r_[puck[:3], yaws[0]], "target": np.r_[target[:3], yaws[1]]}
    demo = recording(steps, places, seed)
    rows = np.clip(np.arange(len(demo.poses)), 3 * RATE - 1, 4 * RATE - 1)
    demo.objects["puck"][:, :2] += demo.poses[rows, :2] - demo.poses[rows[0], :2]
    width = np.interp(demo.times, [0.5, 0.9], [OPEN, 0.0])
    return replace(demo, gripper=width), places, {"touch": touch, "push": push}
