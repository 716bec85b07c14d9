"""Time and check the follower's solver on plans of the bundled skill, for a Panda.

    python benchmarks/follower.py [--plans N]

Each plan joins two random poses of a demonstration. Each replan takes over from a random moment
of it, to another such pose. The table is an obstacle.
"""

import argparse
import time
from collections import Counter

import numpy as np

from riem_lfd_ros import Box, PlanError, Skill
from riem_lfd_ros.execution.follower.joint_solver import JointSolver
from riem_lfd_ros.execution.follower.solver import Start
from riem_lfd_ros.execution.protocol import ExecutionRequest, Takeover
from riem_lfd_ros.files import example_skill_directory
from riem_lfd_ros.robot.arm import Arm
from riem_lfd_ros.robot.inverse_kinematics import reach
from riem_lfd_ros.robot.motion import Motion
from riem_lfd_ros.robot.settings import FollowerSettings
from riem_lfd_ros.sim.panda import description_folder

READY = np.array([0.0, 0.0, 0.0, -2.2, 0.0, 2.2, 0.8])
ACCELERATION = np.array([15.0, 7.5, 10.0, 12.5, 15.0, 20.0, 20.0])
TABLE = Box((0.3, 0.0, -0.05), (2.0, 2.0, 0.1))


def figures(arm: Arm, motion: Motion) -> list[float]:
    """Return the worst path errors, and shares of the joint limits, from samples at 1 kHz."""
    samples = motion.at(np.arange(0.0, motion.end + 0.003, 0.001))
    joints = samples.joints.positions
    errors = np.array([arm.error(*pair) for pair in zip(joints, samples.tool.poses, strict=True)])
    metres, radians = np.linalg.norm(errors.reshape(-1, 2, 3), axis=2).max(axis=0)
    limits = arm.max_velocity, ACCELERATION, 500 * ACCELERATION
    shares = [
        np.abs(np.diff(joints, order, axis=0) * 1000**order / limit).max()
        for order, limit in enumerate(limits, 1)
    ]
    return [1000 * metres, np.degrees(radians), *shares]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--plans", type=int, default=100)
    count = parser.parse_args().plans
    skill, random = Skill.load(example_skill_directory()), np.random.default_rng(0)
    frames = skill.base_frame, skill.tool_frame
    arm = Arm.load(description_folder() / "urdf" / "panda.urdf", *frames)
    solver = JointSolver(FollowerSettings(), arm, ACCELERATION, 500 * ACCELERATION)
    rows, refusals = {"plan": [], "replan": []}, Counter()

    def solve(request: ExecutionRequest, start: Start) -> tuple[Motion, list[float]]:
        began = time.process_time()
        motion = solver.solve(request, start, [TABLE])
        return motion, [
            1000 * (time.process_time() - began),
            motion.end / request.trajectory.duration,
        ]

    for _ in range(count):
        shown = skill.demonstrations[random.integers(len(skill.demonstrations))]
        first, second, third = random.choice(shown, 3, replace=False)
        kind = "plan"
        try:
            start = Start.at_rest(first, reach(arm, first, READY))
            motion, cost = solve(ExecutionRequest(1, *frames, skill.plan(first, second)), start)
            rows[kind].append(cost + figures(arm, motion))
            kind, cut = "replan", random.uniform(0.1, 0.9) * motion.end
            start = Start.on(motion, cut)
            request = ExecutionRequest(
                2, *frames, skill.plan(start.tool, third), takeover=Takeover(1, 0)
            )
            sequel, cost = solve(request, start)
            rows[kind].append(cost + figures(arm, motion.spliced(cut, sequel)))
        except PlanError as error:
            refusals[kind] += 1
            print(f"{kind} refused: {error}")

    names = "solve, ms CPU", "duration / planned", "path error, mm", "path error, degrees"
    names += ("velocity / limit", "acceleration / limit", "jerk / limit")
    for kind, table in rows.items():
        print(f"{len(table)} {kind}s solved, {refusals[kind]} refused")
        for name, column in zip(names, np.transpose(table), strict=True):
            print(f"  {name:22} median {np.median(column):9.4g}   worst {column.max():9.4g}")


if __name__ == "__main__":
    main()
