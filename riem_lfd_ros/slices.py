"""Run a plan a slice at a time, between the steps of a control loop.

A thread would hold the interpreter's lock for milliseconds, and at moments that nobody chose. Here
the planner gives way where it calls `pause`, so every run of the same steps gives the same motion.
"""

from collections.abc import Callable
from typing import Generic, TypeVar

from greenlet import getcurrent, greenlet

Result = TypeVar("Result")


class _Worker(greenlet):
    """Sets the greenlets that `pause` suspends apart from any of the caller's own."""


def pause() -> None:
    """End the present slice, if this work runs in slices. Call it every few tenths of a ms."""
    current = getcurrent()
    if type(current) is _Worker and current.parent is not None:
        current.parent.switch(None)


class Sliced(Generic[Result]):
    """Work that goes on only during `advance`.

    Attributes:
        result: What the work returned; None until then.
    """

    def __init__(self, work: Callable[[], Result]) -> None:
        self.result: Result | None = None
        self._work, self._worker = work, _Worker(work)

    def advance(self, slices: float) -> None:
        """Do up to so many slices, or all with infinity. Raise whatever the work raises."""
        try:
            self._worker.parent = getcurrent()
        except ValueError:  # it began in another thread, and cannot leave that
            self._worker, slices = _Worker(self._work), float("inf")
        while slices > 0 and not self._worker.dead:
            self.result, slices = self._worker.switch(), slices - 1
