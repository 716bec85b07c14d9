"""Choose the joints with which the Panda waits at a skill's start."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from riem_lfd_ros.errors import PlanError
from riem_lfd_ros.geometry.poses import Array, format_pose, resample
from riem_lfd_ros.robot.arm import Arm
from riem_lfd_ros.robot.inverse_kinematics import reach
from riem_lfd_ros.sim.gazebo import SimulationError
from riem_lfd_ros.sim.panda import BASE_FRAME, TOOL_FRAME

# Radians by which the elbow leans out of the arm's plane, and turns of the wrist, to search from.
LEANS, WRIST_TURNS = (0.0, -0.8, 0.8), (0.785, -1.5, 2.4)
ROOMY = 0.35


def start_joints(urdf: Path, start: Array, path: Array, shown: Array | None = None) -> Array:
    """Return joints that put the tool at `start`, from which it can best follow (N, 7) `path`.

    The posture that was `shown` is tried first.
    """
    arm, path = Arm.load(urdf, BASE_FRAME, TOOL_FRAME), resample(path, 20)
    heading, candidates = np.arctan2(start[1], start[0]), []
    seeds = [
        np.array([heading - lean, -0.3, lean, -2.2, 0.0, 1.9, wrist])
        for lean in LEANS
        for wrist in WRIST_TURNS
    ]
    for seed in seeds if shown is None else [shown, *seeds]:
        with suppress(PlanError):
            joints = reach(arm, start, seed.clip(arm.lower, arm.upper))
            done, room = _rehearse(arm, joints, path)
            if done == len(path) and room > ROOMY:
                return joints
            candidates.append(((done, room), joints))
    if not candidates:
        raise SimulationError(
            f"the Panda cannot reach the skill's start, {format_pose(start)} in {BASE_FRAME}"
        )
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _rehearse(arm: Arm, joints: Array, path: Array) -> tuple[int, float]:
    """Return how many poses the arm gets to, and its least distance from a limit, in radians."""
    visited = [joints]
    with suppress(PlanError):
        for pose in path:
            visited.append(reach(arm, pose, visited[-1]))
    return len(visited) - 1, float(np.minimum(visited - arm.lower, arm.upper - visited).min())
