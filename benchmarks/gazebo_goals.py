"""Run the whole skill, then random goals in a row, on the simulated Panda.

    python benchmarks/gazebo_goals.py [--demos FOLDER] [--goals 20]

Errors are of the tool pose that Gazebo reports. With no folder, the skill is the bundled one. The
poses in a folder whose recordings name no frames are taken as the Panda's tool point in its base.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))

from support.gazebo import Simulation, errors_at, stray

from riem_lfd_ros import Skill, load_demonstrations, train
from riem_lfd_ros.files import example_skill_directory
from riem_lfd_ros.geometry.poses import resample
from riem_lfd_ros.sim.panda import BASE_FRAME, TOOL_FRAME
from riem_lfd_ros.sim.processes import keep_on_loopback

SCATTER = 0.005


def random_goals(skill, count, seed):
    """Yield poses anywhere along any demonstration, each moved a little."""
    random, paths = np.random.default_rng(seed), skill.demonstrations
    for _ in range(count):
        pose = random.choice(resample(paths[random.integers(len(paths))], 200))
        yield pose + np.r_[random.normal(0, SCATTER, 3), np.zeros(4)]


def measure(sim, label, goal):
    """Print one motion, and return its errors in mm, mm and degrees, or None if it failed."""
    began, plan_id = sim.robot.time, sim.request(goal)
    outcome = sim.outcome(plan_id)
    if not outcome.succeeded:
        print(f"{label:>6}  FAILED: {outcome}", flush=True)
        return None
    sim.robot.wait(0.1)
    plan, (_, poses) = sim.order(plan_id).trajectory, sim.robot.trace(began)
    metres, degrees = errors_at(poses[-1], plan.poses[-1] if goal is None else goal)
    errors = 1000 * stray(poses, plan), 1000 * metres, degrees
    print(f"{label:>6}  {plan.duration:7.1f}", *(f"{x:10.3f}" for x in errors), flush=True)
    return errors


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--demos", type=Path, help="train on this folder, with default settings")
    parser.add_argument("--goals", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    keep_on_loopback(os.environ)
    os.environ["ROS_DOMAIN_ID"] = "19"
    with tempfile.TemporaryDirectory() as scratch:
        folder = example_skill_directory()
        if options.demos:
            folder = Path(scratch) / "skill"
            train(load_demonstrations([options.demos]), seed=options.seed).save(folder)
        goals = random_goals(Skill.load(folder), options.goals, options.seed)
        with Simulation(skill=str(folder), base_frame=BASE_FRAME, tool_frame=TOOL_FRAME) as sim:
            print("motion  seconds   stray mm     end mm   end deg")
            results = [measure(sim, "skill", None)]
            results += [measure(sim, number, goal) for number, goal in enumerate(goals, 1)]
    done = [errors for errors in results if errors is not None]
    print(f"{len(done)} of {len(results)} succeeded")
    if done:
        print(" worst         ", *(f"{x:10.3f}" for x in np.max(done, axis=0)))
    sys.exit(len(done) != len(results))


if __name__ == "__main__":
    main()
