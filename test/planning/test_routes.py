"""The roadmap's search, and its repairs."""

from itertools import pairwise

import numpy as np
from hypothesis import given
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import dijkstra
from support.motions import near_example
from support.skills import example_skill

from riem_lfd_ros.geometry.poses import pose_distance
from riem_lfd_ros.geometry.solids import NO_OBSTACLES
from riem_lfd_ros.planning.kernels.pipeline import keeps_clear, timed
from riem_lfd_ros.planning.kernels.search import costs_to_go, entry_costs, free_route
from riem_lfd_ros.planning.routes import RoadmapPlanner
from riem_lfd_ros.settings import PlanningSettings
from riem_lfd_ros.skill.model import Roadmap

ROADMAP = example_skill().model.roadmap
EVERY_EDGE_OPEN = ROADMAP.limits(PlanningSettings(corridor_radius=0.5, corridor_degrees=90))
COSTS = coo_matrix((ROADMAP.costs, ROADMAP.pairs.T), shape=[len(ROADMAP.poses)] * 2).tocsr()


@given(near_example(0.05), near_example(0.05))
def test_the_search_finds_the_costs_and_the_route_that_scipy_does(start, goal):
    start, goal = tuple(start), tuple(goal)
    entries, exits = entry_costs(ROADMAP.shown, start), entry_costs(ROADMAP.shown, goal)
    last = np.flatnonzero(np.isfinite(exits))
    expected = (dijkstra(COSTS, directed=False, indices=last) + exits[last, None]).min(0)
    found, _ = costs_to_go(ROADMAP.edges, EVERY_EDGE_OPEN, exits, np.full_like(exits, np.inf))
    np.testing.assert_allclose(found, expected)

    route = free_route(ROADMAP.shown, ROADMAP.edges, EVERY_EDGE_OPEN, start, goal)
    along = sum(COSTS[min(i, j), max(i, j)] for i, j in pairwise(route))
    cost = entries[route[0]] + along + exits[route[-1]]
    np.testing.assert_allclose(cost, (entries + expected).min())


def test_a_consensus_that_crosses_a_hole_is_kept_on_one_side_and_near_the_rim():
    u = np.linspace(0, 1, 101)

    def along(sideways):
        return np.c_[0.6 * u, sideways, np.tile([0.2, 1, 0, 0, 0], (len(u), 1))]

    bulge = 0.06 * np.sin(np.pi * u)
    poses, consensus = np.r_[along(bulge), along(-bulge)], along(0.01 * np.sin(2 * np.pi * u))
    pairs = np.array([[i, i + 1] for i in range(201) if i != 100])
    costs, starts = pose_distance(*poses[pairs.T]), np.array([0, 101, 202])
    roadmap = Roadmap(poses, np.r_[consensus, consensus], np.zeros(202), starts, pairs, costs)
    limits = roadmap.limits(PlanningSettings())

    def passes(path):
        table = timed(path, roadmap.shown, limits)
        return keeps_clear(table, roadmap.shown, limits, NO_OBSTACLES.rows)

    ends = map(tuple, poses[[0, 100]])
    tries = RoadmapPlanner(roadmap, limits, 1.0).candidates(*ends, NO_OBSTACLES)
    assert not passes(next(tries))
    second = next(tries)
    assert passes(second)
    assert 0.02 < np.abs(second[:, 1]).max() < 0.035
