"""The skills that a planner serves."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from riem_lfd_ros.errors import Code, PlanError, SettingsError, SkillError
from riem_lfd_ros.geometry.trajectory import Trajectory
from riem_lfd_ros.learning.skill import Skill
from riem_lfd_ros.robot import tracking
from riem_lfd_ros.skill.stages import Stage

SPEED_FACTORS = 0.05, 4.0
MAX_SKILLS = 100
AT_LIMIT = 0.9  # of a limit; timing keeps a little in hand


@dataclass(frozen=True, eq=False)
class ServedSkill:
    """A skill that is ready to plan.

    Attributes:
        stored: The skill as its folder holds it. Progress belongs to this very object.
        skill: The same, with the settings that the user overrides.
        base_frame: Empty where neither the skill nor the user names it; `tool_frame` likewise.
    """

    folder: Path
    stored: Skill
    skill: Skill
    base_frame: str
    tool_frame: str

    @property
    def objects(self) -> tuple[str, ...]:
        """The names of the objects that it needs."""
        return self.skill.objects

    @cached_property
    def key_poses(self) -> tuple[Stage, ...]:
        """In order, from "start" to "end"."""
        return self.skill.key_poses

    @property
    def key_pose_names(self) -> list[str]:
        """Their names."""
        return [key_pose.name for key_pose in self.key_poses]

    def binding_limit(self, plan: Trajectory) -> str:
        """Return the setting that holds a quickened plan back for longest, or ""."""
        settings = self.skill.settings.planning
        if settings.pace <= 1:
            return ""
        rates = {
            "max_speed": plan.velocities[:, :3],
            "max_angular_speed": plan.velocities[:, 3:],
            "max_acceleration": plan.accelerations[:, :3],
            "max_angular_acceleration": plan.accelerations[:, 3:],
        }
        steps = np.diff(plan.times, append=plan.duration)
        seconds = {
            name: steps[np.linalg.norm(own, axis=1) > AT_LIMIT * getattr(settings, name)].sum()
            for name, own in rates.items()
        }
        return max(seconds, key=seconds.__getitem__) if any(seconds.values()) else ""

    def at_speed(self, factor: float, headroom: float = 1.0) -> ServedSkill:
        """Return it slowed or quickened, with the same holds. Limits rise by up to `headroom`."""
        if not SPEED_FACTORS[0] <= factor <= SPEED_FACTORS[1]:
            raise PlanError(
                Code.INVALID_REQUEST,
                "the speed factor must be from {:g} to {:g}, got {:g}".format(
                    *SPEED_FACTORS, factor
                ),
                speed_factor=factor,
            )
        if factor == 1:
            return self
        rate, settings = min(factor, headroom), self.skill.settings.planning
        scales = {"max_speed": rate, "max_angular_speed": rate}
        scales |= {"max_acceleration": rate**2, "max_angular_acceleration": rate**2}
        if self.skill.is_timed:
            scales["pace"] = factor
        elif factor > 1 and headroom == 1:
            raise PlanError(
                Code.LIMITS,
                "the skill's recordings have no times, so it already runs at its limits",
                speed_factor=factor,
            )
        ranges = {
            entry.name: entry.metadata["range"]
            for entry in fields(settings)
            if entry.name in scales
        }
        changes = {
            name: min(max(getattr(settings, name) * scale, ranges[name][0]), ranges[name][1])
            for name, scale in scales.items()
        }
        return replace(self, skill=self.skill.with_settings(**changes))


def load_warm(folder: Path) -> Skill:
    """Return a skill whose first request waits for no kernel, or raise `SkillError`."""
    skill = Skill.load(folder)
    skill.warm_up()
    if skill.objects:
        tracking.warm_up()
    return skill


def find_skills(folder: Path) -> dict[str, Path]:
    """Return the skill folders in a folder by their names, or raise `SkillError`."""
    found = sorted(path.parent for path in folder.glob("[!.]*/manifest.json"))
    if not 1 <= len(found) <= MAX_SKILLS:
        raise SkillError(
            f"{folder} must hold 1 to {MAX_SKILLS} skill folders, but has {len(found)}"
        )
    return {path.name: path for path in found}


def load_skills(folder: Path) -> dict[str, Skill]:
    """Return the skills in a folder by their folders' names, or raise `SkillError`."""
    return {name: load_warm(path) for name, path in find_skills(folder).items()}


def serve(folder: Path, stored: Skill, given: Mapping[str, float | str]) -> ServedSkill:
    """Return a skill with the user's `base_frame`, `tool_frame` and planning settings.

    Raises:
        SettingsError: A frame contradicts the skill's, or a setting does not fit.
    """
    settings, frames = dict(given), []
    for name in ("base_frame", "tool_frame"):
        recorded, stated = getattr(stored, name), str(settings.pop(name, "")).lstrip("/")
        if recorded and stated and recorded != stated:
            raise SettingsError(
                f"parameter {name} is {stated!r}, but {folder} was recorded with {recorded!r}"
            )
        frames.append(recorded or stated)
    if shape := str(settings.pop("tool_shape", "")):
        settings["tool_shape"] = shape
        with suppress(ValueError, RecursionError):  # a name; the setting rejects any other text
            settings["tool_shape"] = json.loads(shape)
    # The tool's frame also decides its shape.
    named = Skill(replace(stored.model, tool_frame=frames[1]))
    skill = named.with_settings(**settings)
    return ServedSkill(folder, stored, skill, frames[0], frames[1])
