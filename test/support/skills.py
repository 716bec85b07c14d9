"""Settings that train in seconds, and the bundled skill."""

from functools import cache

from riem_lfd_ros.files import example_skill_directory
from riem_lfd_ros.learning.skill import Skill
from riem_lfd_ros.settings import Settings, TrainingSettings

QUICK = Settings(
    TrainingSettings(
        vae_iterations=200, teacher_paths=300, regression_iterations=200, ode_iterations=5
    )
)


@cache
def example_skill():
    return Skill.load(example_skill_directory())
