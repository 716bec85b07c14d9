"""Settings for training and planning, each with its meaning and range."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple, Self

import yaml

from riem_lfd_ros.errors import SettingsError
from riem_lfd_ros.geometry.tool_shapes import USUAL_TOOL_RADIUS, ToolShape

MAX_FILE_BYTES = 10_000
WIDEST_CORRIDOR = 0.5
MOST_TOOL_SPHERES = 32
BASE = "base"  # stands for the base frame where a setting names an object


class _Loader(yaml.SafeLoader):
    """Refuses a name that is set twice, where YAML would silently take the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = [str(key.value) for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
        for name, count in Counter(names).items():
            if count > 1:
                raise SettingsError(f"{name!r} is set twice")
        return super().construct_mapping(node, deep)


# YAML 1.1 reads 5e-3 as text.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^\d+\.?\d*[eE][-+]?\d+$"), list("0123456789")
)


def setting(default: float, low: float, high: float, description: str) -> Any:
    """Declare a field; an `int` default makes it a whole number."""
    return field(default=default, metadata={"range": (low, high), "description": description})


def structured(default: object, read: Callable[[Any], object], description: str) -> Any:
    """Declare a field that is no number, such as a list.

    `read` takes what YAML, JSON or a program gives, its own result included. It returns text,
    numbers, tuples or frozen dataclasses of them, or raises `SettingsError`.
    """
    return field(default=default, metadata={"read": read, "description": description})


@dataclass(frozen=True)
class Section:
    """A group of settings that checks itself."""

    def __post_init__(self) -> None:
        for entry in fields(self):
            if read := entry.metadata.get("read"):
                object.__setattr__(self, entry.name, read(getattr(self, entry.name)))
                continue
            value, (low, high) = getattr(self, entry.name), entry.metadata["range"]
            whole = isinstance(entry.default, int)
            is_number = isinstance(value, Integral if whole else Real) and type(value) is not bool
            if not (is_number and low <= value <= high):
                kind = "a whole number" if whole else "a number"
                shown = (
                    repr(value) if isinstance(value, Real | str | None) else type(value).__name__
                )
                raise SettingsError(
                    f"{entry.name} must be {kind} from {low} to {high}, got {shown}"
                )
            object.__setattr__(self, entry.name, int(value) if whole else float(value))

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """Return a copy with some settings changed."""
        known = [entry.name for entry in fields(self)]
        for name in changes:
            if name not in known:
                raise SettingsError(f"unknown setting {name!r}; choose from {', '.join(known)}")
        return replace(self, **changes)


class Widening(NamedTuple):
    """The corridor's least half-width, `radius` metres, between two key poses."""

    first: str
    last: str
    radius: float


def _widenings(given: Any) -> tuple[Widening, ...]:
    """Read `[[grasp, release, 0.02], ...]`."""
    try:
        found = [Widening(*entry) for entry in given]
    except TypeError:
        raise SettingsError("widen must be a list like [[grasp, release, 0.02]]") from None
    for first, last, radius in found:
        if not (isinstance(first, str) and isinstance(last, str) and first != last):
            raise SettingsError("widen takes the names of two key poses, then metres")
        if not (isinstance(radius, Real) and 0 < float(radius) <= WIDEST_CORRIDOR):
            raise SettingsError(
                f"widen takes above 0 and at most {WIDEST_CORRIDOR} m, got {radius!r:.60}"
            )
    return tuple(entry._replace(radius=float(entry.radius)) for entry in found)


def _tool_shape(given: Any) -> object:
    """Read a shape's name, or `[[x, y, z, radius], ...]`."""
    if isinstance(given, str) and given in ("auto", "ball", "franka_hand"):
        return given
    try:
        spheres = [tuple(sphere) for sphere in given]
    except TypeError:
        spheres = []
    numbers = all(isinstance(x, Real) and abs(float(x)) <= 1 for s in spheres for x in s)
    shaped = numbers and all(len(sphere) == 4 and sphere[3] >= 0 for sphere in spheres)
    if not (shaped and 0 < len(spheres) <= MOST_TOOL_SPHERES):
        raise SettingsError(
            f"tool_shape must be auto, ball, franka_hand, or 1 to {MOST_TOOL_SPHERES} spheres like "
            f"[[x, y, z, radius]], in metres up to 1; got {given!r:.60}"
        )
    return tuple(tuple(map(float, sphere)) for sphere in spheres)


