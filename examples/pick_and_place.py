"""Plan the bundled pick and place for a block and a target that lie somewhere new."""

from riem_lfd_ros import Code, PlanError, Skill
from riem_lfd_ros.files import example_skill_directory

skill = Skill.load(example_skill_directory("block_on_target"))
tool = [0.42, 0.0, 0.3, 1, 0, 0, 0]
objects = {"block": [0.5, -0.1, 0.02, 0, 0, 0, 1], "target": [0.4, 0.12, 0, 0, 0, 0.38, 0.92]}

plan = skill.plan(tool, objects=objects)
for stop in plan.stops:
    x, y, z = plan.at(stop.time).positions[0]
    print(f"{stop.time:5.2f} s  {stop.name:8} at {x:.2f} {y:.2f} {z:.2f}")

try:
    skill.plan(tool, objects=objects | {"target": [1.5, 0, 0, 0, 0, 0, 1]})
except PlanError as refusal:
    if refusal.code != Code.OBJECT_TOO_FAR:
        raise
    print(f"refused: {refusal}")
