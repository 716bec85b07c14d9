"""Learn a synthetic arc from your own arrays, save the skill, and plan half of it backwards."""

import sys

import numpy as np

from riem_lfd_ros import Demonstration, Skill, train

times = np.linspace(0, 4, 200)
angle = np.pi * np.sin(times * np.pi / 8) ** 2
pointing_down = np.tile([1.0, 0, 0, 0], (len(times), 1))
demonstrations = [
    Demonstration(
        np.c_[0.5 + 0 * angle, 0.2 * np.cos(angle), 0.1 + height * np.sin(angle), pointing_down],
        times,
    )
    for height in (0.14, 0.15, 0.16)
]

folder = sys.argv[1] if len(sys.argv) > 1 else "out/arc"
train(demonstrations, progress=False).save(folder)

plan = Skill.load(folder).plan([0.5, 0.0, 0.25], "start")
x, y, z = plan.sample(1000.0).positions[-1]
print(f"{plan} ends at {x:.2f} {y:.2f} {z:.2f}")
