"""Plan the bundled pick and place for a Panda in random scenes, and let the follower check it."""

import argparse
from collections import Counter
from xml.etree import ElementTree

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.common import print_table, timed
from benchmarks.promises import Judge
from benchmarks.scenes import RATE, bundled, pose
from riem_lfd_ros import Arm, PlanError, Skill
from riem_lfd_ros.execution.follower.joint_solver import JointSolver
from riem_lfd_ros.execution.follower.solver import Start
from riem_lfd_ros.execution.protocol import ExecutionRequest
from riem_lfd_ros.robot.settings import FollowerSettings
from riem_lfd_ros.sim import panda

HOME = np.array([0, -0.3, 0, -2.2, 0, 1.9, 0.785])
RADII, BEARING, APART = (0.35, 0.72), np.radians(60), 0.1
ACCELERATION = np.array([15, 7.5, 10, 12.5, 15, 20, 20])  # a Panda's, as are these jerks
JERK = 500 * ACCELERATION


def within_reach(random):
    """Return a block and a target, anywhere in a sector of the table and at any yaw."""
    while True:
        radii, bearings = random.uniform(*RADII, 2), random.uniform(-BEARING, BEARING, 2)
        places = np.c_[radii * np.cos(bearings), radii * np.sin(bearings), [0.02, 0.0]]
        if np.linalg.norm(places[0] - places[1]) > APART:
            turns = (Rotation.from_euler("z", yaw) for yaw in random.uniform(-np.pi, np.pi, 2))
            return dict(zip(("block", "target"), map(pose, places, turns), strict=True))


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.arm", description=__doc__)
    parser.add_argument("--scenes", type=int, default=1000)
    arm = Arm(ElementTree.tostring(panda.robot_description()), panda.BASE_FRAME, panda.TOOL_FRAME)
    solver, tool = JointSolver(FollowerSettings(), arm, ACCELERATION, JERK), arm.pose(HOME)
    random, counts, seconds = np.random.default_rng(0), Counter(), []
    bundled().warm_up()
    for _ in range(parser.parse_args().scenes):
        side = "planner"
        try:
            objects = within_reach(random)
            plan, took = timed(bundled().plan, tool, objects=objects, arm=arm, joints=HOME)
            seconds.append(took)
            placed, side = Skill(plan.scene.model), "follower"
            broken = Judge(placed).broken(plan, tool, placed.key_poses[-1].pose, rate=RATE)
            counts.update({"Planned": 1, "With a broken guarantee": len(broken) > 0})
            request = ExecutionRequest(0, "", "", plan, plan.stops)
            solver.solve(request, Start.at_rest(tool, HOME), (), HOME)
        except PlanError as refusal:
            counts[f"Refused by the {side}: {refusal.code}"] += 1
    times = "{:.0f} / {:.0f} ms".format(*1e3 * np.quantile(seconds, [0.5, 0.99]))
    print_table("For a Panda", ["Measure", "Result"], [*counts.items(), ("Median / p99", times)])


if __name__ == "__main__":
    main()
