"""Scenes whose obstacles each block the unobstructed plan and leave one demonstration clear.

The tool is the Franka hand.
"""

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from benchmarks.clearance import Hand, distances, placed
from benchmarks.common import bare_solve, print_table, timed
from benchmarks.promises import Judge
from riem_lfd_ros import Box, Cylinder, PlanError, Sphere, Stepper
from riem_lfd_ros.geometry.poses import resample

SCENES, STEPPED_SCENES = 1000, 30
WARNING = 0.5  # seconds before the stepped tool would touch them
SPARE = (0.001, 0.006)  # metres by which the demonstration clears an obstacle, beyond what it needs


def blocking_solid(random, path, demo, radii, offsets):
    """Slide a random solid from the path away from the demonstration until that is clear.

    Both are the (N, S, 3) centres of the tool's spheres, whose `radii` include the margin.
    `offsets` lead to those of the path from the nearest on the demonstration.
    """
    weights = (offsets**2).sum(2).ravel() + 1e-12
    k = random.choice(len(weights), p=weights / weights.sum())
    centre, offset = path.reshape(-1, 3)[k], offsets.reshape(-1, 3)[k]
    away = offset / (np.linalg.norm(offset) + 1e-9) + random.normal(0, 0.3, 3)
    turn, size = Rotation.random(random_state=random).as_quat(), random.uniform(0.01, 0.08, 3)
    kind, spare = random.integers(3), random.uniform(*SPARE)
    for _ in range(12):
        shapes = (Sphere, (size[0],)), (Box, (2 * size, turn)), (Cylinder, (*size[:2], turn))
        solid = shapes[kind][0](centre, *shapes[kind][1])
        lacking = spare - (distances(solid, demo) - radii).min()
        if lacking <= 0:
            return solid if (distances(solid, path) < radii).any() else None
        centre = centre + away / np.linalg.norm(away) * (lacking + 2e-4)
    return None


def random_scene(random, skill):
    spheres, demos, count = Hand(skill).spheres(), skill.demonstrations, random.integers(1, 11)
    radii = spheres[:, 3] + skill.settings.planning.obstacle_margin
    while True:
        poses = resample(demos[random.integers(len(demos))], 300)
        start, goal = random.choice(poses, 2, replace=False)
        path, demo = placed(skill.plan(start, goal).poses, spheres), placed(poses, spheres)
        nearest = [cKDTree(demo[:, s]).query(path[:, s])[1] for s in range(len(spheres))]
        offsets, solids = path - demo[np.transpose(nearest), np.arange(len(spheres))], []
        for tries in range(8 * count):
            if solid := blocking_solid(random, path, demo, radii, offsets):
                solids.append(solid)
            if len(solids) == count:
                return start, goal, solids
            if tries > 4 and not solids:
                break


def step_times(skill, start, goal, solids):
    """Return the seconds of each step to the goal. The obstacles appear shortly ahead."""
    blocked_at, _ = skill.first_contact(skill.plan(start, goal), solids) or (0, None)
    stepper, times = Stepper(skill, start), []
    stepper.set_goal(goal)
    while stepper.status != "arrived" and len(times) < 20_000:
        if len(times) == round(1000 * max(blocked_at - WARNING, 0)):
            stepper.set_obstacles(solids)
        times.append(timed(stepper.step)[1])
    return times, stepper.status == "arrived"


def run(tasks):
    random, solve = np.random.default_rng(0), bare_solve()
    skills = [tasks.skill(task)[0].with_settings(tool_shape="franka_hand") for task in tasks.robot]
    judges = [Judge(skill) for skill in skills]
    bare, times, steps, refused, broken, arrived = [], [], [], 0, 0, 0

    def plan_or_none(skill, start, goal, solids):
        try:
            return skill.plan(start, goal, obstacles=solids)
        except PlanError as refusal:
            print(f"refused: {refusal}")

    for number in range(SCENES):
        skill, judge = skills[number % len(skills)], judges[number % len(skills)]
        scene = random_scene(random, skill)
        plan, seconds = timed(plan_or_none, skill, *scene)
        times.append(seconds)
        refused += plan is None
        broken += plan is not None and bool(judge.broken(plan, *scene))
        if number % 100 == 0:
            bare += [timed(solve)[1] for _ in range(20)]
        if number < STEPPED_SCENES:
            stepped, reached = step_times(skill, *scene)
            steps, arrived = steps + stepped, arrived + reached

    def spread(seconds, unit):
        return " / ".join(f"{value * unit:.1f}" for value in np.quantile(seconds, [0.5, 0.99, 1]))

    rows = [
        ["Solved", f"{SCENES - refused} of {SCENES}"],
        ["With a collision or a broken promise at 1 kHz", broken],
        ["Plan, median / p99 / worst, ms", spread(times, 1e3)],
        ["Step, median / p99 / worst, µs", spread(steps, 1e6)],
        ["Step, mean with replans, µs", f"{1e6 * np.mean(steps):.1f}"],
        ["Stepped motions that arrived", f"{arrived} of {STEPPED_SCENES}"],
        ["Bare torchdiffeq solve, ms", f"{1e3 * np.median(bare):.1f}"],
    ]
    print_table("Obstacles", ["Measure", "Result"], rows)
