"""The neural ODE earns its place: with its weights at zero, its paths are worse."""

from dataclasses import replace

import numpy as np

from riem_lfd_ros import Skill
from riem_lfd_ros.demonstrations.alignment import misses
from riem_lfd_ros.files import example_skill_directory
from riem_lfd_ros.geometry.poses import resample
from riem_lfd_ros.planning.geodesics import Geodesics


def mean_miss(model):
    """Return how far the networks' own paths lie from the demonstrations whose ends they join."""
    geodesics, found = Geodesics(model), []
    for shown in model.roadmap.segments:
        path = geodesics.decoded(*map(tuple, shown[[0, -1]].tolist()))
        found.append(min(distance(path, other) for other in model.roadmap.segments))
    return np.mean(found)


def distance(path, shown):
    return misses(resample(path, 100), resample(shown, 100))[1].mean()


def test_the_trained_field_follows_the_demonstrations_and_a_field_of_zeros_does_not():
    model = Skill.load(example_skill_directory()).model
    zeroed = replace(model, field={name: 0 * weights for name, weights in model.field.items()})
    assert mean_miss(model) < 0.015 < mean_miss(zeroed)
