"""Check what the recordings say of their objects, and name the cause where it cannot be right."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import orthogonal_procrustes

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.findings import Finding, Level, quantity
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import Array, conjugate
from riem_lfd_ros.geometry.transforms import rotate
from riem_lfd_ros.skill.stages import Outcome, Stage
from riem_lfd_ros.task.agreement import FEWEST_FOR_SYMMETRY
from riem_lfd_ros.task.checks.wording import clock, dropping, in_words, name_of, names_of, position
from riem_lfd_ros.task.contacts import NEAR, Tracks
from riem_lfd_ros.task.cuts import Cut
from riem_lfd_ros.task.frames import ON_OBJECT, Fit
from riem_lfd_ros.task.tracks import FLIP, SAME_PLACE, Track, detected

UNITS = {"millimetres": 1e-3, "centimetres": 1e-2}
OUT_OF_THE_CELL = 3.0  # metres from the tool
SECOND_PART_SHARE = 0.2  # of the detections, at another place than the rest
FAR_OUT = 10.0  # times the median miss
COPIES_THE_TOOL = 0.1  # of its travel, by which an object's path differs from the tool's in shape


def check_detections(demos: Sequence[Demonstration], names: Sequence[str]) -> None:
    """Raise `DemonstrationError` for an object in another unit, missing, or that is two."""
    for name in names:
        seen = [(demo, rows) for demo in demos if len(rows := detected(demo, name))]
        if not seen:
            continue
        demo, rows = seen[0]
        positions = demo.objects[name][rows, :3]
        place = np.median(positions[: 1 + len(rows) // 10], axis=0)
        apart = np.linalg.norm(demo.poses[:, :3] - place, axis=1).min()
        for unit, metres in UNITS.items():
            scaled = np.linalg.norm(demo.poses[:, :3] - metres * place, axis=1).min()
            if apart > OUT_OF_THE_CELL and scaled < NEAR:
                raise DemonstrationError(
                    f"{name_of(demo)}: the object {name!r} lies {apart:.0f} m from the tool, so "
                    f"its unit is probably {unit}; give its positions in metres"
                )
        if len(seen) < len(demos) and apart <= 1.5 * ON_OBJECT:
            blind = next(demo for demo in demos if not len(detected(demo, name)))
            raise DemonstrationError(
                f"{blind.name}: the object {name!r} is never seen; leave this recording out, or "
                "that object's columns out of all"
            )
        for demo, rows in seen:
            _check_is_one_part(demo, name, demo.objects[name][rows[: len(rows) // 6], :3])


def _check_is_one_part(demo: Demonstration, name: str, positions: Array) -> None:
    """Refuse detections that go to and fro between two places, of which the tool visits one."""
    jumps = np.flatnonzero(np.linalg.norm(np.diff(positions, axis=0), axis=1) > 2 * SAME_PLACE)
    if len(jumps) < 4:
        return
    places = positions[jumps[0] : jumps[0] + 2]
    shares = (np.linalg.norm(positions[:, None] - places, axis=2) <= SAME_PLACE).mean(0)
    is_used = np.linalg.norm(demo.poses[:, None, :3] - places, axis=2).min() <= ON_OBJECT
    if shares.min() >= SECOND_PART_SHARE and is_used and places.any(1).all():
        raise DemonstrationError(
            f"{name_of(demo)}: the object {name!r} jumps between two places "
            f"{quantity(float(np.linalg.norm(places[0] - places[1])))} apart, so two parts "
            "probably share that name; show the task with only one of them in view"
        )


def check_base_frame(tracks: Tracks) -> None:
    """Raise `DemonstrationError` for an object that moves as the tool does, but elsewhere."""
    for name, own in tracks.items():
        if 2 * sum(map(_is_in_another_frame, own)) > len(own):
            raise DemonstrationError(
                f"the object {name!r} moves as the tool does, but somewhere else or in another "
                "direction, so its poses are probably in a camera's frame; give them in the base "
                "frame"
            )


def _is_in_another_frame(track: Track) -> bool:
    move = max(track.moves, key=lambda move: move.size, default=None)
    if move is None or not track.is_seen_leaving(move):
        return False
    rows = (move.begin <= track.samples) & (track.samples <= move.end)
    tool, own = track.demo.poses[track.samples[rows], :3], track.positions[rows]
    travel = np.linalg.norm(np.ptp(own, axis=0))
    if travel < ON_OBJECT:
        return False
    shape, tools_shape = own - own.mean(0), tool - tool.mean(0)
    turned = shape @ orthogonal_procrustes(shape, tools_shape)[0]
    misfit = np.linalg.norm(turned - tools_shape, axis=1).mean()
    is_far = np.linalg.norm(tool - own, axis=1).min() > 2 * NEAR
    sways = track.sway_in_hand(move, 0.0) > 2 * COPIES_THE_TOOL * travel
    return bool(misfit < COPIES_THE_TOOL * travel and (is_far or sways))


def odd_moves(demo: Demonstration, name: str, is_fewer: bool) -> Finding:
    """Return the fault of a recording that moves an object less or more often than the rest."""
    told = "does not move {} as" if is_fewer else "moves {} more often than"
    message = (
        f"{name_of(demo)} {told.format(name)} most recordings do, so the skill learns nothing "
        "from it. Drop it, or record it again."
    )
    names = (name_of(demo),)
    return Finding(f"Move of {name}", Level.FAULT, message, recordings=names, mend=dropping(names))


def check_outcome(
    demos: Sequence[Demonstration], cut: Cut, outcome: Outcome, misses: Array
) -> Iterator[Finding]:
    """Yield a finding for each recording that leaves an object elsewhere than the others do.

    It is a fault where the others agree so well that the difference cannot be their scatter.
    """
    check, name = f"Outcome of {cut.stage.name} for {outcome.object}", outcome.object
    odd = np.flatnonzero(misses > outcome.tolerance).tolist()
    if not odd:
        yield Finding(check, Level.PASS, "", misses.max(), outcome.tolerance)
    for d in odd:
        demo, sample = demos[d], cut.in_all(demos)[d]
        yield Finding(
            check,
            Level.FAULT if misses[d] > FAR_OUT * np.median(misses) else Level.NOTE,
            f"After {cut.stage.name}, {name_of(demo)} leaves {name} {quantity(misses[d])} from "
            "where the other recordings do: it was lost on the way, fell off or was put elsewhere. "
            "Drop the recording, or record it again.",
            misses[d],
            outcome.tolerance,
            recordings=(name_of(demo),),
            key_pose=cut.stage.name,
            position=position(demo, sample),
            span=(clock(demo, sample),) * 2,
            mend=dropping([name_of(demo)]),
        )


def check_frame(demos: Sequence[Demonstration], stage: Stage, fit: Fit) -> Iterator[Finding]:
    """Yield a fault if a stage's frame is a guess, or if its object tilts and the hand does not."""
    if fit.is_guess:
        place = "pass" if stage.kind == "touch" else stage.name
        yield Finding(
            f"Frame of {stage.name}",
            Level.FAULT,
            f"The recordings vary too little to tell whether {stage.name} is relative to "
            f"{fit.object}, which the skill takes it to be. Show it with {fit.object} in other "
            f"places, or state it in the setting `anchors`: {{{place}: {fit.object}}} or "
            f"{{{place}: base}}.",
            key_pose=stage.name,
        )
    if fit.object and not fit.line and len(demos) > 2:
        objects, tools = fit.shown.objects[:, 3:], fit.shown.tools[:, 3:]
        tilted = _stand_out(rotate(conjugate(objects), np.eye(3)[2]))
        pointing = rotate(conjugate(fit.objects[:, 3:]), rotate(tools, np.eye(3)[2]))
        if names := names_of(demos, np.flatnonzero(tilted & _stand_out(pointing))):
            yield Finding(
                f"Tilt of {fit.object}",
                Level.FAULT,
                f"In {in_words(names)}, {fit.object} is tilted otherwise than in the rest, and the "
                "hand is not. Either it has another face up, or its detector mirrors a tag's tilt. "
                "Show it with the same face up, and let the camera see the tag at a slant.",
                recordings=names,
                key_pose=stage.name,
                mend=dropping(names),
            )


def _stand_out(directions: Array) -> np.ndarray:
    """Return which of (D, 3) unit vectors differ from the one that most share."""
    alike = directions @ directions.T >= np.cos(FLIP)
    return np.asarray(~alike[alike.sum(1).argmax()])


def check_count(demos: Sequence[Demonstration]) -> Iterator[Finding]:
    """Yield a note where there are too few recordings for a symmetry to show."""
    if len(demos) < FEWEST_FOR_SYMMETRY:
        message = (
            f"Fewer than {FEWEST_FOR_SYMMETRY} recordings vary too little to tell which turns of "
            "an object are alike, so the wrist may turn further than it needs to."
        )
        yield Finding("Symmetry", Level.NOTE, message)
