"""Learn a robot motion from demonstrations and plan checked geodesics on it.

Each name loads on first use, so that a robot's computer plans without importing torch, and a launch
file finds the package's data without importing Numba.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from riem_lfd_ros.demonstrations.demonstration import Demonstration as Demonstration
    from riem_lfd_ros.errors import Code as Code
    from riem_lfd_ros.errors import DemonstrationError as DemonstrationError
    from riem_lfd_ros.errors import PlanError as PlanError
    from riem_lfd_ros.errors import RiemLfdError as RiemLfdError
    from riem_lfd_ros.errors import SettingsError as SettingsError
    from riem_lfd_ros.errors import SkillError as SkillError
    from riem_lfd_ros.execution.observation import Command as Command
    from riem_lfd_ros.execution.observation import Observation as Observation
    from riem_lfd_ros.execution.policy import Policy as Policy
    from riem_lfd_ros.geometry.solids import Box as Box
    from riem_lfd_ros.geometry.solids import Cylinder as Cylinder
    from riem_lfd_ros.geometry.solids import Sphere as Sphere
    from riem_lfd_ros.geometry.trajectory import MotionState as MotionState
    from riem_lfd_ros.geometry.trajectory import Plan as Plan
    from riem_lfd_ros.geometry.trajectory import Trajectory as Trajectory
    from riem_lfd_ros.importers.loading import load_demonstrations as load_demonstrations
    from riem_lfd_ros.learning.retraining import retrain as retrain
    from riem_lfd_ros.learning.skill import Skill as Skill
    from riem_lfd_ros.learning.training import train as train
    from riem_lfd_ros.planning.stepper import Stepper as Stepper
    from riem_lfd_ros.robot.arm import Arm as Arm
    from riem_lfd_ros.settings import Settings as Settings

_EXPORTS = {
    "demonstrations.demonstration": ["Demonstration"],
    "importers.loading": ["load_demonstrations"],
    "errors": [
        "Code",
        "DemonstrationError",
        "PlanError",
        "RiemLfdError",
        "SettingsError",
        "SkillError",
    ],
    "execution.observation": ["Command", "Observation"],
    "execution.policy": ["Policy"],
    "learning.retraining": ["retrain"],
    "learning.training": ["train"],
    "geometry.solids": ["Box", "Cylinder", "Sphere"],
    "learning.skill": ["Skill"],
    "planning.stepper": ["Stepper"],
    "geometry.trajectory": ["MotionState", "Plan", "Trajectory"],
    "robot.arm": ["Arm"],
    "settings": ["Settings"],
}
# `import *` must work without Pinocchio, which only `Arm` needs.
__all__ = sorted(name for names in _EXPORTS.values() for name in names if name != "Arm")


def __getattr__(name: str) -> object:
    for module, names in _EXPORTS.items():
        if name in names:
            try:
                return getattr(importlib.import_module(f"{__name__}.{module}"), name)
            except AttributeError as error:  # Python would say only that the name is missing
                raise ImportError(f"{__name__}.{module} does not load: {error}") from error
            except ModuleNotFoundError as error:
                if error.name != "pinocchio":
                    raise
                raise ImportError(
                    f"{name} needs Pinocchio: install ros-jazzy-pinocchio, or pip install pin"
                ) from error
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
