"""Time the planner and the follower on the bundled pick and place, in maps of voxels.

    python benchmarks/voxels.py

Each figure is the least processor time of three runs, and includes indexing the map.
"""

import time

import numpy as np
from follower import ACCELERATION, READY

from riem_lfd_ros import Box, Skill
from riem_lfd_ros.execution.follower.joint_solver import JointSolver
from riem_lfd_ros.execution.follower.solver import Start
from riem_lfd_ros.execution.protocol import ExecutionRequest
from riem_lfd_ros.files import example_skill_directory
from riem_lfd_ros.robot.arm import Arm
from riem_lfd_ros.robot.inverse_kinematics import reach
from riem_lfd_ros.robot.settings import FollowerSettings
from riem_lfd_ros.sim.panda import description_folder


def grid(centre, counts, edge):
    places = centre + edge * (np.array(list(np.ndindex(*counts))) - (np.array(counts) - 1) / 2)
    return [Box(place, [edge] * 3) for place in places]


def milliseconds(work, *arguments, **options):
    times = []
    for _ in range(3):
        began = time.process_time()
        work(*arguments, **options)
        times.append(1000 * (time.process_time() - began))
    return min(times)


def main() -> None:
    skill = Skill.load(example_skill_directory().with_name("block_on_target"))
    frames, objects = (skill.base_frame, skill.tool_frame), skill.shown_objects
    arm = Arm.load(description_folder() / "urdf" / "panda.urdf", *frames)
    solver = JointSolver(FollowerSettings(), arm, ACCELERATION, 500 * ACCELERATION)
    maps = {
        "600 on the table": grid((0.5, 0, -0.01), (20, 30, 1), 0.02),
        "600 close behind the arm": grid((-0.2, 0, 0.45), (1, 20, 30), 0.02),
        "20,000 on the table": grid((0.45, 0, -0.005), (100, 200, 1), 0.01),
    }
    for name, voxels in maps.items():
        plan = skill.plan(objects=objects, obstacles=voxels)
        start = Start.at_rest(plan.poses[0], reach(arm, plan.poses[0], READY))
        planning = milliseconds(skill.plan, objects=objects, obstacles=voxels)
        solving = milliseconds(
            solver.solve, ExecutionRequest(1, *frames, plan, plan.stops), start, voxels
        )
        print(f"{name:26} planner {planning:6.0f} ms   follower {solving:6.0f} ms")


if __name__ == "__main__":
    main()