def _use_force(given: Any) -> bool:
    if not isinstance(given, bool):
        raise SettingsError(f"use_force must be true or false, got {given!r:.60}")
    return given


@dataclass(frozen=True)
class PlanningSettings(Section):
    """What a plan must keep to. A change needs no new training."""

    max_speed: float = setting(0.25, 0.001, 3.0, "Tool speed limit, m/s")
    max_acceleration: float = setting(1.0, 0.01, 20.0, "Tool acceleration limit, m/s²")
    max_angular_speed: float = setting(1.0, 0.01, 10.0, "Tool angular speed limit, rad/s")
    max_angular_acceleration: float = setting(
        4.0, 0.01, 50.0, "Tool angular acceleration limit, rad/s²"
    )
    pace: float = setting(1.0, 0.05, 20.0, "Factor on the demonstrated speed of timed recordings")
    corridor_radius: float = setting(
        0.04, 0.005, WIDEST_CORRIDOR, "Greatest pose distance from a demonstrated pose, m"
    )
    corridor_degrees: float = setting(
        15.0, 2.0, 90.0, "Greatest angle from that demonstrated pose, degrees"
    )
    min_corridor_radius: float = setting(
        0.001, 0.001, WIDEST_CORRIDOR, "Least half-width of the corridor, angles in proportion, m"
    )
    widen: tuple[Widening, ...] = structured(
        (), _widenings, "The same between two key poses only, such as [[grasp, release, 0.02]]"
    )
    floor_margin: float = setting(
        0.005, 0.001, 1.0, "Greatest dip below the lowest demonstrated height, m"
    )
    reach: float = setting(
        0.075, 0.005, 1.0, "Greatest pose distance of a start or goal from the demonstrations, m"
    )
    object_reach: float = setting(
        0.5, 0.0, 5.0, "Greatest distance of an object, or the start, from where one was shown, m"
    )
    object_degrees: float = setting(
        20.0, 0.0, 180.0, "Greatest tilt of an object from how one was shown, degrees"
    )
    tool_shape: ToolShape = structured(  # noqa: RUF009
        "auto", _tool_shape, "What must clear obstacles: auto, ball, franka_hand, or spheres"
    )
    tool_radius: float = setting(
        USUAL_TOOL_RADIUS, 0.0, 0.5, "Radius of a ball around the tool point, as its shape, m"
    )
    load_radius: float = setting(
        0.0, 0.0, 0.5, "Radius of a ball that holds the load, m; 0 goes by the grasp's width"
    )
    obstacle_margin: float = setting(0.005, 0.0, 0.5, "Gap from tool and load to an obstacle, m")
    use_force: bool = structured(True, _use_force, "Whether a wrench guards, presses and sets down")
    max_force: float = setting(
        50.0, 5.0, 1000.0, "Force that stops the tool where none was recorded, N"
    )
    force_margin: float = setting(
        20.0, 5.0, 1000.0, "The same where it was, beyond 1.5 times the greatest shown there, N"
    )
    contact_reach: float = setting(
        0.02, 0.002, 0.05, "How far before and beyond its plan the tool feels for a surface, m"
    )
    max_press_offset: float = setting(
        0.12, 0.002, 0.2, "Greatest depth of a soft arm's command below that plan, m"
    )

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """Return a copy with some settings changed. A `tool_radius` alone makes the tool a ball."""
        ball = {"tool_shape": "ball"} if "tool_radius" in changes else {}
        return super().changed({**ball, **changes})


@dataclass(frozen=True)
class AnchorSetting:
    """What a place of the task is relative to; None leaves that to the recordings.

    Attributes:
        place: A gripper action's key pose, "end", or "pass".
        object: An object's name, or `BASE`.
        turns: How many symmetric variants there are; 0 for a round thing.
    """

    place: str
    object: str | None = None
    turns: int | None = None


