"""The corridor as people are shown it, and as the settings widen it."""

import numpy as np
import pytest
from support.motions import taught

from benchmarks import fine_tasks as fine
from benchmarks.fine_tasks import HOLE
from riem_lfd_ros import SettingsError
from riem_lfd_ros.skill.corridor import corridor_rings, narrowest_at, tight_stretches
from riem_lfd_ros.skill.summary import task_lines

pytestmark = pytest.mark.slow

DOWN = [1, 0, 0, 0]
PLACES = np.array([[0.425, 0.025, 0.095, *DOWN], [*HOLE[:2], 0.08, *DOWN]])


def test_a_hole_is_tight_all_round_and_a_board_one_way():
    model = taught(fine.inserting).model
    assert [(s.after, s.before, s.all_round) for s in tight_stretches(model)] == [
        ("start", "release", True),
        ("grasp", "end", True),
    ]
    assert sum("all round" in line for line in task_lines(model)) == 2
    board = max(tight_stretches(taught(fine.wiping).model), key=lambda stretch: stretch.length)
    assert (board.all_round, board.length > 0.55, board.half_width < 0.0015) == (False, True, True)


def test_the_rings_have_the_width_of_each_place():
    rings = corridor_rings(taught(fine.inserting).model)
    centres = rings[:, :-1].mean(1)
    radii = np.linalg.norm(rings - centres[:, None], axis=2).max(1)
    air, hole = (np.linalg.norm(centres - place[:3], axis=1).argmin() for place in PLACES)
    assert radii[hole] < 0.002 < 0.02 < radii[air] <= 0.04 + 1e-9


def test_widen_acts_between_its_key_poses_and_the_least_radius_everywhere():
    skill = taught(fine.opening)
    places = np.array([skill.plan("grasp", "release").at([2.0]).poses[0], skill.key_poses[-1].pose])

    def widths(**changes):
        return narrowest_at(skill.with_settings(**changes).model, places)

    np.testing.assert_allclose(widths(), 0.001, atol=3e-4)
    np.testing.assert_allclose(widths(widen=[["grasp", "release", 0.02]]), [0.02, 0.001], atol=3e-4)
    np.testing.assert_allclose(widths(min_corridor_radius=0.02), 0.02, atol=3e-4)
    with pytest.raises(SettingsError, match="no key pose is named 'lift'; choose from: start"):
        skill.with_settings(widen=[["grasp", "lift", 0.02]])
