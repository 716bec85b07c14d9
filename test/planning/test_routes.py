"""The roadmap's search, and its repairs."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import dijkstra
from support.flaws import dropped_block, junk_start, sound
from support.motions import near_example
from support.skills import example_skill

from riem_lfd_ros import Demonstration
from riem_lfd_ros.demonstrations.cleaning import clean
from riem_lfd_ros.planning.clearance import NO_OBSTACLES
from riem_lfd_ros.planning.kernels.pipeline import keeps_clear
from riem_lfd_ros.planning.kernels.search import costs_to_go, entry_costs, free_route
from riem_lfd_ros.planning.kernels.timing import timed
from riem_lfd_ros.planning.routes import RoadmapPlanner
from riem_lfd_ros.settings import PlanningSettings
from riem_lfd_ros.task.structure import find_structure

ROADMAP = example_skill().model.roadmap
WIDE = PlanningSettings(corridor_radius=0.5, corridor_degrees=90, min_corridor_radius=0.5)
ROUTES = RoadmapPlanner(ROADMAP, ROADMAP.limits(WIDE), 1.0)  # every edge is open
COSTS = coo_matrix((ROADMAP.costs, ROADMAP.pairs.T), shape=[len(ROADMAP.poses)] * 2).tocsr()


@given(near_example(0.05), near_example(0.05))
def test_the_search_finds_the_costs_and_the_route_that_scipy_does(start, goal):
    start, goal = tuple(start), tuple(goal)
    entries, exits = entry_costs(ROUTES.corridor, start), entry_costs(ROUTES.corridor, goal)
    last = np.flatnonzero(np.isfinite(exits))
    expected = (dijkstra(COSTS, directed=False, indices=last) + exits[last, None]).min(0)
    found, _ = costs_to_go(ROUTES.edges, exits, np.full_like(exits, np.inf))
    np.testing.assert_allclose(found, expected)

    route = free_route(ROUTES.corridor, ROUTES.edges, start, goal)
    along = sum(COSTS[min(i, j), max(i, j)] for i, j in pairwise(route))
    cost = entries[route[0]] + along + exits[route[-1]]
    np.testing.assert_allclose(cost, (entries + expected).min())


def test_a_consensus_that_crosses_a_hole_is_kept_on_one_side_and_near_the_rim():
    u = np.linspace(0, 1, 101)

    def along(sideways):
        return np.c_[0.6 * u, sideways, np.tile([0.2, 1, 0, 0, 0], (len(u), 1))]

    bulge = 0.06 * np.sin(np.pi * u)
    segments = [clean(Demonstration(along(side * bulge), None))[0] for side in (1, -1)]
    roadmap = find_structure(segments, PlanningSettings()).roadmap
    poses, consensus = roadmap.poses, roadmap.poses.copy()
    consensus[:, 1] = 0.01 * np.sin(2 * np.pi * poses[:, 0] / 0.6)
    roadmap = replace(roadmap, consensus=consensus, smoothing=np.full(len(poses), 0.008))
    limits = roadmap.limits(PlanningSettings(min_corridor_radius=0.04))
    routes = RoadmapPlanner(roadmap, limits, 1.0)

    def passes(path):
        return keeps_clear(timed(path, limits, 0.0), routes.corridor, NO_OBSTACLES.solids)

    tries = routes.candidates(*map(tuple, segments[0].poses[[0, -1]]), NO_OBSTACLES)
    assert not any(passes(next(tries)) for _ in range(2))
    beside = next(tries)
    assert passes(beside)
    assert 0.02 < np.abs(beside[:, 1]).max() < 0.035


@pytest.mark.slow
@pytest.mark.parametrize("radius", [0.04, 0.035])
def test_long_links_across_a_thin_corridor_refuse_no_pair_of_demonstrated_poses(radius):
    demos = [*sound(2), junk_start("junk.csv"), dropped_block("dropped.csv")]
    roadmap = find_structure([clean(demo)[0] for demo in demos], PlanningSettings()).roadmap
    limits = roadmap.limits(PlanningSettings(corridor_radius=radius))
    routes, junk = RoadmapPlanner(roadmap, limits, 1.0), roadmap.segments[2][:110:4]
    goals = np.random.default_rng(0).choice(roadmap.poses, len(junk))
    for start, goal in zip(junk.tolist(), goals.tolist(), strict=True):
        tables = (
            timed(path, limits, 0.0)
            for path in routes.candidates(tuple(start), tuple(goal), NO_OBSTACLES)
        )
        assert any(keeps_clear(table, routes.corridor, NO_OBSTACLES.solids) for table in tables)
