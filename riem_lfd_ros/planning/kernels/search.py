"""Shortest routes on the roadmap, with and without obstacles."""

import math

import numpy as np

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.planning.kernels.corridor import (
    ball_distances,
    continues,
    depth,
    least_of,
    pull_in,
)
from riem_lfd_ros.planning.kernels.geometry import Pose, keep_sign, part, put
from riem_lfd_ros.planning.kernels.refinement import THIN_ROOM
from riem_lfd_ros.planning.kernels.solids import TRACE_STEP, blocker, closest
from riem_lfd_ros.skill.arrays import NODE, WIDEST, Corridor, Edges, Indices, Limits, Solids

ENTRY_METRES = 0.025  # an endpoint joins the nodes this much further than its nearest
ENTRY_COST = 6.0  # per metre; dear, so that a route does not cut off its first bend
BAND_COST = 0.01  # about one step along a stroke
CAUTION_METRES, CAUTION_COST = 0.02, 3.0  # how an obstacle reshapes the metric around it
# A node near an obstacle also has 26 places around it, in the directions of a cube's cells.
PLACES, ON_NODE, SWERVE_SHARE, SWERVE_COST = 27, 13, 0.88, 2.0
UNMET = -2


@kernel
def _push(keys: Array, items: Indices, size: int, key: float, item: int) -> int:
    """Add to a binary heap of `size` entries, and return its new size."""
    i = size
    while i > 0 and keys[(i - 1) // 2] > key:
        keys[i], items[i] = keys[(i - 1) // 2], items[(i - 1) // 2]
        i = (i - 1) // 2
    keys[i], items[i] = key, item
    return size + 1


@kernel
def _pop(keys: Array, items: Indices, size: int) -> int:
    """Remove the heap's first entry, and return its new size."""
    size, i = size - 1, 0
    while 2 * i + 1 < size:
        child = 2 * i + 1
        child += child + 1 < size and keys[child + 1] < keys[child]
        if keys[child] >= keys[size]:
            break
        keys[i], items[i], i = keys[child], items[child], child
    keys[i], items[i] = keys[size], items[size]
    return size


@kernel
def entry_costs(corridor: Corridor, pose: Pose) -> Array:
    """Return the cost of joining each node from an endpoint; infinite for all but near ones.

    It joins the nodes of the cells that hold it, or failing any, the nearest.
    """
    cells, distances = corridor.cells, ball_distances(corridor.columns, pose, 0.0)
    costs, nearest, held = np.full(len(cells), math.inf), distances[least_of(distances)], False
    for i in range(len(cells)):
        if distances[i] <= nearest + ENTRY_METRES + corridor.stretch and depth(cells, i, pose) <= 1:
            j = i + continues(cells, i)
            costs[i], costs[j], held = ENTRY_COST * distances[i], ENTRY_COST * distances[j], True
    for i in range(0 if held else len(cells)):
        if distances[i] <= nearest + ENTRY_METRES and distances[i] <= nearest + cells[i, WIDEST]:
            costs[i] = ENTRY_COST * distances[i]
    return costs


@kernel
def costs_to_go(edges: Edges, exits: Array, entries: Array) -> tuple[Array, Indices]:
    """Search outwards from the goal; return each node's cost and its next node (−1 at the goal).

    This is Dijkstra's search, but it expands a whole band of the front at once, and again any node
    that gets cheaper: a bundle's front is too small to pay for a heap. It stops once no cheaper way
    in through `entries` can exist.
    """
    first, target, cost, _ = edges
    costs, following = exits.copy(), np.full(len(exits), -1)
    front, band = np.empty(len(exits), np.int64), np.empty(len(exits), np.int64)
    waiting, size, best = exits < math.inf, 0, math.inf
    for i in range(len(exits)):
        if waiting[i]:
            front[size], size = i, size + 1
    while True:
        least, kept, due = math.inf, 0, 0
        for k in range(size):
            least = min(least, costs[front[k]])
        if least >= best:
            return costs, following
        for k in range(size):
            i = front[k]
            front[kept] = band[due] = i
            near = costs[i] <= least + BAND_COST
            kept, due = kept + (not near), due + near
        size = kept
        for k in range(due):
            i = band[k]
            waiting[i], spent, best = False, costs[i], min(best, costs[i] + entries[i])
            for e in range(np.uint64(first[i]), np.uint64(first[i + 1])):
                j = np.uint64(target[e])
                if spent + cost[e] < costs[j]:
                    costs[j], following[j] = spent + cost[e], i
                    if not waiting[j]:
                        front[size], waiting[j], size = j, True, size + 1


@kernel
def _chain(following: Indices, first: int) -> Indices:
    count, i = 0, first
    while i >= 0:
        count, i = count + 1, following[i]
    chain = np.empty(count, np.int64)
    for k in range(count):
        chain[k], first = first, following[first]
    return chain


@kernel
def free_route(corridor: Corridor, edges: Edges, start: Pose, goal: Pose) -> Indices:
    """Return the nodes of the cheapest route; none where the two are not connected."""
    entries = entry_costs(corridor, start)
    costs, following = costs_to_go(edges, entry_costs(corridor, goal), entries)
    first, best = -1, math.inf
    for i in range(len(costs)):
        if costs[i] + entries[i] < best:
            first, best = i, costs[i] + entries[i]
    return _chain(following, first)


@kernel
def _place(cells: Array, state: int, swerve: float) -> Pose:
    """Return the pose of a state, which is a node and one of the places around it in its cell."""
    p, place = part(cells, state // PLACES, NODE), state % PLACES
    if place == ON_NODE:
        return p
    x, y, z = place % 3 - 1, place // 3 % 3 - 1, place // 9 - 1
    step = swerve / math.sqrt(x * x + y * y + z * z)
    aside = p[0] + step * x, p[1] + step * y, p[2] + step * z, p[3], p[4], p[5], p[6]
    return pull_in(cells, state // PLACES, aside, SWERVE_SHARE, THIN_ROOM)


@kernel
def _beside(state: int, side: int) -> int:
    """Return the state of the same node one cell to one of six sides, or −1."""
    stride, direction = 3 ** (side // 2), 2 * (side % 2) - 1
    return state + direction * stride if 0 <= state // stride % 3 + direction <= 2 else -1


@kernel
def clear_route(
    corridor: Corridor,
    edges: Edges,
    limits: Limits,
    start: Pose,
    goal: Pose,
    solids: Solids,
    swerves: bool,
) -> tuple[Array, Array]:
    """Search by A* for a polyline that clears the solids; it is empty where there is none.

    Also return, for each solid, the least cost still to go where it barred the way.
    """
    cells, first, target = corridor.cells, edges.first, edges.target
    swerve, wanted = SWERVE_SHARE * limits.radius, 2 * TRACE_STEP
    entries, exits = entry_costs(corridor, start), entry_costs(corridor, goal)
    estimate = costs_to_go(edges, exits, np.full(len(cells), math.inf))[0]
    spent, previous = np.full(len(cells) * PLACES, math.inf), np.full(len(cells) * PLACES, -1)
    # For each state, once it is met: its nearest obstacle, and the gap to spare.
    nearest, rooms = np.full(len(spent), UNMET), np.empty(len(spent))
    barred = np.full(len(solids.rows), math.inf)
    keys = np.empty(len(target) + len(cells) * (PLACES * 8 if swerves else 1))
    items, size = np.empty(len(keys), np.int64), 0
    for i in range(len(cells)):
        if entries[i] + estimate[i] < math.inf:
            solid = blocker(solids, start, part(cells, i, NODE), 0.0, 0.0, wanted)
            if solid < 0:
                spent[i * PLACES + ON_NODE] = entries[i]
                size = _push(keys, items, size, entries[i] + estimate[i], i * PLACES + ON_NODE)
            else:
                barred[solid] = min(barred[solid], estimate[i])

    last, best = -1, math.inf
    while size and keys[0] < best:
        key, state = keys[0], items[0]
        size, i, on_node = _pop(keys, items, size), state // PLACES, state % PLACES == ON_NODE
        if key > spent[state] + estimate[i] + 1e-12:
            continue
        here = _place(cells, state, swerve)
        room = closest(solids, here)[1] - wanted if nearest[state] == UNMET else rooms[state]
        caution = 1 + CAUTION_COST * max(0.0, 1 - room / CAUTION_METRES) ** 2
        caution *= 1.0 if on_node else SWERVE_COST
        arrives = on_node and spent[state] + exits[i] < best
        if arrives and blocker(solids, here, goal, room, 0.0, wanted) < 0:
            last, best = state, spent[state] + exits[i]

        sides = 6 if swerves and (not on_node or room < swerve) else 0
        for e in range(first[i] - sides, first[i + 1]):
            if e < first[i]:
                step, cost = _beside(state, first[i] - e - 1), swerve
            else:
                step, cost = target[e] * PLACES + state % PLACES, edges.cost[e]
                if not (on_node or abs(target[e] - i) == 1 or edges.distance[e] < swerve / 3):
                    continue
            total = spent[state] + caution * cost
            if step < 0 or total >= spent[step] or size == len(keys):
                continue
            there = _place(cells, step, swerve)
            if nearest[step] == UNMET:
                nearest[step], gap, _ = closest(solids, there)
                rooms[step] = gap - wanted
            solid = nearest[step]
            if rooms[step] >= 0:
                solid = blocker(solids, here, there, room, rooms[step], wanted)
            if solid >= 0:
                barred[solid] = min(barred[solid], estimate[i])
            else:
                spent[step], previous[step] = total, state
                size = _push(keys, items, size, total + estimate[step // PLACES], step)

    states = _chain(previous, last)
    path = np.empty((len(states) + 2 if last >= 0 else 0, 7))
    for k in range(len(path)):
        inner = 0 < k <= len(states)
        put(path, k, _place(cells, states[-k], swerve) if inner else goal if k else start)
    keep_sign(path)
    return path, barred
