"""Declare node parameters with a description and a range. `1` works for `1.0`."""

import math
from array import array
from collections.abc import Sequence
from dataclasses import Field, fields
from typing import Any, TypeVar
from weakref import WeakSet

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.node import Node
from rclpy.parameter import Parameter

from riem_lfd_ros.errors import SettingsError
from riem_lfd_ros.settings import Section

Value = TypeVar("Value", bool, int, float, str, list[float], list[str])
AnySection = TypeVar("AnySection", bound=Section)

KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}

_converting: WeakSet[Node] = WeakSet()


def declare(
    node: Node,
    name: str,
    default: Value,
    description: str,
    *,
    limits: tuple[float, float] | None = None,
    choices: Sequence[str] = (),
    read_only: bool = True,
) -> Value:
    """Declare a parameter of the type of `default`, and return its value.

    A list's default needs one item, which gives the type. With `read_only=False`, later changes
    are converted and checked in the same way.

    Raises:
        SettingsError: The value that the node was started with does not fit.
    """

    def checked(value: Any) -> Any:
        return _checked(name, value, default, limits, choices)

    # rclpy refuses an integer for a double, so the override is first read with no type.
    given = node.declare_parameter(name, default, ParameterDescriptor(dynamic_typing=True)).value
    node.undeclare_parameter(name)
    value = checked(given)
    descriptor = ParameterDescriptor(description=description, read_only=read_only)
    if choices:
        descriptor.additional_constraints = f"One of: {', '.join(choices)}"
    if limits is not None and isinstance(default, float):
        low, high = map(float, limits)
        descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    elif limits is not None and isinstance(default, int):
        low, high = map(int, limits)
        descriptor.integer_range = [IntegerRange(from_value=low, to_value=high)]
    node.declare_parameter(name, value, descriptor, ignore_override=True)

    def check(changes: list[Parameter]) -> SetParametersResult:
        try:
            for change in changes:
                if change.name == name:
                    checked(change.value)
        except SettingsError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    if not read_only:
        _convert_changes(node)
        node.add_on_set_parameters_callback(check)
    return value


def declare_section(
    node: Node, defaults: AnySection, prefix: str = "", *, read_only: bool = True
) -> AnySection:
    """Declare each numeric setting of a section as `prefix + name`, and return their values."""
    for entry in _numeric(defaults):
        declare(
            node,
            prefix + entry.name,
            getattr(defaults, entry.name),
            entry.metadata["description"],
            limits=entry.metadata["range"],
            read_only=read_only,
        )
    return read_section(node, defaults, prefix)


def read_section(node: Node, section: AnySection, prefix: str = "") -> AnySection:
    """Return a declared section with the values that its parameters have now."""
    now = {entry.name: node.get_parameter(prefix + entry.name).value for entry in _numeric(section)}
    return section.changed(
        {name: new for name, new in now.items() if new != getattr(section, name)}
    )


def _numeric(section: Section) -> list[Field[Any]]:
    return [entry for entry in fields(section) if "range" in entry.metadata]


def _convert_changes(node: Node) -> None:
    def convert(changes: list[Parameter]) -> list[Parameter]:
        now = (node.get_parameter_or(change.name).value for change in changes)
        return [
            Parameter(change.name, value=_converted(change.value, value))
            for change, value in zip(changes, now, strict=True)
        ]

    # rclpy joins the lists that several such callbacks return, so a node gets only one.
    if node not in _converting:
        _converting.add(node)
        node.add_pre_set_parameters_callback(convert)


def _converted(value: Any, default: Any) -> Any:
    if default and isinstance(default, list) and isinstance(value, list | array):
        return [_converted(item, default[0]) for item in value]
    if type(default) is float and type(value) is int:
        return float(value)
    if type(default) is int and type(value) is float and value.is_integer():
        return int(value)
    return value


def _checked(
    name: str, value: Any, default: Any, limits: tuple[float, float] | None, choices: Sequence[str]
) -> Any:
    value = _converted(value, default)
    if isinstance(default, list):
        if not isinstance(value, list):
            raise SettingsError(f"parameter {name} must be a list, got {value!r}")
        return [_checked(name, item, default[0], limits, choices) for item in value]
    wanted = KINDS[type(default)]
    fits = type(value) is type(default) and (type(value) is not float or math.isfinite(value))
    if limits is not None:
        wanted += f" from {limits[0]} to {limits[1]}"
        fits = fits and limits[0] <= value <= limits[1]
    if choices:
        wanted = f"one of {', '.join(map(repr, choices))}"
        fits = fits and value in choices
    if not fits:
        raise SettingsError(f"parameter {name} must be {wanted}, got {value!r}")
    return value
