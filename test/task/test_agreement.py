"""The symmetries that recordings show."""

import numpy as np
from scipy.spatial.transform import Rotation

from riem_lfd_ros.geometry.transforms import IDENTITY, invert
from riem_lfd_ros.skill.frames import ANY_TURN, UP, Symmetry
from riem_lfd_ros.task.agreement import Shown, best_agreement


def test_a_round_part_that_hangs_askew_keeps_the_axis_that_it_rested_on():
    askew = Rotation.from_euler("x", 8, degrees=True)
    yaws = Rotation.from_euler("z", [[0], [50], [130], [200], [290]], degrees=True)
    parts = np.c_[np.zeros((5, 3)), (yaws * askew).as_quat()]
    places = np.tile(IDENTITY, (5, 1))
    shown = Shown(places, places, invert(parts), carried_symmetry=Symmetry(UP, ANY_TURN))
    np.testing.assert_allclose(best_agreement(shown, True).effector_symmetry.axis, UP)
