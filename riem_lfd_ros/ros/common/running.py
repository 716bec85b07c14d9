"""Run a node as a process that ends cleanly."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar

import rclpy
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.exceptions import InvalidHandle, InvalidNamespaceException
from rclpy.executors import Executor, SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.signals import SignalHandlerOptions
from rclpy.subscription import Subscription

from riem_lfd_ros.errors import RiemLfdError

AnyNode = TypeVar("AnyNode", bound=Node)

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
SIGNAL_CHECK_SECONDS = 0.2
# A service queues 10 calls by default, and drops any more unanswered.
SERVICE_QOS = QoSProfile(depth=1000)


def steady_clock() -> Clock:
    """Return a clock for timers that must fire while simulated time is paused."""
    return Clock(clock_type=ClockType.STEADY_TIME)


class PolledGroup(ReentrantCallbackGroup):
    """For a fast topic that is read by `waiting_messages` alone, and never wakes the executor."""

    def can_execute(self, entity: object) -> bool:
        """Keep it out of the wait set, which rclpy would build anew for each message."""
        return False


class WakingWorker(ThreadPoolExecutor):
    """One thread. Whenever it finishes a job, the node's own thread calls `on_done`."""

    def __init__(self, node: Node, on_done: Callable[[], None]) -> None:
        super().__init__(1)
        self._done = node.create_guard_condition(on_done)

    def submit(self, job: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        """Queue a job."""
        future = super().submit(job, *args, **kwargs)
        future.add_done_callback(self._wake)
        return future

    def _wake(self, _: Future[Any]) -> None:
        with suppress(InvalidHandle):  # the node has ended meanwhile
            self._done.trigger()


def waiting_messages(
    subscription: Subscription, raw: bool = False
) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Take the queued messages with their info: far cheaper than a turn of the executor each.

    With `raw`, each is left as bytes.
    """
    with subscription.handle:
        for _ in range(subscription.qos_profile.depth):
            if (taken := subscription.handle.take_message(subscription.msg_type, raw)) is None:
                return
            yield taken


@contextmanager
def own_node(name: str, namespace: str) -> Iterator[tuple[Node, Executor]]:
    """Yield a command's node and its executor, in a context that Ctrl-C leaves up for a last call.

    Raises:
        RiemLfdError: The namespace is not valid.
    """
    context = rclpy.Context()
    rclpy.init(args=[], context=context)
    with ExitStack() as stack:
        stack.callback(context.try_shutdown)
        try:
            node = rclpy.create_node(f"{name}_{os.getpid()}", context=context, namespace=namespace)
        except InvalidNamespaceException as error:
            raise RiemLfdError(f"{namespace!r} is not a valid ROS namespace") from error
        stack.callback(node.destroy_node)
        executor = SingleThreadedExecutor(context=context)
        stack.callback(executor.shutdown)
        executor.add_node(node)
        yield node, executor


def run_node(
    make_node: Callable[[], AnyNode],
    on_shutdown: Callable[[AnyNode], None] | None = None,
    make_executor: Callable[[], Executor] = SingleThreadedExecutor,
) -> None:
    """Start ROS, make a node, and spin it until Ctrl-C, SIGTERM or a closed terminal.

    `on_shutdown(node)` runs however the spinning ends, an exception included. ROS is still up
    then, so it can publish and call `node.executor.spin_once`, and no further signal cuts it
    short. An error that the user can mend is one line and exit status 1.
    """
    # rclpy's own handlers would shut the context down before `on_shutdown` could publish.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        _handle_stop_signals(signal.default_int_handler)  # a slow start can be interrupted
        _spin(make_node(), make_executor(), on_shutdown)
    except KeyboardInterrupt:
        pass
    except RiemLfdError as error:
        sys.exit(f"error: {error}")
    finally:
        _handle_stop_signals(signal.SIG_IGN)
        rclpy.try_shutdown()


def _spin(node: AnyNode, executor: Executor, on_shutdown: Callable[[AnyNode], None] | None) -> None:
    stopping = threading.Event()
    _handle_stop_signals(lambda *_: stopping.set())
    # Python runs a signal handler only once the executor's wait returns.
    node.create_timer(SIGNAL_CHECK_SECONDS, lambda: None, clock=steady_clock())
    executor.add_node(node)
    try:
        while not stopping.is_set():
            executor.spin_once()
    finally:
        try:
            if on_shutdown is not None:
                on_shutdown(node)
        finally:
            executor.shutdown(timeout_sec=5.0)
            node.destroy_node()


def _handle_stop_signals(handler: Callable[..., object] | signal.Handlers) -> None:
    for number in STOP_SIGNALS:
        # `nohup` asks for a closed terminal to be ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)
