"""The moves of objects that the recordings share, and how the hand makes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.gripper_actions import FULLY_CLOSED, SMALL_SHARE, GripperAction
from riem_lfd_ros.task.gripper import is_at_start
from riem_lfd_ros.task.tracks import LEAVES, SAME_PLACE, SHORTEST_REST, Move, Track

NEAR = 0.3  # metres; an object's origin lies no further than this from the work on it
NUDGE_SHARE = 0.15  # of another move of that object or at that time: less is a nudge
MOST_AGREE = 2 / 3
CLOSES_WITHIN = 0.06  # metres from an object, for a closing that a late or early width puts off it
WIDTH_LAG = 1.5  # seconds by which a width may lead or lag
AGREE_WITHIN = 0.003  # metres; where gripper and object tell the same place, the gripper's stands
LONG_CARRY = 0.15  # metres that an object must go with the hand to count as held from the start

Tracks = Mapping[str, Sequence[Track]]


class Hold(NamedTuple):
    """How one recording holds an object during a move.

    Attributes:
        closing: The index of that gripper action; −1 if the recording begins with it in hand.
        opening: Likewise; None if the recording ends with it in hand.
        grasp: The sample at which the hand takes it; `release` likewise.
        width: The metres between the fingers meanwhile.
    """

    closing: int
    opening: int | None
    grasp: int
    release: int
    width: float


@dataclass(frozen=True, eq=False)
class Contact:
    """A move of an object that the task consists of.

    Attributes:
        moves: That move in each recording.
        begins: The sample at which the hand sets it going in each; `ends` likewise.
        holds: How the hand holds it, by recording; empty where most of them push it.
    """

    object: str
    moves: list[Move]
    begins: list[int]
    ends: list[int]
    holds: dict[int, Hold]


class SharedMoves(NamedTuple):
    """The moves that most recordings have, and the object of each that has fewer or more."""

    moves: list[tuple[str, list[Move]]]
    fewer: dict[int, str]
    more: dict[int, str]


def shared_moves(tracks: Tracks) -> SharedMoves:
    """Find the moves that most recordings have.

    An odd recording with more moves of an object keeps its largest. Where their number differs
    from recording to recording, the object goes by fits and starts, and they count as one.
    """
    shared = SharedMoves([], {}, {})
    for name, own in tracks.items():
        found = [_by_the_hand(tracks, name, d) for d in range(len(own))]
        count = sorted(map(len, found))[(len(found) - 1) // 2]
        for track, moves in zip(own, found, strict=True):
            last = len(track.clock) - 1
            if len(moves) == count - 1 and track.clock[last] - track.times[-1] > WIDTH_LAG:
                moves.append(Move(int(track.samples[-1]), last, np.inf, is_seen=False))
        if count > 1 and sum(len(moves) == count for moves in found) < MOST_AGREE * len(found):
            count = min(len(moves) for moves in found if moves)
            found = [_joined(moves, count) for moves in found]
        for d, moves in enumerate(found):
            moves.sort(key=lambda move: -move.size)
            if len(moves) < count:
                shared.fewer[d] = name
            elif 0 < count < len(moves) and moves[count].size > moves[count - 1].size / 2:
                shared.more[d] = name
        kept = zip(*(sorted(moves[:count]) for moves in found), strict=False)
        shared.moves.extend((name, list(moves)) for moves in kept)
    return shared


def _joined(moves: list[Move], count: int) -> list[Move]:
    """Join the moves that follow each other soonest, until `count` are left."""
    moves = list(moves)
    while len(moves) > count:
        k = int(np.argmin([later.begin - move.end for move, later in pairwise(moves)]))
        first, second = moves[k : k + 2]
        moves[k : k + 2] = [second._replace(begin=first.begin, size=first.size + second.size)]
    return moves


def _by_the_hand(tracks: Tracks, name: str, d: int) -> list[Move]:
    """Return an object's moves in one recording, without nudges and moves far from the tool."""
    track, moves = tracks[name][d], []
    for move in track.moves:
        rivals = [
            other.size
            for other_name, own in tracks.items()
            for other in own[d].moves
            if other_name == name or (other.begin < move.end and move.begin < other.end)
        ]
        tools = track.demo.poses[move.begin : move.end + 1, None, :3]
        places = np.array([track.lying(sample)[:3] for sample in (move.begin, move.end)])
        is_near = np.linalg.norm(tools - places, axis=2).min() <= 2 * NEAR
        if is_near and move.size >= NUDGE_SHARE * max(rivals, default=0.0):
            moves.append(move)
    return moves


