"""Learn where each stage leaves the objects that it moves, and how closely."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.geometry.poses import Array, conjugate, multiply
from riem_lfd_ros.geometry.transforms import compose, rotate, typical
from riem_lfd_ros.skill.stages import Outcome
from riem_lfd_ros.task.contacts import Contact
from riem_lfd_ros.task.tracks import FLIP, LEAST_MOVE, SHORTEST_REST, Track

# Metres: what the detector and the arm need, and what no scatter of the recordings excuses.
LEAST_TOLERANCE, MOST_TOLERANCE = 0.012, 0.04
DEVIATIONS = 3.0


class Learnt(NamedTuple):
    """An outcome, with where each recording leaves the object and by how many metres it misses."""

    outcome: Outcome
    endings: Array
    misses: Array


def learn_outcome(
    contact: Contact, tracks: Sequence[Track], until: Sequence[int], outers: Array
) -> Learnt | None:
    """Return a contact's outcome.

    An object that ends as it began, such as a button on a spring, shows no outcome, nor does one
    that is mostly hidden afterwards.

    Args:
        contact: The move of an object.
        tracks: That object's.
        until: The sample in each recording up to which the object should stay as it is left.
        outers: (D, 7) what carries each recording into the reference scene, at the move's end.
    """
    seen = np.array([move.is_seen for move in contact.moves])
    if 2 * seen.sum() < len(seen):
        return None
    spans = list(zip(tracks, contact.moves, until, strict=True))
    lay = np.array([track.lying(move.begin) for track, move, _ in spans])
    ended = np.array([track.lying(last) for track, _, last in spans])
    before, after = compose(outers, lay), compose(outers, ended)
    turns = np.c_[np.zeros((len(lay), 3)), multiply(after[:, 3:], conjugate(before[:, 3:]))]
    turn, position = typical(turns[seen])[3:], np.median(after[seen, :3], axis=0)
    travel = float(np.median(np.linalg.norm((ended - lay)[seen, :3], axis=1)))
    angle = 2 * np.arccos(min(abs(turn[3]), 1.0))
    if travel < LEAST_MOVE and angle < FLIP:
        return None

    heading = np.zeros(3)
    if 2 * sum(not move.settles for move in contact.moves) > len(spans):
        steps = rotate(outers[:, 3:], np.array([_last_step(track) for track in tracks]))
        heading = np.median(steps, axis=0)
        heading /= np.linalg.norm(heading) + 1e-12
    outcome = Outcome(contact.object, position, turn, np.inf, heading=heading)
    misses = np.where(seen, outcome.miss(after[:, :3]), 0.0)
    usual = np.median(np.linalg.norm(after[seen, :3] - position, axis=1))
    tolerance = float(min(LEAST_TOLERANCE + DEVIATIONS * usual, MOST_TOLERANCE))
    # An object that is not moved at all must never count as in place.
    if travel < LEAST_MOVE:
        outcome = replace(outcome, tolerance=tolerance, angle_tolerance=angle / 2)
    else:
        outcome = replace(outcome, tolerance=min(tolerance, travel / 2))
    return Learnt(outcome, ended[:, :3], misses)


def _last_step(track: Track) -> Array:
    """Return how far an object moved just before it was last seen."""
    row = np.searchsorted(track.times, track.times[-1] - SHORTEST_REST / 2)
    return track.positions[-1] - track.positions[min(row, len(track.times) - 2)]
