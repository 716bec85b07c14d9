"""A skill as it lies on the disk: JSON sections and named arrays, with no classes of ours."""

from dataclasses import dataclass
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]


@dataclass
class Contents:
    """What a skill folder holds, in any format version.

    Attributes:
        sections: The manifest's JSON values, by name.
        parts: The arrays of each safetensors file, by the file's name without its digest.
    """

    sections: dict[str, Any]
    parts: dict[str, Arrays]

    def array(self, path: str, kind: type, *shape: int | None) -> np.ndarray:
        """Return the array "part/name", which the kernels will index without bounds checks.

        Args:
            path: The part and the array's name in it.
            kind: Its NumPy type.
            shape: Its size along each axis; None stands for any.

        Raises:
            ValueError: It has another type or shape, or is not finite.
        """
        part, name = path.split("/", 1)
        values = self.parts[part][name]
        fits = values.ndim == len(shape) and all(
            size in (None, actual) for size, actual in zip(shape, values.shape, strict=True)
        )
        if not (fits and values.dtype == kind and np.isfinite(values).all()):
            raise ValueError(f"its array {path} does not fit the rest")
        return values

    def indices(self, path: str, count: int, *shape: int | None) -> np.ndarray:
        """Return a stored int32 array as int64, or raise `ValueError` unless 0 ≤ each < `count`."""
        values = self.array(path, np.int32, *shape)
        if ((values < 0) | (values >= count)).any():
            raise ValueError(f"its array {path} refers to poses that it does not hold")
        return values.astype(np.int64)
