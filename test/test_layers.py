"""Imports point one way, so that each layer works without those after it."""

import ast
from pathlib import Path

import pytest

import riem_lfd_ros

PACKAGE = Path(riem_lfd_ros.__file__).parent
LAYERS = [
    "geometry",
    "demonstrations",
    "importers",
    "skill",
    "robot",
    "planning",
    "task",
    "learning",
    "execution",
    "report",
    "sim",
    "ros",
    "cli",
]
ONLY_IN = {"torch": {"learning"}, "torchdiffeq": {"learning"}, "rclpy": {"ros"}}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def layer_of(name):
    """A public name belongs to the layer that it comes from."""
    exports = riem_lfd_ros._EXPORTS.items()
    return next((module.split(".")[0] for module, names in exports if name in names), name)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_before_it(layer):
    later = LAYERS[LAYERS.index(layer) + 1 :]
    wrong = [
        f"{path.name} imports {'.'.join(parts)}"
        for path in (PACKAGE / layer).rglob("*.py")
        for parts in imported(path)
        if (parts[0] == PACKAGE.name and layer_of(parts[1]) in later)
        or layer not in ONLY_IN.get(parts[0], LAYERS)
    ]
    assert wrong == []
