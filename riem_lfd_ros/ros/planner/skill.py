"""The skill that the planner serves, as its parameters choose and adjust it."""

from collections.abc import Callable, Mapping, Sized
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from riem_lfd_ros import Skill
from riem_lfd_ros.errors import PlanError, RiemLfdError, SettingsError
from riem_lfd_ros.files import example_skill_directory
from riem_lfd_ros.geometry.trajectory import Plan
from riem_lfd_ros.ros.common.parameters import declare, declare_section

CHOICES = {
    "skill": "The skill's folder; empty for the bundled example",
    "base_frame": "The frame of the skill's poses, where its recordings name none",
    "tool_frame": "The frame that was recorded, where the skill's recordings name none",
}


@dataclass(frozen=True, eq=False)
class ServedSkill:
    """A skill that is ready to plan.

    Attributes:
        stored: The skill as its folder holds it.
        skill: The same, with the settings that parameters override.
        wary: The same with larger tool radii, the largest first.
        base_frame: Empty where neither the skill nor a parameter names it; `tool_frame` likewise.
    """

    folder: Path
    stored: Skill
    skill: Skill
    wary: tuple[Skill, ...]
    base_frame: str
    tool_frame: str

    def plan_clear_of(self, obstacles: Sized, plan: Callable[[Skill], Plan]) -> Plan:
        """Return `plan(skill)` with the widest berth that works, which leaves room for a hand."""
        for skill in self.wary if obstacles else ():
            with suppress(PlanError):
                return plan(skill)
        return plan(self.skill)


class SkillParameters:
    """Declares the parameters. A change that is rejected leaves the old skill in service.

    A planning setting that the user has not set follows the skill, so that a default never
    raises a limit that the skill was saved with.
    """

    def __init__(self, node: Node, on_new_skill: Callable[[], None]) -> None:
        self._node, self._on_new_skill = node, on_new_skill
        self._given: dict[str, Any] = {
            name: declare(node, name, "", description, read_only=False)
            for name, description in CHOICES.items()
        }
        self._berth = declare(
            node,
            "preferred_radius",
            0.14,
            "The tool radius that is tried first, so that the whole hand clears obstacles, m",
            limits=(0.0, 0.5),
        )
        folder, stored = _load(self._given["skill"])
        self._setting_names = list(asdict(stored.settings.planning))
        overridden = [name for name in self._setting_names if _has_override(node, name)]
        declared = declare_section(node, stored.settings.planning, read_only=False)
        self._given.update({name: getattr(declared, name) for name in overridden})
        self.served = _serve(folder, stored, self._given, self._berth)
        self._candidate = self.served
        self._following = False
        node.add_on_set_parameters_callback(self._prepare)
        node.add_post_set_parameters_callback(self._commit)

    def _changes(self, parameters: list[Parameter]) -> dict[str, Any]:
        ours = () if self._following else (*CHOICES, *self._setting_names)
        return {entry.name: entry.value for entry in parameters if entry.name in ours}

    def _prepare(self, parameters: list[Parameter]) -> SetParametersResult:
        if not (changes := self._changes(parameters)):
            return SetParametersResult(successful=True)
        try:
            if not all(isinstance(changes.get(name, ""), str) for name in CHOICES):
                raise SettingsError(f"{', '.join(CHOICES)} must be text")
            folder, stored = self.served.folder, self.served.stored
            if "skill" in changes:
                folder, stored = _load(changes["skill"])
            self._candidate = _serve(folder, stored, {**self._given, **changes}, self._berth)
        except Exception as error:  # no parameter may end the node
            reason = str(error) if isinstance(error, RiemLfdError) else repr(error)
            self._node.get_logger().warning(f"still serving {self.served.folder}: {reason}")
            return SetParametersResult(successful=False, reason=reason)
        return SetParametersResult(successful=True)

    def _commit(self, parameters: list[Parameter]) -> None:
        if not (changes := self._changes(parameters)):
            return
        self._given.update(changes)
        self.served = self._candidate
        if changes.keys() & CHOICES.keys():
            settings = asdict(self.served.skill.settings.planning)
            self._following = True
            self._node.set_parameters_atomically(
                [Parameter(name, value=value) for name, value in settings.items()]
            )
            self._following = False
            self._on_new_skill()


def _has_override(node: Node, name: str) -> bool:
    value = node.declare_parameter(name, None, ParameterDescriptor(dynamic_typing=True)).value
    node.undeclare_parameter(name)
    return value is not None


def _load(name: str) -> tuple[Path, Skill]:
    folder = Path(name).expanduser().absolute() if name else example_skill_directory()
    skill = Skill.load(folder)
    skill.warm_up()
    return folder, skill


def _serve(folder: Path, stored: Skill, given: Mapping[str, Any], berth: float) -> ServedSkill:
    frames = []
    for name in ("base_frame", "tool_frame"):
        recorded, stated = getattr(stored, name), given[name].lstrip("/")
        if recorded and stated and recorded != stated:
            raise SettingsError(
                f"parameter {name} is {stated!r}, but {folder} was recorded with {recorded!r}"
            )
        frames.append(recorded or stated)
    overrides = {name: value for name, value in given.items() if name not in CHOICES}
    skill = stored.with_settings(**overrides)
    radii = [
        radius for radius in (berth, berth / 2) if radius > skill.settings.planning.tool_radius
    ]
    wary = tuple(skill.with_settings(tool_radius=radius) for radius in radii)
    return ServedSkill(folder, stored, skill, wary, frames[0], frames[1])