def find_contacts(
    tracks: Tracks,
    shared: Sequence[tuple[str, list[Move]]],
    actions: Sequence[list[GripperAction]],
) -> list[Contact]:
    """Return the shared moves in order. Each closing of the gripper holds one object at most."""
    contacts = [_contact(name, tracks[name], moves, actions) for name, moves in shared]

    def lateness(contact: Contact) -> float:
        """Of objects that move as one, the hand holds the first to move, or else the nearest."""
        spans = zip(tracks[contact.object], contact.moves, contact.begins, strict=True)
        return float(
            np.mean(
                [
                    track.clock[move.begin if track.is_seen_leaving(move) else begin]
                    + np.linalg.norm(track.lying(move.begin)[:3] - track.demo.poses[begin, :3])
                    / CLOSES_WITHIN
                    for track, move, begin in spans
                ]
            )
        )

    taken, result = set[tuple[int, int]](), []
    for contact in sorted(contacts, key=lateness):
        closings = {(d, hold.closing) for d, hold in contact.holds.items()}
        if 2 * len(closings & taken) > len(closings):
            contact = _contact(contact.object, tracks[contact.object], contact.moves, None)
        else:
            taken |= closings
        result.append(contact)
    return sorted(result, key=lambda contact: np.mean(contact.begins))


def _contact(
    name: str,
    tracks: Sequence[Track],
    moves: list[Move],
    actions: Sequence[list[GripperAction]] | None,
) -> Contact:
    holds = {}
    for d, own in enumerate(actions or ()):
        if hold := _hold(tracks[d], moves[d], own):
            holds[d] = hold
    if 2 * len(holds) <= len(tracks):
        holds = {}
    begins, ends = [], []
    for d, (track, move) in enumerate(zip(tracks, moves, strict=True)):
        begins.append(holds[d].grasp if d in holds else _touched_at(track, move))
        ends.append(holds[d].release if d in holds else track.left_at(move.end))
    moves = [
        move._replace(is_seen=False) if d in holds and _hovers(tracks[d], move, holds[d]) else move
        for d, move in enumerate(moves)
    ]
    return Contact(name, moves, begins, ends, holds)


def _hovers(track: Track, move: Move, hold: Hold) -> bool:
    """Return whether an object stays in the air as the hand goes on: its tracker has lost it."""
    poses, lay = track.demo.poses, track.lying(move.begin)
    put_down = lay[2] + poses[hold.release, 2] - poses[hold.grasp, 2]
    is_early = move.end < hold.release and _apart(track.demo, move.end, hold.release) > LEAVES
    return is_early and bool(track.lying(move.end)[2] > max(lay[2], put_down) + LEAVES)


def _touched_at(track: Track, move: Move) -> int:
    taken = track.taken_at(move)
    return move.begin if taken is None else taken


