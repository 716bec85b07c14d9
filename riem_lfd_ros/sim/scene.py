"""What the arguments put on the table, and which skill goes with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from riem_lfd_ros.demonstrations.synthetic import BLOCK_SIZE, POST, random_layout
from riem_lfd_ros.execution.coordinator.skills import find_skills
from riem_lfd_ros.files import example_skill_directory, expand_home
from riem_lfd_ros.sim.arguments import LAYOUT_FORM, RANDOM, Arguments
from riem_lfd_ros.sim.bodies import BLUE, GREEN, RED, YELLOW, Body
from riem_lfd_ros.sim.gazebo import SimulationError
from riem_lfd_ros.sim.world import TABLE

BALL_SIZE, TARGET_SIZE = 0.1, (0.06, 0.06, 0.001)
# The greatest size of each kind of number in an argument.
LIMITS = {"X": 2.0, "Y": 2.0, "Z": 2.0, "DEGREES": 360.0}


@dataclass(frozen=True)
class Scene:
    """What a simulation begins with.

    Attributes:
        skill: The skill's folder.
        objects: The bodies that a skill works on.
        obstacles: The bodies that the planner and the follower must keep clear of.
    """

    skill: Path
    objects: tuple[Body, ...]
    obstacles: tuple[Body, ...]

    def models(self) -> list[str]:
        """Return the SDF model of each body."""
        return [body.sdf() for body in self.objects + self.obstacles]


def choose_scene(arguments: Arguments) -> Scene:
    """Return the scene of the arguments, or raise `SimulationError` with the one that is wrong."""
    skill = _first_skill(arguments)
    objects, obstacles = [], []
    if arguments.layout and arguments.block:
        raise SimulationError("layout places the block too, so leave out block")
    if arguments.layout:
        block_at, target_at = _layout(arguments.layout)
        objects += [block(*block_at), target(*target_at)]
    if arguments.block:
        objects.append(block(*_numbers("block", arguments.block, "X Y")))
    for body in objects:
        if (np.abs(np.subtract(body.centre, TABLE.centre)) > np.divide(TABLE.size, 2))[:2].any():
            x, y, _ = body.centre
            raise SimulationError(f"at {x:g} {y:g}, the {body.name} would lie beside the table")
    if skill.resolve() == example_skill_directory().resolve():
        obstacles.append(post())
    if arguments.obstacle:
        obstacles.append(ball(_numbers("obstacle", arguments.obstacle, "X Y Z")))
    return Scene(skill, tuple(objects), tuple(obstacles))


def pick_and_place_directory() -> Path:
    """Return the folder of the bundled skill that puts the block on its target."""
    return example_skill_directory("block_on_target")


def block(x: float, y: float, yaw: float = 0.0) -> Body:
    """Return a cube that lies on the table. Here and below, in metres and radians."""
    size, centre = [BLOCK_SIZE] * 3, (x, y, BLOCK_SIZE / 2)
    return Body("block", "box", size, centre, GREEN, "loose", yaw, tracked=True, pushable=True)


def target(x: float, y: float, yaw: float = 0.0) -> Body:
    """Return a square that is painted on the table."""
    return Body("target", "box", TARGET_SIZE, (x, y, 0.0), YELLOW, "mark", yaw, tracked=True)


def post() -> Body:
    """Return the post that the bundled example passes."""
    size = (2 * POST.radius, 2 * POST.radius, POST.height)
    return Body("post", "cylinder", size, POST.centre, BLUE, tracked=True)


def ball(centre: Sequence[float]) -> Body:
    """Return a ball that floats at `x y z`."""
    return Body("obstacle", "sphere", [BALL_SIZE] * 3, centre, RED, "floating", tracked=True)


def _first_skill(arguments: Arguments) -> Path:
    if arguments.skills:
        library = find_skills(expand_home(Path(arguments.skills)))
        if (name := arguments.skill or next(iter(library))) in library:
            return library[name]
    bundled = pick_and_place_directory() if arguments.layout else example_skill_directory()
    return expand_home(Path(arguments.skill or bundled))


def _layout(text: str) -> list[list[float]]:
    if text == RANDOM:
        return random_layout(np.random.default_rng()).tolist()
    numbers = _numbers(f"layout, unless it is {RANDOM},", text, LAYOUT_FORM)
    return (np.reshape(numbers, (2, 3)) * [1, 1, np.pi / 180]).tolist()


def _numbers(name: str, text: str, form: str) -> list[float]:
    try:
        numbers = [float(word) for word in text.split()]
        if all(abs(n) <= LIMITS[kind] for n, kind in zip(numbers, form.split(), strict=True)):
            return numbers
    except ValueError:
        pass
    raise SimulationError(
        f"{name} must be '{form}', with places in metres up to {LIMITS['X']:g}, got {text!r}"
    )
