"""Find the package's data files, and write files atomically."""

import fcntl
import os
import re
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from riem_lfd_ros.errors import RiemLfdError

SCRATCH_NAME = re.compile(r"\.(.*)\.unfinished-[0-9a-f]{8}(.*)", re.DOTALL)


def share_directory() -> Path:
    """Return the folder that holds `config/`, `launch/` and `models/`, installed or not."""
    package = Path(__file__).resolve().parent
    installed = (prefix / "share" / package.name for prefix in package.parents)
    for folder in (package.parent, *installed):
        if (folder / "package.xml").is_file():
            return folder
    raise RiemLfdError(f"share/{package.name} is missing above {package}; install it again")


def example_skill_directory(name: str = "cup_around_post") -> Path:
    """Return the folder of a bundled skill; the other is "block_on_target", which has objects."""
    return share_directory() / "models" / name


def expand_home(path: Path) -> Path:
    """Expand `~`. Unlike `Path.expanduser`, leave a name such as `~old.csv` as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def check_writable(folder: Path, size: int = 1) -> None:
    """Raise `OSError` unless `size` bytes fit into a folder, which need not exist yet."""
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    with _naming(nearest), tempfile.TemporaryFile(dir=nearest) as probe:
        os.posix_fallocate(probe.fileno(), 0, size)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Make an `OSError` name the path that the user gave, not a scratch file."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error


@contextmanager
def locked(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[None]:
    """Hold an advisory lock on a file or folder. The system frees it when a process is killed."""
    descriptor = os.open(path, os.O_RDONLY if shared or path.is_dir() else os.O_RDWR)
    try:
        mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        fcntl.flock(descriptor, mode if wait else mode | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def scratch_target(name: str) -> str | None:
    """Return the name of the file that a scratch file was to replace; None for any other file."""
    match = SCRATCH_NAME.fullmatch(name)
    return "".join(match.groups()) if match else None


def flush_to_disk(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write; it replaces `path` only if the block succeeds.

    A writer locks its scratch file, so an unlocked one was left by a killed writer, and goes.
    """
    with _naming(path):
        check_writable(path.parent)
        path.parent.mkdir(parents=True, exist_ok=True)
        for old in path.parent.glob(".*"):
            if scratch_target(old.name) == path.name:
                with suppress(OSError), locked(old, wait=False):
                    old.unlink()
        # Beside the path, so that the rename is atomic, and with its suffix, which picks a format.
        scratch = path.with_name(f".{path.stem}.unfinished-{secrets.token_hex(4)}{path.suffix}")
        try:
            with scratch.open("xb") as claim:
                fcntl.flock(claim, fcntl.LOCK_EX)
                yield scratch
                flush_to_disk(scratch)
                scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
