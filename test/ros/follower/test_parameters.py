"""The follower's page says what the code does."""

import re

import pytest
import yaml
from support.ros import TEST_FOLDER, Probe
from support.stand_in import PRESETS

from riem_lfd_ros.errors import SettingsError
from riem_lfd_ros.ros.follower.parameters import declare_parameters

PAGE = (TEST_FOLDER.parent / "docs" / "follower.md").read_text()


def rows(heading):
    section = PAGE.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return [line.split("|")[1:-1] for line in section.splitlines() if re.match(r"\| \[?`", line)]


def test_the_manual_lists_each_parameter_with_its_default():
    listed = {}
    for names, defaults, _ in rows("Parameters"):
        names = re.findall(r"`(\w+)`", names)
        values = yaml.safe_load(f"[{defaults.replace('`', '')}]") or [""] * len(names)
        listed |= dict(zip(names, values, strict=True))
    with Probe() as probe:
        before = set(probe.node.get_parameters_by_prefix(""))
        with pytest.raises(SettingsError, match="base_frame, tool_frame, command_topic"):
            declare_parameters(probe.node)
        declared = probe.node.get_parameters_by_prefix("")
    assert listed == {
        name: "" if parameter.value == [""] else parameter.value
        for name, parameter in declared.items()
        if name not in before and not re.match("grip|grasp", name)
    }


def test_the_manual_lists_each_preset_with_its_topic_and_tolerances():
    listed = {re.search(r"`(\w+)`", row[0])[1]: row[1:5] for row in rows("Presets")}
    expected = {}
    for path in PRESETS.glob("*.yaml"):
        given = yaml.safe_load(path.read_text())["/**"]["ros__parameters"]
        expected[path.stem] = [f" `{given['command_topic']}` "] + [
            f" {1000 * given[f'{kind}_tolerance']:g} mm, {given[f'{kind}_degrees']:g}° "
            for kind in ("start", "tracking", "success")
        ]
    assert listed == expected