def _anchors(given: Any) -> tuple[AnchorSetting, ...]:
    """Read `{grasp: nut, release: {object: peg, turns: any}}`, or a list of such settings."""
    try:
        if isinstance(given, Mapping):
            given = [
                {"place": place} | (entry if isinstance(entry, dict) else {"object": entry})
                for place, entry in given.items()
            ]
        anchors = [a if isinstance(a, AnchorSetting) else AnchorSetting(**a) for a in given]
    except TypeError:
        raise SettingsError(
            "anchors must be like {grasp: nut, release: {object: peg, turns: 4}}"
        ) from None
    anchors = [replace(a, turns=0) if a.turns == "any" else a for a in anchors]
    for anchor in anchors:
        if not (isinstance(anchor.place, str) and isinstance(anchor.object, str | None)):
            raise SettingsError("in anchors, places and objects go by name")
        if not (anchor.turns is None or (type(anchor.turns) is int and 0 <= anchor.turns <= 12)):
            raise SettingsError(f"the turns of {anchor.place} must be 1 to 12, or 'any'")
    return tuple(anchors)


@dataclass(frozen=True)
class TrainingSettings(Section):
    """How a skill is learnt."""

    latent_dimensions: int = setting(4, 2, 8, "Size of the latent space")
    width: int = setting(64, 16, 256, "Units in each hidden layer of the three networks")
    ode_steps: int = setting(10, 4, 64, "Midpoint steps of the neural ODE")
    vae_iterations: int = setting(400, 10, 100_000, "Optimiser steps on the ELBO")
    teacher_paths: int = setting(1000, 50, 50_000, "Roadmap paths that the neural ODE learns from")
    regression_iterations: int = setting(
        400, 10, 100_000, "Optimiser steps that fit the field to those paths"
    )
    ode_iterations: int = setting(25, 0, 100_000, "Optimiser steps through the ODE solver")
    imitation_weight: float = setting(
        1.0, 0.0, 1.0, "1 follows the demonstrations' consensus; 0 takes the shortest way"
    )
    anchors: tuple[AnchorSetting, ...] = structured(
        (), _anchors, "The object and the symmetry of a key pose, in place of what is learnt"
    )


@dataclass(frozen=True)
class Settings:
    """All settings, as `training` and `planning`. `config/skill.yaml` lists the defaults."""

    training: TrainingSettings = field(default_factory=TrainingSettings)
    planning: PlanningSettings = field(default_factory=PlanningSettings)

    def to_mapping(self) -> dict[str, Any]:
        """Return every setting as the dictionaries, lists and numbers that `from_mapping` takes."""
        return dict(json.loads(json.dumps(asdict(self))))

    @classmethod
    def from_mapping(cls, sections: object) -> Settings:
        """Return the defaults, changed by `sections`: `{"training": {...}, "planning": {...}}`.

        Raises:
            SettingsError: A name is unknown, or a value out of range.
        """
        if not isinstance(sections, dict) or not set(sections) <= {"training", "planning"}:
            raise SettingsError("settings go under the headings 'training' and 'planning'")
        training, planning = (sections.get(name) or {} for name in ("training", "planning"))
        if not (isinstance(training, dict) and isinstance(planning, dict)):
            raise SettingsError("under each heading, write lines of 'name: value'")
        return cls(TrainingSettings().changed(training), PlanningSettings().changed(planning))

    @classmethod
    def load(cls, path: str | Path) -> Settings:
        """Read any of the settings from the YAML file at `path`, or raise `SettingsError`."""
        try:
            if Path(path).stat().st_size > MAX_FILE_BYTES:
                raise SettingsError(f"larger than the limit of {MAX_FILE_BYTES} bytes")
            return cls.from_mapping(yaml.load(Path(path).read_bytes(), _Loader) or {})
        except (OSError, ValueError, yaml.YAMLError, RecursionError, SettingsError) as error:
            raise SettingsError(f"{path}: {' '.join(str(error).split())}") from error
