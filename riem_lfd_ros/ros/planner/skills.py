"""The skill that the planner serves, as its parameters choose and adjust it."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from riem_lfd_ros.errors import Code, PlanError, RiemLfdError, SettingsError
from riem_lfd_ros.execution.coordinator.skills import ServedSkill, load_skills, load_warm, serve
from riem_lfd_ros.files import example_skill_directory, expand_home
from riem_lfd_ros.learning.skill import Skill
from riem_lfd_ros.ros.common.parameters import declare, declare_section
from riem_lfd_ros.settings import PlanningSettings

CHOICES = {
    "skill": "The skill's folder, or its name in skills; empty for the bundled example",
    "skills": "A folder of skills, all loaded at once and chosen by name",
    "base_frame": "The frame of the skill's poses, where its recordings name none",
    "tool_frame": "The frame that was recorded, where the skill's recordings name none",
    "tool_shape": "What must clear obstacles, as in skill.yaml but as text; empty for the skill's",
}
SETTINGS = [entry.name for entry in fields(PlanningSettings) if "range" in entry.metadata]


class _Loaded(NamedTuple):
    library: dict[str, Skill]
    folder: Path
    stored: Skill


class SkillParameters:
    """Declares the parameters. A change that is rejected leaves the old skill in service.

    A planning setting that the user has not set follows the skill, so that a default never
    raises a limit that the skill was saved with.

    Attributes:
        served: The loaded skill. Where the user has yet to choose one, it is the first.
    """

    def __init__(self, node: Node, on_new_skill: Callable[[], None]) -> None:
        self._node, self._on_new_skill = node, on_new_skill
        self._given: dict[str, Any] = {
            name: declare(node, name, "", description, read_only=False)
            for name, description in CHOICES.items()
        }
        self._loaded = _load(self._given, None)
        overridden = [name for name in SETTINGS if _has_override(node, name)]
        declared = declare_section(node, self._loaded.stored.settings.planning, read_only=False)
        self._given.update({name: getattr(declared, name) for name in overridden})
        self.served = self._serve(self._loaded, self._given)
        self._candidate = self._loaded, self.served
        self._following = False
        declare(
            node,
            "resume_after",
            "",
            "The last key pose done, for a request with no goal; any plan or new skill clears it",
            read_only=False,
        )
        node.add_on_set_parameters_callback(self._check_resume_after)
        node.add_on_set_parameters_callback(self._prepare)
        node.add_post_set_parameters_callback(self._commit)

    @property
    def library(self) -> Mapping[str, Skill]:
        """The skills in the folder `skills`, by name."""
        return self._loaded.library

    @property
    def is_chosen(self) -> bool:
        """Whether it is clear which skill a request is for."""
        return bool(self._given["skill"]) or len(self.library) < 2

    @property
    def resume_after(self) -> str:
        """The key pose that the user has stated as done, or ""."""
        return str(self._node.get_parameter("resume_after").value)

    def forget_resume_after(self) -> None:
        """Clear it, since it is meant for one request."""
        if self.resume_after:
            self._node.set_parameters([Parameter("resume_after", value="")])

    def choose(self, name: str = "") -> ServedSkill:
        """Return the loaded skill, after a switch to any that is named, or raise `PlanError`."""
        choices = f"choose from {', '.join(self.library)}"
        if name and not (self.is_chosen and name == self.served.folder.name):
            if name not in self.library:
                choices = choices if self.library else f"it serves only {self.served.folder.name}"
                raise PlanError(Code.INVALID_REQUEST, f"there is no skill {name!r:.100}; {choices}")
            (result,) = self._node.set_parameters([Parameter("skill", value=name)])
            if not result.successful:
                raise PlanError(Code.INVALID_REQUEST, result.reason)
        if not self.is_chosen:
            raise PlanError(Code.INVALID_REQUEST, f"the parameter skill is empty; {choices}")
        return self.served

    def _serve(self, loaded: _Loaded, given: Mapping[str, Any]) -> ServedSkill:
        stated = {name: value for name, value in given.items() if name not in ("skill", "skills")}
        return serve(loaded.folder, loaded.stored, stated)

    def _check_resume_after(self, parameters: list[Parameter]) -> SetParametersResult:
        names = self.served.key_pose_names
        if any(p.name == "resume_after" and p.value not in ("", *names) for p in parameters):
            reason = f"resume_after must be empty or one of {', '.join(names)}"
            return SetParametersResult(successful=False, reason=reason)
        return SetParametersResult(successful=True)

    def _changes(self, parameters: list[Parameter]) -> dict[str, Any]:
        ours = () if self._following else (*CHOICES, *SETTINGS)
        return {entry.name: entry.value for entry in parameters if entry.name in ours}

    def _prepare(self, parameters: list[Parameter]) -> SetParametersResult:
        if not (changes := self._changes(parameters)):
            return SetParametersResult(successful=True)
        try:
            if not all(isinstance(changes.get(name, ""), str) for name in CHOICES):
                raise SettingsError(f"{', '.join(CHOICES)} must be text")
            given, loaded = {**self._given, **changes}, self._loaded
            if changes.keys() & {"skill", "skills"}:
                loaded = _load(given, None if "skills" in changes else loaded.library)
            self._candidate = loaded, self._serve(loaded, given)
        except Exception as error:  # no parameter may end the node
            reason = str(error) if isinstance(error, RiemLfdError) else repr(error)
            self._node.get_logger().warning(f"still serving {self.served.folder}: {reason}")
            return SetParametersResult(successful=False, reason=reason)
        return SetParametersResult(successful=True)

    def _commit(self, parameters: list[Parameter]) -> None:
        if not (changes := self._changes(parameters)):
            return
        self._given.update(changes)
        self._loaded, self.served = self._candidate
        if changes.keys() & CHOICES.keys():
            settings = self.served.skill.settings.planning
            self._following = True
            self._node.set_parameters_atomically(
                [Parameter(name, value=getattr(settings, name)) for name in SETTINGS]
            )
            self._following = False
            self.forget_resume_after()
            self._on_new_skill()


def _has_override(node: Node, name: str) -> bool:
    value = node.declare_parameter(name, None, ParameterDescriptor(dynamic_typing=True)).value
    node.undeclare_parameter(name)
    return value is not None


def _load(given: Mapping[str, Any], library: dict[str, Skill] | None) -> _Loaded:
    """Read what the parameters name. The folder of skills is read only if `library` is None."""
    home, name = expand_home(Path(given["skills"])).absolute(), given["skill"]
    if library is None:
        library = load_skills(home) if given["skills"] else {}
    name = name or next(iter(library), "")
    if name in library:
        return _Loaded(library, home / name, library[name])
    folder = expand_home(Path(name)).absolute() if name else example_skill_directory()
    if library and not folder.exists():
        raise SettingsError(f"there is no skill {name!r}; choose from {', '.join(library)}")
    return _Loaded(library, folder, load_warm(folder))
