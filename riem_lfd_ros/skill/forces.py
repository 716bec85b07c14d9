"""The force that a task was shown with, and its part of a skill folder."""

from typing import NamedTuple

import numpy as np

from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.skill.contents import Arrays, Contents

TOUCH = 4.0  # newtons: the least force that counts as contact


class ShownForces(NamedTuple):
    """Newtons on the tool at each roadmap node, without the sensor's offset.

    Only the most typical recording of each variant has values. Vectors are in the tool's frame, so
    they turn with the poses into any scene.

    Attributes:
        readings: (N,) how many recordings have a reading there.
        usual: (N, 3) their median.
        spread: (N,) their median distance from it.
        greatest: (N,) the greatest magnitude in any of them.
        press: (N, 3) the force to hold; 0 where there is none.
    """

    readings: Array
    usual: Array
    spread: Array
    greatest: Array
    press: Array

    @property
    def shows_contact(self) -> bool:
        """Whether the recordings agree on a force anywhere."""
        return bool(np.linalg.norm(self.usual, axis=1).max() >= TOUCH)


def write_forces(forces: ShownForces) -> Arrays:
    """Return the arrays of the part "forces"."""
    return {
        "readings": forces.readings,
        "usual": forces.usual,
        "spread": forces.spread,
        "greatest": forces.greatest,
        "press": forces.press,
    }


def read_forces(contents: Contents, nodes: int) -> ShownForces | None:
    """Return a skill's forces if it has any, or raise `LookupError` or `ValueError`."""
    if "forces" not in contents.parts:
        return None
    return ShownForces(
        readings=contents.array("forces/readings", np.float64, nodes),
        usual=contents.array("forces/usual", np.float64, nodes, 3),
        spread=contents.array("forces/spread", np.float64, nodes),
        greatest=contents.array("forces/greatest", np.float64, nodes),
        press=contents.array("forces/press", np.float64, nodes, 3),
    )
