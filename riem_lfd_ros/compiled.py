"""The decorator that compiles a function with Numba and caches the machine code."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])

NUMBA_CONFIG: Any = numba.config  # its names are made at run time

# Everything but the assumption that no NaN or infinity occurs: the checks rely on both.
FAST_MATH = {"contract", "reassoc", "arcp", "nsz"}
OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": FAST_MATH,
    "no_cfunc_wrapper": True,
}


def _cache_directory() -> str:
    """Return a folder named after the kernels' source.

    Numba notices a change to a kernel's own file, but not to the kernels and constants that it
    uses from other files, and would run the old code after an upgrade.
    """
    package = Path(__file__).parent
    shared = ["compiled.py", "geometry/poses.py", "geometry/solids.py", "skill/arrays.py"]
    sources = [*(package / name for name in shared), *package.glob("planning/kernels/*.py")]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()
    root = NUMBA_CONFIG.CACHE_DIR or os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return str(Path(root) / package.name / digest[:16])


CACHE_DIRECTORY = _cache_directory()


def kernel(function: Function) -> Function:
    """Compile `function` on first use. It runs without the GIL, so threads use all cores."""
    usual, NUMBA_CONFIG.CACHE_DIR = NUMBA_CONFIG.CACHE_DIR, CACHE_DIRECTORY
    try:
        return cast(Function, numba.njit(function, **OPTIONS))
    finally:
        NUMBA_CONFIG.CACHE_DIR = usual
