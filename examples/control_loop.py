"""Step towards a grasp at 1 kHz, while someone moves the block."""

from riem_lfd_ros import Skill, Stepper
from riem_lfd_ros.files import example_skill_directory

stepper = Stepper(Skill.load(example_skill_directory("block_on_target")), "start")
stepper.set_objects({"block": [0.5, -0.1, 0.02, 0, 0, 0, 1], "target": [0.4, 0.1, 0, 0, 0, 0, 1]})
stepper.set_goal("grasp")

steps = 0
while stepper.status == "moving":
    pose, velocity, acceleration = stepper.step(0.001)  # send these to your controller
    steps += 1
    if steps == 800:
        stepper.set_objects({"block": [0.55, -0.1, 0.02, 0, 0, 0, 1]})
print(f"{stepper.status} at {pose[0]:.2f} {pose[1]:.2f} {pose[2]:.2f}")
