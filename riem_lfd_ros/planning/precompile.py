"""The kernels that a second process compiles, while the first does those that it needs at once."""

from typing import Any

import numba
import numpy as np

from riem_lfd_ros.compiled import second_core
from riem_lfd_ros.planning.kernels import cells, curve, pipeline, refinement, search, timing
from riem_lfd_ros.planning.scene import kernels as scene
from riem_lfd_ros.skill.arrays import Corridor, Edges, Limits, Solids


def signatures() -> list[tuple[Any, tuple[Any, ...]]]:
    """Return each kernel with the types of its arguments, in the order of need."""
    vector, table, grid = np.empty(2), np.empty((2, 2)), np.empty((2, 2, 2, 2))
    indices, pose = np.empty(2, np.int64), (0.0,) * 7
    limits = Limits(*[0.0] * len(Limits._fields))
    corridor = Corridor(table, np.empty((2, 2), np.float32), 0.0, 0.0, 0.0)
    edges, solids = Edges(indices, indices, vector, vector), Solids(table, table, table, 0.0, table)
    calls = [
        (timing.timed, table, limits, 0.0),
        (pipeline.keeps_clear, table, corridor, solids),
        (search.free_route, corridor, edges, pose, pose),
        (curve.blended, table, table, 0),
        (scene.carry, table, table, grid),
        (scene.choose_turns, grid, table, np.empty((2, 2), np.int64)),
        (search.clear_route, corridor, edges, limits, pose, pose, solids, False),
        (refinement.relax, table, corridor, solids, 0.0, 0, False),
        (cells.shifted, corridor, indices, pose, vector),
    ]
    return [(kernel, tuple(map(numba.typeof, arguments))) for kernel, *arguments in calls]


if __name__ == "__main__":
    second_core.is_free = False
    for kernel, types in signatures():
        kernel.compile(types)
