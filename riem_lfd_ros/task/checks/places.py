"""Check that the recordings grasp, release and end in one place."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.findings import Finding, Level, quantity
from riem_lfd_ros.geometry.poses import Array, angle_between
from riem_lfd_ros.task.checks.wording import (
    clock,
    dropping,
    in_words,
    name_of,
    names_of,
    position,
)
from riem_lfd_ros.task.cuts import Cut, numbered

# Metres from the most typical recording. A hand forgives less than a bin or a free end does.
MOST_SCATTER = {"grasp": 0.02, "release": 0.04, "end": 0.075}
# Measured from an object, a place also has the tracker's error, and the part's play in the hand.
OBJECT_ALLOWANCE = 1.5
MOST_TURN = float(np.radians(45))
TAIL = 3.0  # times the median scatter, which the furthest of many sound recordings may reach


class _Scatter(NamedTuple):
    """How far each recording lies from each other one, (D, D), at its sample of a key pose."""

    key_pose: str
    samples: dict[int, int]
    apart: Array
    threshold: float
    unit: str


def _scatters(
    demos: Sequence[Demonstration], cuts: Sequence[Cut], ending: Collection[int]
) -> Iterator[_Scatter]:
    worked = [cut for cut in cuts if cut.stage.loads is not None]
    names = numbered([cut.stage.name for cut in worked])
    places = [(name, cut.samples) for name, cut in zip(names, worked, strict=True)]
    # Where an empty hand retreats to is free, and so is an end whose outcome is measured.
    has_worked = any(cut.stage.expects or cut.stage.touches for cut in cuts)
    is_free = not worked[-1].stage.loads if worked else has_worked
    if not (is_free or cuts[-1].stage.expects):
        places.append(("end", {k: len(demos[k].poses) - 1 for k in ending}))
    allowance = OBJECT_ALLOWANCE if demos[0].objects else 1.0
    for key, samples in places:
        poses = np.full((len(demos), 7), np.nan)
        for k, sample in samples.items():
            poses[k] = demos[k].poses[sample]
        metres = np.linalg.norm(poses[:, None, :3] - poses[:, :3], axis=-1)
        angles = angle_between(poses[:, None, 3:], poses[:, 3:])
        most = allowance * MOST_SCATTER[key.split("_")[0]]
        yield _Scatter(key, samples, np.nan_to_num(metres), most, "m")
        yield _Scatter(key, samples, np.nan_to_num(angles), MOST_TURN, "rad")


def _with_tail(scatter: _Scatter, apart: Array) -> _Scatter:
    """Allow up to twice as much where most recordings lie well within the threshold."""
    usual, least = float(np.quantile(apart, 0.5, method="lower")), scatter.threshold
    if usual > 0.75 * least:
        return scatter
    return scatter._replace(threshold=float(np.clip(TAIL * usual, least, 2 * least)))


def check_places(
    demos: Sequence[Demonstration],
    cuts: Sequence[Cut],
    among: Collection[int],
    ending: Collection[int],
    preferred: Collection[str],
) -> Iterator[Finding]:
    """Yield the scatter `among` recordings at each action, and where those `ending` end.

    Of two places that as many recordings share, that of the `preferred` names is kept.
    """
    numbers = np.array(sorted(among), dtype=int)
    if len(numbers) < 2:
        return
    scatters = list(_scatters(demos, cuts, ending))
    if not scatters:
        return
    shares = np.max([s.apart / s.threshold for s in scatters], axis=0)[np.ix_(numbers, numbers)]
    passed_over = [name not in preferred for name in names_of(demos, numbers)]
    row = np.lexsort((shares.sum(1), passed_over, (shares > 1).sum(1)))[0]
    typical = int(numbers[row])
    scatters = [_with_tail(scatter, scatter.apart[typical, numbers]) for scatter in scatters]
    unlike = names_of(
        demos, (k for k in numbers if any(s.apart[typical, k] > s.threshold for s in scatters))
    )
    for scatter in scatters:
        apart, key = scatter.apart[typical, numbers], scatter.key_pose
        check = f"{'Scatter' if scatter.unit == 'm' else 'Turn'} at {key}"
        odd = [int(numbers[k]) for k in np.argsort(-apart) if apart[k] > scatter.threshold]
        if not odd:
            yield Finding(check, Level.PASS, "", apart.max(), scatter.threshold, scatter.unit)
            continue
        told = in_words(
            f"{name_of(demos[k])} by {quantity(scatter.apart[typical, k], scatter.unit)}"
            for k in odd
        )
        worst, sample = demos[odd[0]], scatter.samples[odd[0]]
        cure = (
            "That is with the objects' poses allowed for."
            if worst.objects
            else "If an object lay elsewhere, record its pose too."
        )
        yield Finding(
            check,
            Level.FAULT,
            f"At {key}, these differ from {name_of(demos[typical])}: {told}. {cure} To keep one "
            "place, drop the recordings of the others.",
            apart.max(),
            scatter.threshold,
            scatter.unit,
            names_of(demos, odd),
            key,
            position(worst, sample),
            (clock(worst, sample),) * 2,
            dropping(unlike),
        )
