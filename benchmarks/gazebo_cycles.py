"""Time the bundled pick and place, watch its posture over many cycles, and fill a tight grid.

python benchmarks/gazebo_cycles.py [--cycles 30]
"""

import argparse
import os
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
from geometry_msgs.msg import PoseArray, PoseStamped

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))

from support.gazebo import position_of, standing
from support.layouts import Table

from riem_lfd_ros.ros import messages
from riem_lfd_ros.ros.client import Client
from riem_lfd_ros.sim.processes import keep_on_loopback
from riem_lfd_ros.sim.scene import block

LAYOUT = np.array([[0.42, -0.12, 0.5], [0.6, 0.1, -0.4]])
GRID = [(x, y, 0.0) for x in (0.5, 0.56) for y in (0.04, 0.1, 0.16)]
AT_REST = 0.002  # m/s
# The planner sees all the blocks, as a camera would, and the places that they have filled.
CONFIG = "/**/planner: {ros__parameters: {objects: 'block=blocks,target=places'}}"


def timed_cycle(table, robot, speed):
    """Return the simulated seconds of a cycle, those with the tool at rest, and the miss."""
    table.lay_out(LAYOUT)
    began, outcome = table.robot.time, robot.run(speed=speed)
    times, poses = table.robot.trace(began)
    still = np.linalg.norm(np.diff(poses[:, :3], axis=0), axis=1) < AT_REST * np.diff(times)
    result = table.judge(outcome)
    assert result.placed, result
    return times[-1] - began, np.diff(times)[still].sum(), 1000 * result.metres


def fill_grid(table, robot, placed):
    """Return how far each block is moved after its release. A copy stands in for each."""
    with ExitStack() as copies:
        for place in GRID:
            table.lay_out(np.array([LAYOUT[0], place]))
            result = table.judge(robot.run())
            assert result.placed, result
            pose = table.block.pose
            table.lay("block", LAYOUT[0], pose[2])
            copy = block(*pose[:2], 2 * np.arctan2(pose[5], pose[6]))
            copies.enter_context(standing(replace(copy, name=f"b{len(placed)}", tracked=False)))
            placed.append(pose)
        return [np.linalg.norm(position_of(f"b{k}") - pose[:3]) for k, pose in enumerate(placed)]


def publish_with_others(node, source, topic, others):
    """Pass on each pose of one body, together with the poses that `others()` gives."""
    publisher = node.create_publisher(PoseArray, topic, 1)

    def relay(seen):
        poses = [seen.pose, *map(messages.to_pose, others())]
        publisher.publish(PoseArray(header=seen.header, poses=poses))

    node.create_subscription(PoseStamped, source, relay, 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--cycles", type=int, default=30)
    cycles, placed, starts = parser.parse_args().cycles, [], []
    keep_on_loopback(os.environ)
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(ROS_DOMAIN_ID="15", ROS_HOME=home)
        (config := Path(home, "config.yaml")).write_text(CONFIG)
        with Table(config=str(config)) as table, Client(table.namespace) as robot:
            node, places = table.probe.node, np.c_[GRID, np.tile([0, 0, 0, 1.0], (len(GRID), 1))]
            publish_with_others(node, "sim/block_pose", "blocks", lambda: placed)
            publish_with_others(
                node, "riem_lfd/objects/target", "places", lambda: places[: len(placed)]
            )
            for speed in (1, 1, 2, 4):
                figures = speed, *timed_cycle(table, robot, speed)
                print("speed {}: {:.1f} s, {:.1f} s at rest, {:.2f} mm off".format(*figures))
            for _ in range(cycles):
                starts.append(table.robot.joints)
                timed_cycle(table, robot, 4)
            drift = np.abs(np.array(starts) - starts[0]).max()
            print(f"in {cycles} cycles, a joint's start differs by at most {drift:.4f} rad")
            shoved = max(fill_grid(table, robot, placed))
            print(f"in the grid, a placed block is moved by at most {1000 * shoved:.2f} mm")


if __name__ == "__main__":
    main()
