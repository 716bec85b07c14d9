"""Unpack within limits, so that a small file cannot fill the memory or the disk."""

import bz2
import sys
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from typing import IO, Any

import lz4.frame

from riem_lfd_ros.errors import DemonstrationError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_PIECE_BYTES = 256_000_000  # one chunk or message, which is held in memory whole
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
STEP_BYTES = 1 << 20
OPENERS: dict[str, Callable[..., Any]] = {"zstd": zstd.open, "lz4": lz4.frame.open, "bz2": bz2.open}


def too_large(limit: int, what: str = "it") -> DemonstrationError:
    """Return the refusal of something that would unpack to more than `limit` bytes."""
    size = f"{limit / 1e9:.3g} GB" if limit >= 1e9 else f"{limit / 1e6:.3g} MB"
    return DemonstrationError(f"{what} would unpack to more than the limit of {size}")


def unpacked_steps(packed: IO[bytes], method: str, limit: int, what: str) -> Iterator[bytes]:
    """Yield what a stream unpacks to, a megabyte at a time, and refuse it past `limit` bytes."""
    size = 0
    with OPENERS[method](packed, "rb") as stream:
        while step := stream.read(STEP_BYTES):
            if (size := size + len(step)) > limit:
                raise too_large(limit, what)
            yield step


def unpacked_message(raw: bytes) -> bytes:
    """Return a serialised message, unpacked if its bag was compressed message by message."""
    if raw[:4] != ZSTD_MAGIC:
        return raw
    steps = partial(unpacked_steps, method="zstd", limit=MAX_PIECE_BYTES, what="a message of it")
    first = next(steps(BytesIO(raw)), b"")
    if len(first) < STEP_BYTES:
        return first
    for _ in steps(BytesIO(raw)):
        pass  # first only measured, so that a refused message is never held
    return b"".join(steps(BytesIO(raw)))
