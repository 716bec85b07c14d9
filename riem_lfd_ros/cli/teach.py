"""`riem-lfd teach`: drive the recorder with single keys."""

from __future__ import annotations

import os
import re
import select
import shlex
import shutil
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from riem_lfd_ros.cli.app import app
from riem_lfd_ros.errors import RiemLfdError

if TYPE_CHECKING:
    from riem_lfd_ros.ros.recorder.client import RecorderClient

KEYS = "space or Enter: start, stop   g: gripper   d: discard the latest   q: save and quit"
QUIT_KEYS = (b"q", b"\x04")  # Ctrl-D too
# An arrow or function key sends a sequence, which may end in D or Q.
KEY = re.compile(rb"\x1b(?:\[\[?[ -?]*[@-~]|O?.)|.", re.DOTALL)
REPEAT_SECONDS = 0.7  # longer than a keyboard waits before it repeats a held key


@app.command()
def teach(
    namespace: Annotated[str, typer.Option(help="The recorder's ROS namespace.")] = "/",
    wait: Annotated[float, typer.Option(min=0, help="Seconds to wait for the recorder.")] = 10.0,
) -> None:
    """Record, discard and work the gripper with single keys. Needs a running recorder."""
    try:
        from riem_lfd_ros.ros.common.running import own_node
        from riem_lfd_ros.ros.recorder.client import RecorderClient
    except ImportError as error:
        raise RiemLfdError(
            f"teach needs ROS 2 ({error}); source its setup.bash, or install the extra 'ros'"
        ) from error

    with own_node("teach", namespace) as (node, executor):
        recorder = RecorderClient(node, executor)
        recorder.wait_for_recorder(wait)
        folder = recorder.state["folder"]
        print(f"Recording into {folder}\n{KEYS}", flush=True)
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.default_int_handler)
        screen = _Screen()
        with _single_keys():
            try:
                with suppress(KeyboardInterrupt):
                    _follow_keys(recorder, screen)
            finally:
                saved = recorder.state.get("state") != "recording" or screen.say(
                    *recorder.call("stop")
                )
        screen.clear()
        if not recorder.state:
            raise RiemLfdError(f"the recorder has gone silent; what it wrote is in {folder}")
        if not saved:
            raise typer.Exit(1)
        count = recorder.state["saved"]
        print(f"{count} in the folder. Check with: riem-lfd inspect {shlex.quote(folder)}")


def state_line(state: dict[str, str]) -> str:
    """Return the recorder's state in one line."""
    if not state:
        return "NO RECORDER"
    parts = [state["state"].upper()]
    if "file" in state:
        parts += [f"{state['seconds']} s", f"{state['samples']} samples"]
        parts += [f"{state['missed']} missed"]
    if "gripper" in state:
        parts.append(f"gripper {1000 * float(state['gripper']):.0f} mm")
    if "unseen" in state:
        parts.append(f"unseen: {state['unseen']}")
    return "  ".join([*parts, f"{state['saved']} saved"])


class _Screen:
    """Answers and problems scroll by, above one live line. A bell serves eyes that are busy."""

    def __init__(self) -> None:
        self._live, self._line, self._problem = sys.stdout.isatty(), "", ""

    def say(self, success: bool, text: str) -> bool:
        self.clear()
        print(
            text if success else f"PROBLEM: {text}", end="\a\n" if self._live else "\n", flush=True
        )
        return success

    def show(self, state: dict[str, str]) -> None:
        problem = state.get("message", "the recorder has gone silent")
        if problem and problem != self._problem:
            self.say(False, problem)
        self._problem = problem
        line = state_line(state)[: shutil.get_terminal_size().columns - 1]
        if self._live and line != self._line:
            colour = "yellow" if problem else "red" if "file" in state else "green"
            print(f"\r\x1b[K{typer.style(line, colour, bold=True)}", end="", flush=True)
            self._line = line

    def clear(self) -> None:
        if self._line:
            print("\r\x1b[K", end="")
            self._line = ""


def _pressed_keys(recorder: RecorderClient, screen: _Screen) -> Iterator[bytes]:
    """Yield each key until the input ends, and keep the screen fresh between them."""
    while True:
        if not select.select([sys.stdin], [], [], 0)[0]:
            recorder.spin(0.05)
            screen.show(recorder.state)
        elif typed := os.read(sys.stdin.fileno(), 4096):
            yield from KEY.findall(typed)
        else:
            return


def _follow_keys(recorder: RecorderClient, screen: _Screen) -> None:
    last_key, pressed = b"", 0.0
    for key in map(bytes.lower, _pressed_keys(recorder, screen)):
        if key in QUIT_KEYS:
            return
        # A foot on a pedal holds its key down.
        held = (
            sys.stdin.isatty() and key == last_key and time.monotonic() - pressed < REPEAT_SECONDS
        )
        if key == b"g" and not held:
            screen.say(*recorder.toggle_gripper())
        elif key in b" \r\nd" and not held and recorder.state:
            toggle = "stop" if recorder.state["state"] == "recording" else "start"
            screen.say(*recorder.call("discard" if key == b"d" else toggle))
        last_key, pressed = key, time.monotonic()


@contextmanager
def _single_keys() -> Iterator[None]:
    """Deliver keys at once and unechoed, and put the terminal back afterwards."""
    if not sys.stdin.isatty():
        yield
        return
    import termios
    import tty

    before = termios.tcgetattr(sys.stdin)
    try:
        tty.setcbreak(sys.stdin)
        yield
    finally:
        with suppress(termios.error):  # the terminal may be gone
            termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)
