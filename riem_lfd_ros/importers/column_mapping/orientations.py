"""Turn each form of an orientation into quaternions, and tell which form numbers could be."""

from collections.abc import Iterator

import numpy as np

from riem_lfd_ros.demonstrations.timing import thinned
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import UNIT_TOLERANCE, Array
from riem_lfd_ros.importers.options import RADIANS, ReadOptions

NEARLY_ALL = 0.9  # share of the rows
LARGEST_RADIANS = 2 * np.pi + 0.1
ROUNDING = 1e-3  # of a quaternion's length, when written to three decimals or more


def to_quaternions(form: str, values: Array) -> Array:
    """Return (N, 4) quaternions, scalar last, with NaN for a row that is no orientation.

    Args:
        form: `quaternion`, `rpy`, `rotvec`, `matrix`, or Euler axes as SciPy names them.
        values: (N, 4), (N, 3) radians, or (N, 9) matrices by rows.
    """
    if form == "quaternion":
        return values
    from scipy.spatial.transform import Rotation  # slow to import, and most files need none

    quaternions = np.full((len(values), 4), np.nan)
    valid = is_rotation(values) if form == "matrix" else (np.abs(values) < 1e6).all(axis=1)
    if valid.any():
        if form == "matrix":
            turns = Rotation.from_matrix(values[valid].reshape(-1, 3, 3))
        elif form == "rotvec":
            turns = Rotation.from_rotvec(values[valid])
        else:
            turns = Rotation.from_euler("xyz" if form == "rpy" else form, values[valid])
        quaternions[valid] = turns.as_quat()
    return quaternions


def is_rotation(values: Array) -> np.ndarray:
    """Return which of (N, 9) matrices are orthonormal and right-handed."""
    matrices = np.clip(np.nan_to_num(values), -2, 2).reshape(-1, 3, 3)
    error = np.abs(matrices @ matrices.transpose(0, 2, 1) - np.eye(3)).max(axis=(1, 2))
    return (error <= UNIT_TOLERANCE) & (np.linalg.det(matrices) > 0)


def transform_orders(values: Array) -> Iterator[tuple[str, list[int], list[int]]]:
    """Yield each order in which (N, 12) or (N, 16) values are mostly rigid transforms.

    With it come the indices of the position, and those of the rotation by rows.
    """
    size, values = values.shape[1], _filled_rows(values)
    grids = {"rows": np.arange(size).reshape(-1, 4), "columns": np.arange(size).reshape(4, -1).T}
    for order, grid in grids.items():
        fits = is_rotation(values[:, grid[:3, :3].ravel()])
        if size == 16:
            fits &= (np.abs(values[:, grid[3]] - [0, 0, 0, 1]) < ROUNDING).all(axis=1)
        if 2 * fits.sum() > len(fits):
            yield order, grid[:3, 3].tolist(), grid[:3, :3].ravel().tolist()


def quaternion_misfits(values: Array) -> list[float]:
    """Return, for the four columns from each on, their mean distance from unit length.

    It is infinite unless they are of unit length in nearly every row.
    """
    values, misfits = np.clip(_filled_rows(values), -10, 10), []
    for start in range(values.shape[1] - 3):
        four = values[:, start : start + 4]
        errors = np.abs(np.linalg.norm(four, axis=1) - 1)
        # A tracker that has lost its body writes four zeros. So do no turn and a closed gripper.
        is_flag = np.isin(four[:, 3], (0, 1)).all()
        errors = errors[np.isfinite(errors) & (four.any(axis=1) | is_flag)]
        tolerance = ROUNDING if is_flag else UNIT_TOLERANCE
        fits = len(errors) and np.mean(errors <= tolerance) >= NEARLY_ALL
        misfits.append(float(np.mean(errors[errors <= tolerance])) if fits else np.inf)
    return misfits


def to_radians(
    angles: Array, unit: str, in_metres: bool, options: ReadOptions
) -> tuple[Array, str]:
    """Return angles in radians, and what to ask if their unit is in doubt.

    Args:
        angles: (N, k) as the file holds them.
        unit: Their unit, if the file states it.
        in_metres: False where positions are known to have another unit.
    """
    if unit and options.angle_unit not in ("", unit):
        raise DemonstrationError(
            f"its header says {unit}, but --angle-unit says {options.angle_unit}"
        )
    if unit or options.angle_unit:
        return angles * RADIANS[unit or options.angle_unit], ""
    sizes = np.abs(_filled_rows(angles))
    sizes = sizes[np.isfinite(sizes).all(axis=1)]
    largest = np.percentile(sizes, 98, axis=0).max() if len(sizes) else 0.0
    if largest > LARGEST_RADIANS:
        return angles * RADIANS["deg"], (
            f"its angles reach {largest:.4g}, so they are probably in degrees; "
            "pass --angle-unit deg (or rad)"
        )
    # Controllers that write millimetres mostly write degrees. A half turn shows radians.
    half_turned = len(sizes) and 2.6 < np.median(np.linalg.norm(sizes, axis=1)) < 4.8
    if not in_metres and largest > 0 and not half_turned:
        return angles, "its angles could be degrees or radians; pass --angle-unit deg or rad"
    return angles, ""


def _filled_rows(values: Array) -> Array:
    values = thinned(values)
    return values[np.nan_to_num(values).any(axis=1)]