def _hold(track: Track, move: Move, actions: list[GripperAction]) -> Hold | None:
    """Return how the hand holds an object during a move; None if it only pushes it."""
    demo, last = track.demo, len(track.clock) - 1
    grasps = [
        (miss, -k, sample)
        for k in range(len(actions))
        for miss, sample in _grasp(track, move, actions, k)
    ]
    if grasps:
        _, negative, grasp = min(grasps, key=lambda g: (g[0] > SAME_PLACE and g[0], g[1]))
        closing = -negative
    elif _begins_in_hand(track, move, actions):
        closing, grasp = -1, 0
    else:
        return None
    # Fingers that close again while it still moves were only pushed apart.
    regrips = [k for k, action in enumerate(actions) if action.closes and action.sample < move.end]
    later = range(max([closing, *regrips]) + 1, len(actions))
    openings = [k for k in later if not actions[k].closes]
    opening = min(openings, key=lambda k: abs(actions[k].sample - move.end), default=None)
    release = last
    if opening is not None:
        own = max(actions[opening].sample, grasp)
        is_late = 0 < track.clock[own] - track.clock[move.end] <= WIDTH_LAG
        release = _agreed(demo, own, track.left_at(move.end if is_late else own))
        goes_on = _apart(demo, own, release) > SAME_PLACE
        if goes_on and _apart(demo, release, last) <= SAME_PLACE:
            opening, release = None, last  # the part only pushed the fingers apart
    width = 0.0
    if demo.gripper is not None:
        width = float(np.median(demo.gripper[(grasp + release) // 2 : release + 1]))
    return Hold(closing, opening, grasp, max(release, grasp), width * (width > FULLY_CLOSED))


def _grasp(
    track: Track, move: Move, actions: list[GripperAction], k: int
) -> list[tuple[float, int]]:
    """Return how far from the object action `k` closes, and its sample, if it takes it."""
    demo, action = track.demo, actions[k]
    opens = track.clock[actions[k + 1].sample] if k + 1 < len(actions) else np.inf
    if not action.closes or action.begin >= move.end or opens < track.clock[move.begin] - WIDTH_LAG:
        return []
    lay, rests = track.lying(move.begin), [grip.sample for grip in action.grips]
    own = min(rests, key=lambda sample: np.linalg.norm(demo.poses[sample, :3] - lay[:3]))
    taken = track.taken_at(move, action.begin)
    if taken is None and not _leaves_in_view(track, move):
        miss = float(np.linalg.norm(demo.poses[own, :3] - lay[:3]))
        return [(miss, own)] if miss <= NEAR and not is_at_start(demo, action.begin) else []
    touched = _touched_at(track, move) if taken is None else taken
    miss = min(_apart(demo, touched, sample) for sample in range(action.begin, action.sample + 1))
    # Open fingers that press against something are squeezed, a little or late in its move.
    is_slight = action.width > (1 - SMALL_SHARE) * action.width_before
    is_late = _apart(demo, move.begin, action.sample) > _apart(demo, move.begin, move.end) / 2
    is_squeezed = action.begin > move.begin and (is_slight or is_late)
    is_a_fist = is_at_start(demo, action.begin) and not is_at_start(demo, touched)
    if miss > CLOSES_WITHIN or is_squeezed or is_a_fist:
        return []
    # A tool that waits for its fingers, and then sets the object going from there, is in place.
    waits = _is_still(track, own) and _apart(demo, own, move.begin) <= SAME_PLACE / 2
    return [(miss, own if taken is None or waits else _agreed(demo, own, taken))]


def _is_still(track: Track, sample: int) -> bool:
    first, last = np.searchsorted(
        track.clock, track.clock[sample] + SHORTEST_REST * np.r_[-1, 1] / 2
    )
    return _apart(track.demo, first, min(last, len(track.clock) - 1)) <= AGREE_WITHIN


def _leaves_in_view(track: Track, move: Move) -> bool:
    """Return whether an object is seen to set off, and is not hidden or frozen by then."""
    row = int(np.searchsorted(track.samples, move.begin, "right"))
    step = np.linalg.norm(np.diff(track.positions[row - 1 : row + 1], axis=0))
    return track.is_seen_leaving(move) and bool(step <= SAME_PLACE)


def _begins_in_hand(track: Track, move: Move, actions: list[GripperAction]) -> bool:
    if (actions and actions[0].closes) or not track.is_seen_leaving(move):
        return False
    if not is_at_start(track.demo, _touched_at(track, move)):
        return False
    is_let_go = bool(actions) and actions[0].sample > move.begin
    return is_let_go or (move.size > LONG_CARRY and track.sway_in_hand(move, 0.0) < SAME_PLACE / 4)


def _agreed(demo: Demonstration, by_gripper: int, by_object: int) -> int:
    return by_gripper if _apart(demo, by_gripper, by_object) <= AGREE_WITHIN else by_object


def _apart(demo: Demonstration, first: int, second: int) -> float:
    return float(np.linalg.norm(demo.poses[first, :3] - demo.poses[second, :3]))
