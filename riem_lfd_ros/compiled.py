"""The decorator that compiles a function with Numba and caches the machine code.

The cache and the dispatcher extend classes that Numba does not promise to keep, so `setup.py`
allows only the release series that the tests run on.
"""

import atexit
import gc
import hashlib
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event, types
from numba.core.caching import CompileResultCacheImpl, FunctionCache, _CacheLocator
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from riem_lfd_ros.files import check_writable, locked

Function = TypeVar("Function", bound=Callable[..., object])

NUMBA_CONFIG: Any = numba.config  # its names are made at run time

# Everything but the assumption that no NaN or infinity occurs: the checks rely on both.
FAST_MATH = ("contract", "reassoc", "arcp", "nsz")
OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
CACHE_FAULTS = (OSError, EOFError, pickle.UnpicklingError, ImportError)  # the last: a moved module
PROGRESS_SECONDS = 3.0

_digests: dict[str, str] = {}  # by module
_kernels: list["_Kernel"] = []


class _Locator(_CacheLocator):
    """Names the folder by the source, so that copies and reinstalls of the package share it."""

    def __init__(self, function: Callable[..., object], file: str) -> None:
        self._digest, self._py_file = _digest(function), file

    @classmethod
    def from_function(cls, py_func: Callable[..., object], py_file: str) -> "_Locator":
        return cls(py_func, py_file)

    def get_cache_path(self) -> str:
        return f"{CACHE_ROOT}/{self._digest}"

    def get_source_stamp(self) -> str:
        return self._digest

    def get_disambiguator(self) -> str:
        return numba.__version__


class _Results(CompileResultCacheImpl):
    _locator_classes: Any = (_Locator,)


class _Cache(FunctionCache):
    """A full disk or a damaged file costs a compile, and nothing more."""

    _impl_class = _Results

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(*CACHE_FAULTS):
            return super().load_overload(sig, target_context)
        with suppress(OSError):
            self.flush()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(*CACHE_FAULTS):
            super().save_overload(sig, data)


class _Kernel(CPUDispatcher):
    _cache: Any
    lock_file: Path | None = None

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Compile once for all integers. Numba would do so again for each constant argument."""
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)

    def compile(self, sig: Any) -> Any:
        """Wait for another process that is compiling this kernel, and then load its result."""
        with global_compiler_lock, ExitStack() as stack:
            if gc.isenabled():  # it would walk the compiler's objects again and again
                gc.disable()
                stack.callback(gc.enable)
            if self.lock_file:
                with suppress(OSError):
                    self.lock_file.parent.mkdir(parents=True, exist_ok=True)
                    self.lock_file.touch()
                    stack.enter_context(locked(self.lock_file))
            return super().compile(sig)


class _Progress(event.Listener):
    """Says how far compiling is: on a terminal, or anywhere within `showing_progress`."""

    def __init__(self) -> None:
        self.askers = 0
        self._said = -np.inf

    def on_start(self, started: event.Event) -> None:
        if not isinstance(started.data["dispatcher"], _Kernel):
            return
        is_seen = sys.stderr and (self.askers or sys.stderr.isatty())
        if is_seen and time.monotonic() > self._said + PROGRESS_SECONDS:
            self._said, done = time.monotonic(), sum(bool(k.overloads) for k in _kernels)
            print(
                f"Compiling for this computer: {done} of {len(_kernels)} kernels", file=sys.stderr
            )

    def on_end(self, _: event.Event) -> None:
        """Numba requires it."""


class _SecondCore(event.Listener):
    """Once a planning kernel must be compiled, has another process fill the cache too."""

    def __init__(self) -> None:
        self.is_free = (os.cpu_count() or 1) > 1

    def on_start(self, started: event.Event) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if self.is_free and CACHE_ROOT and module.startswith(f"{__package__}.planning."):
            self.is_free, quiet = False, subprocess.DEVNULL
            with suppress(OSError):
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", f"{__package__}.planning.precompile"],
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                    stdin=quiet,
                    stdout=quiet,
                    stderr=quiet,
                )
                atexit.register(process.wait)
                atexit.register(process.kill)  # which runs first

    def on_end(self, _: event.Event) -> None:
        """Numba requires it."""


_progress, second_core = _Progress(), _SecondCore()
event.register("numba:compile", _progress)
event.register("numba:compile", second_core)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show any compiling on standard error, even where that is a log."""
    _progress.askers += 1
    try:
        yield
    finally:
        _progress.askers -= 1


def cache_root() -> Path | None:
    """Return the folder that keeps the machine code, or None where nothing can be written."""
    try:
        base = NUMBA_CONFIG.CACHE_DIR or os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        check_writable(root := Path(base) / __package__)
    except (OSError, RuntimeError):
        return None
    return root


CACHE_ROOT = cache_root()


def _digest(function: Callable[..., object]) -> str:
    """Return a name for a kernel's module, with the kernels, constants and tuples that it imports.

    Numba notices a change to a kernel's own file, but not to what it uses from other files, and
    would run the old code after an upgrade.
    """
    if function.__module__ not in _digests:
        # Cached code imports its module by name, so a file that has moved needs its own.
        source = Path(function.__code__.co_filename).read_bytes()
        used: list[object] = [OPTIONS, FAST_MATH, function.__module__, source]
        for name, value in sorted(function.__globals__.items()):
            if isinstance(value, _Kernel):
                used.append(_digests[value.py_func.__module__])
            elif isinstance(value, int | float | tuple | np.ndarray):
                used.append((name, value.tolist() if isinstance(value, np.ndarray) else value))
            elif isinstance(value, type) and issubclass(value, tuple):
                used.append(getattr(value, "_fields", ()))
        _digests[function.__module__] = hashlib.sha256(repr(used).encode()).hexdigest()[:16]
    return _digests[function.__module__]


def kernel(function: Function) -> Function:
    """Compile `function` on first use. It runs without the GIL, so threads use all cores."""
    options = OPTIONS | {"fastmath": set(FAST_MATH)}
    compiled = _Kernel(function, targetoptions=options)
    _kernels.append(compiled)
    digest = _digest(function)
    if CACHE_ROOT:
        compiled._cache = _Cache(function)
        compiled.lock_file = CACHE_ROOT / digest / f"{function.__name__}.lock"
    return cast(Function, compiled)
