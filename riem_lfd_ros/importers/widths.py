"""Turn a gripper's column, which has a unit and a direction of its own, into widths in metres."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.demonstrations.gripper import NOMINAL_STROKE, WIDEST_GRIPPER
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.importers.options import METRES, AmbiguousError, ReadOptions
from riem_lfd_ros.importers.stamps import fill_from_neighbours

BELOW_ZERO = 0.005  # metres that a closed gripper may read
WIDEST_USUAL = 0.16  # metres; a column that rises past this from zero is more likely an angle
# As shares of the stated range:
OVERSHOOT, LEAST_SWING, AT_REST = 0.25, 0.08, 0.02


class GripperColumn(NamedTuple):
    """A gripper as its file holds it.

    Attributes:
        values: (N,), with NaN for what is missing.
        title: What to call it in a message.
        unit: Its unit, if the file states one.
        is_width: Whether its name says that it is a width, which may have the positions' unit.
        range: Its open and closed values, where the file tells them.
    """

    values: Array
    title: str
    unit: str = ""
    is_width: bool = False
    range: tuple[float, float] | None = None


def to_widths(column: GripperColumn, position_scale: float, options: ReadOptions) -> Array | None:
    """Return (N,) widths in metres, or None if the column is empty.

    A column that is no width gives `NOMINAL_STROKE` when open and 0.0, unknown, when closed.

    Raises:
        AmbiguousError: Its unit or its direction needs an option.
    """
    known = np.isfinite(column.values)
    if not known.any():
        return None
    values = fill_from_neighbours(column.values[known], known)
    low, high = values.min(), values.max()
    title = "" if column.title.lower() == "gripper" else f" ({column.title})"
    reads = f"the gripper{title} reads {low:.4g} to {high:.4g}"
    if ends := column.range or options.gripper_range:
        openness = (values - ends[1]) / (ends[0] - ends[1])
        in_metres = high - low > BELOW_ZERO and low >= -BELOW_ZERO and high <= WIDEST_GRIPPER
        outside = np.abs(openness - 0.5).max() > 0.5 + OVERSHOOT
        if outside or (in_metres and np.ptp(openness) < LEAST_SWING):
            raise AmbiguousError(
                f"{reads}, which does not fit --gripper-range {ends[0]:g} {ends[1]:g}"
            )
        return NOMINAL_STROKE * _full_swings(openness)

    unit = column.unit.strip("-") or options.gripper_unit
    if unit and options.gripper_unit not in ("", unit):
        raise AmbiguousError(
            f"its gripper is in {unit}, but --gripper-unit says {options.gripper_unit}"
        )
    scale = METRES.get(unit or "m", np.nan)
    if not unit and column.is_width and high > 1:
        scale = position_scale
    like_a_knuckle = not (unit or column.is_width) and high > WIDEST_USUAL > 8 * values[0]
    if low * scale >= -BELOW_ZERO and high * scale <= WIDEST_GRIPPER and not like_a_knuckle:
        return np.maximum(values * scale, 0.0)
    start, other = (low, high) if values[0] - low < high - values[0] else (high, low)
    example = f" ({start:.4g} {other:.4g}, if it starts open)" if high > low else ""
    doubt = "probably no width" if like_a_knuckle else f"no width{' in metres' * (not unit)}"
    raise AmbiguousError(
        f"{f'{reads} {unit}'.strip()}, which is {doubt}; pass --gripper-range OPEN CLOSED{example} "
        "for a flag, a count or an angle, --gripper-unit for a width, or --columns gripper=none"
    )


def _full_swings(openness: Array) -> Array:
    """Stretch each swing to run from 0 to 1: where fingers stop on a part tells no width."""
    from riem_lfd_ros.demonstrations.gripper_actions import zigzag  # SciPy is slow to import

    turns = zigzag(openness, LEAST_SWING)
    if len(turns) < 2:
        return np.full(len(openness), float(np.median(openness) > 0.5))
    stretched = np.empty(len(openness))
    bounds = [0, *turns[1:-1], len(openness)]
    for pair, (start, end) in zip(pairwise(turns), pairwise(bounds), strict=True):
        low, high = sorted(openness[list(pair)])
        stretched[start:end] = (openness[start:end] - low - AT_REST) / (high - low - 2 * AT_REST)
    return np.clip(stretched, 0.0, 1.0)
