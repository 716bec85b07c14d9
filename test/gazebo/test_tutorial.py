"""The tutorial's commands, as they stand on its page, print what it shows."""

import os
import re
import sys
from pathlib import Path

import pytest
from support.gazebo import PATIENCE, require_gazebo
from support.ros import Process

pytestmark = pytest.mark.gazebo

ROOT = Path(__file__).parents[2]


def steps():
    """Return each block of commands after the install, with the output under it."""
    page = (ROOT / "docs" / "tutorial.md").read_text().partition("\n## 2.")[2]
    return re.findall(r"```sh\n(.*?)```\n+(?:```text\n(.*?)```)?", page, re.DOTALL)


def without_figures(text):
    return re.sub(r"-?\d+(\.\d+)?", "N", " ".join(text.split()))


def assert_shows(output, shown):
    """Every line must be there, whatever its figures. `…` stands for what is left out."""
    for part in re.split("[\n…]", shown):
        assert without_figures(part) in without_figures(output), output


def test_a_task_is_taught_and_run_with_retries(tmp_path):
    require_gazebo()
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    headless = {k: v for k, v in os.environ.items() if k not in ("DISPLAY", "WAYLAND_DISPLAY")}
    options = {"cwd": tmp_path, "env": headless | {"PATH": path}}
    (start, greeting), *others = steps()
    with Process(["bash", "-ec", start], **options) as simulation:
        simulation.wait_for_output("the arm is ready", PATIENCE)
        assert_shows(simulation.output, greeting)
        for commands, shown in others:
            with Process(["bash", "-ec", commands], **options) as terminal:
                assert terminal.popen.wait(PATIENCE) == 0
                assert_shows(terminal.output, shown)
                last = terminal.output
    assert "attempts: 2; verified: yes" in last
