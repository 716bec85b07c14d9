"""What goes wrong in a cycle of the simulated pick and place, each at its own moment."""

import numpy as np
from support.gazebo import put
from support.ros import wait_until

from riem_lfd_ros.demonstrations.synthetic import BLOCK_SIZE
from riem_lfd_ros.ros import messages
from riem_lfd_ros.sim.panda import BASE_FRAME

OPEN, GRIPPING = 0.078, BLOCK_SIZE + 0.002  # widths of the hand
FREE_SPOTS = np.array([[x, y] for x in (0.4, 0.5, 0.6) for y in (-0.14, 0.0, 0.14)])


class MomentMissedError(Exception):
    """The run ended before the mishap could happen."""


def missed_grasp(table):
    """The block is gone as the fingers begin to close."""
    _wait(table, lambda: table.robot.width < OPEN)
    _move(table, "block")


def dropped_part(table):
    _wait(table, lambda: table.block.position[2] > 2 * BLOCK_SIZE)
    _move(table, "block")


def target_moved_as_the_fingers_open(table):
    _wait_for_the_opening(table)
    _move(table, "target")


def part_moved_after_the_release(table):
    _wait_for_the_retreat(table)
    _move(table, "block")


def target_moved_after_the_release(table):
    _wait_for_the_retreat(table)
    _move(table, "target")


def wild_detection(table):
    """One frame shows the block 25 mm off just before the grasp, and one as the fingers close."""
    for is_due in (
        lambda: table.robot.pose[2] < BLOCK_SIZE,
        lambda: table.robot.width < GRIPPING,
    ):
        _wait(table, is_due)
        show_wild_block(table)


def show_wild_block(table):
    """Publish one wrong detection, stamped just after the simulator's last."""
    stamp = messages.nanoseconds(table.block.seen[-1].header.stamp) + 25_000_000
    wrong = table.block.pose + 0.025 * np.eye(7)[0]
    table.robot.send("riem_lfd/objects/block", messages.to_pose_stamped(wrong, stamp, BASE_FRAME))


NEED_A_RETRY = (
    missed_grasp,
    dropped_part,
    target_moved_as_the_fingers_open,
    part_moved_after_the_release,
    target_moved_after_the_release,
)
MISHAPS = (*NEED_A_RETRY, wild_detection)


def _wait(table, condition):
    wait_until(lambda: table.has_ended or condition(), 180, "the moment of the mishap")
    if table.has_ended:
        raise MomentMissedError


def _wait_for_the_opening(table):
    _wait(table, lambda: table.block.position[2] > 2 * BLOCK_SIZE)
    _wait(table, lambda: table.robot.width > GRIPPING)


def _wait_for_the_retreat(table):
    _wait_for_the_opening(table)
    _wait(table, lambda: table.robot.pose[2] > BLOCK_SIZE)


def _move(table, name):
    """Put a body on the spot that is furthest from the hand and from both bodies."""
    taken = np.array([table.robot.pose, table.block.pose, table.target.pose])[:, :2]
    room = np.linalg.norm(FREE_SPOTS[:, None] - taken, axis=2).min(axis=1)
    put(name, [*FREE_SPOTS[room.argmax()], BLOCK_SIZE / 2 if name == "block" else 0.0])
