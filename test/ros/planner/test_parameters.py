"""The planner's parameters, at its start and while it runs."""

import re
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import yaml
from rcl_interfaces.srv import DescribeParameters, ListParameters
from support.planner import BASE, Planner, ball
from support.pouring import on_the_way, out_and_back
from support.ros import start_node, wait_until
from support.skills import example_skill

from riem_lfd_ros.errors import Code
from riem_lfd_ros.files import example_skill_directory, share_directory
from riem_lfd_ros.settings import PlanningSettings

START, END = example_skill().demonstrations[0][[0, -1]]


@pytest.fixture
def other(tmp_path):
    out_and_back().save(tmp_path / "other: 'skill'")
    return str(tmp_path / "other: 'skill'")


@pytest.fixture
def planner():
    with Planner() as running:
        yield running


def top_speed(answer):
    return np.linalg.norm(answer.plan.velocities[:, :3], axis=1).max()


def test_each_parameter_is_described_and_the_config_file_and_the_manual_hold_the_defaults(planner):
    listed = planner.probe.call(ListParameters, "planner/list_parameters").result.names
    names = sorted(set(listed) - {"use_sim_time", "start_type_description_service"})
    request = DescribeParameters.Request(names=names)
    described = planner.probe.call(DescribeParameters, "planner/describe_parameters", request)
    values = {name: planner.get(name) for name in names}
    for entry in described.descriptors:
        assert entry.description
        has_range = entry.floating_point_range or entry.integer_range
        assert isinstance(values[entry.name], str) or has_range
    config = yaml.safe_load((share_directory() / "config" / "planner.yaml").read_bytes())
    numeric = {name: x for name, x in asdict(PlanningSettings()).items() if isinstance(x, float)}
    assert values == {**config["/**"]["ros__parameters"], **numeric}

    manual = (Path(__file__).parents[3] / "docs" / "ros-interface.md").read_text()
    table = manual.partition("## Planner parameters")[2].partition("\n## ")[0]
    rows = [
        [cell.strip(" `") for cell in row.split("|")[1:4]]
        for row in re.findall(r"^\| `.*", table, re.M)
    ]
    changeable = {entry.name: "no" if entry.read_only else "yes" for entry in described.descriptors}
    assert {name: (yaml.safe_load(default) or "", when) for name, default, when in rows} == {
        name: (values[name], changeable[name]) for name in config["/**"]["ros__parameters"]
    }


def test_the_tools_shape_is_a_name_or_spheres_as_text(planner):
    planner.set_obstacles(ball(END[:3] + np.array([0.3, 0, 0]), 0.02))
    assert planner.set("tool_shape", "[[0, 0, 0, 0.4]]").successful
    assert planner.ask(START, END).status.code is Code.BLOCKED
    assert "tool_shape must be" in planner.set("tool_shape", "[[0, 0").reason
    for name in ("ball", ""):
        assert planner.set("tool_shape", name).successful and planner.ask(START, END).order
    planner.set_obstacles()


def test_a_limit_changes_at_run_time_and_a_bad_one_is_rejected(planner):
    assert top_speed(planner.ask(START, END)) > 0.06
    assert planner.set("max_speed", 0.05).successful
    assert planner.set("max_acceleration", 1).successful
    for bad in (-1.0, float("nan"), "fast"):
        assert not planner.set("max_speed", bad).successful
    assert top_speed(planner.ask(START, END)) <= 0.05 + 1e-6


def test_a_bad_skill_is_rejected_and_the_old_one_stays(planner, tmp_path):
    broken = shutil.copytree(example_skill_directory(), tmp_path / "broken")
    weights = next(broken.glob("*.safetensors"))
    weights.write_bytes(weights.read_bytes()[:-10])
    for folder in (broken, tmp_path / "absent"):
        result = planner.set("skill", str(folder))
        assert not result.successful
        assert folder.name in result.reason
    assert not planner.set("skill", 3).successful
    assert "recorded with 'panda_link0'" in planner.set("base_frame", "world").reason
    assert planner.get("skill") == ""
    assert planner.ask(START, END).order.base_frame == BASE


def test_a_new_skill_brings_its_own_limits_but_keeps_those_that_the_user_set(other):
    with Planner({"max_acceleration": 1, "pace": 0.5}) as planner:
        assert planner.set("skill", other).successful
        assert planner.ask(START, END).refusal
        assert planner.ask(on_the_way(0.0), on_the_way(0.9)).order is not None
        assert (planner.get("max_speed"), planner.get("pace")) == (0.2, 0.5)
        assert planner.set("skill", "").successful
        assert planner.get("max_speed") == 0.25
        assert planner.set("max_speed", 0.25).successful
        assert planner.set("skill", other).successful
        assert planner.get("max_speed") == 0.25


def test_a_skill_with_no_frames_plans_but_names_them_only_once_they_are_stated(other):
    start, goal = on_the_way([0.0, 0.9])
    with Planner(
        {"skill": other}, params_file=share_directory() / "config/planner.yaml"
    ) as planner:
        assert planner.get("max_speed") == 0.2
        assert "set base_frame and tool_frame" in planner.statuses()[0].reason
        order = planner.ask(start, goal, "base").order
        assert (order.base_frame, order.tool_frame) == ("", "")
        planner.place_arm(start, "base")
        assert "'base' and 'camera'" in planner.ask(goal=goal, frame="camera").refusal
        assert planner.set("base_frame", "base").successful
        assert planner.set("tool_frame", "tcp").successful
        order = planner.ask(goal=goal).order
        assert (order.base_frame, order.tool_frame) == ("base", "tcp")


@pytest.mark.parametrize(
    ("parameters", "reason"),
    [({"skill": "/no/such/skill"}, "/no/such/skill"), ({"max_speed": 30}, "max_speed must be")],
)
def test_a_bad_parameter_at_the_start_ends_the_node_with_the_reason(parameters, reason):
    with start_node("riem_lfd_ros.ros.planner.node", parameters) as process:
        wait_until(lambda: not process.alive, 600)
        assert process.popen.returncode == 1
        assert reason in process.output.splitlines()[-1]
        assert "Traceback" not in process.output
