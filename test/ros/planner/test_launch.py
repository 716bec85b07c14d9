"""planner.launch.py and sim_franka.launch.py, and requests through TF."""

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import TransformStamped
from nav_msgs.srv import GetPlan
from support.gazebo import PATIENCE
from support.planner import BASE, TOOL, Planner
from support.ros import Probe, Process, unique_namespace
from support.skills import example_skill

from riem_lfd_ros import Skill
from riem_lfd_ros.errors import SettingsError
from riem_lfd_ros.files import example_skill_directory, share_directory
from riem_lfd_ros.geometry.poses import pose_distance
from riem_lfd_ros.ros import messages
from riem_lfd_ros.ros.planner.launch import ARGUMENTS, launched_nodes

START, END = example_skill().demonstrations[0][[0, -1]]


def test_by_default_only_the_planner_starts_and_nothing_overrides_a_file():
    (planner,) = launched_nodes({})
    assert (planner.executable, planner.values) == ("planner_node", {})


def test_the_manual_lists_each_argument():
    page = (Path(__file__).parents[3] / "docs" / "ros-interface.md").read_text()
    table = page.partition("## Starting the planner")[2].partition("\n## ")[0]
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", table, re.MULTILINE))
    assert set(re.findall(r"\w+", first_cells)) == ARGUMENTS.keys()


def test_a_follower_is_a_preset_or_a_file_and_the_users_config_comes_last(tmp_path):
    own = tmp_path / "own.yaml"
    own.touch()
    planner, follower = launched_nodes({"follower": "fr3", "config": str(own), "skill": "2024"})
    assert [path.name for path in follower.files] == ["fr3.yaml", "own.yaml"]
    assert (planner.files[-1], planner.values) == (own, {"skill": "2024"})
    assert launched_nodes({"follower": str(own)})[1].files == [own]


def test_rviz_is_fixed_to_the_skills_base_frame(tmp_path, monkeypatch):
    monkeypatch.setattr("riem_lfd_ros.ros.planner.launch.find_ros_executable", lambda *_: tmp_path)
    Skill(replace(example_skill().model, base_frame="fr3_link0")).save(tmp_path / "first")
    *_, rviz = launched_nodes({"skill": str(tmp_path / "first"), "follower": "fr3", "rviz": "true"})
    assert rviz.arguments[-2:] == ("-f", "fr3_link0")
    *_, rviz = launched_nodes({"skill": str(tmp_path / "missing"), "rviz": "true"})
    assert "-f" not in rviz.arguments


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"follower": "true"}, "one of crisp, fr3, fzi, sim_panda"),
        ({"config": "typo.yaml"}, "not a file"),
        ({"use_sim_time": "maybe"}, "true or false"),
        ({"rviz": "True"}, "apt install ros-jazzy-rviz2"),
    ],
)
def test_a_bad_argument_is_explained(arguments, reason, monkeypatch):
    monkeypatch.delenv("AMENT_PREFIX_PATH", raising=False)
    with pytest.raises(SettingsError, match=reason):
        launched_nodes(arguments)


def test_what_launch_files_import_needs_none_of_a_virtual_environments_packages():
    script = (
        "import sys, riem_lfd_ros.ros.planner.launch, riem_lfd_ros.sim.arguments;"
        "print(sorted(sys.modules.keys() & {'numba', 'scipy', 'torch', 'pinocchio'}))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_the_demo_calls_a_planner_and_saves_a_plot(tmp_path):
    plot = tmp_path / "new" / "plan.png"
    command = [sys.executable, "-m", "riem_lfd_ros.ros.demo", example_skill_directory()]
    done = subprocess.run([*command, "--plot", plot], capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    assert "waypoints" in done.stdout
    assert float(done.stdout.partition("goal error")[2].split()[0]) < 1e-6
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_the_demo_of_a_task_follows_its_objects():
    folder = example_skill_directory("block_on_target")
    command = [sys.executable, "-m", "riem_lfd_ros.ros.demo", folder]
    told = subprocess.check_output(command, text=True, timeout=900).partition("follows:\n")[2]
    at = {name: [float(x), float(y)] for name, x, y, _ in map(str.split, told.splitlines())}
    assert at["grasp"] == pytest.approx(at["block"], abs=0.002)
    assert at["release"] == pytest.approx(at["target"], abs=0.002)


def launch(file, *arguments):
    for module in ("launch_ros", "ros2launch"):
        pytest.importorskip(module, reason=f"{module} comes only with a ROS install")
    return Process(["ros2", "launch", share_directory() / "launch" / file, *arguments])


@pytest.mark.upstream
def test_planner_launch_serves_in_its_namespace():
    namespace = unique_namespace()
    with (
        launch("planner.launch.py", f"namespace:={namespace}") as process,
        Probe(namespace) as probe,
    ):
        request = GetPlan.Request()
        request.start.pose, request.goal.pose = messages.to_pose(START), messages.to_pose(END)
        assert probe.call(GetPlan, "plan_geodesic", request, PATIENCE).plan.poses
        assert "follower_node" not in process.output


def transform(parent, child, pose, stamp=0):
    message = TransformStamped(header=messages.to_header(stamp, parent), child_frame_id=child)
    shift = message.transform.translation
    shift.x, shift.y, shift.z = map(float, pose[:3])
    message.transform.rotation = messages.to_pose(pose).orientation
    return message


@pytest.mark.upstream
def test_tf_gives_the_current_pose_and_a_goal_at_another_frames_origin():
    tf2_ros = pytest.importorskip("tf2_ros", reason="tf2_ros comes only with a ROS install")
    from tf2_msgs.msg import TFMessage

    origin = np.array([0, 0, 0, 0, 0, 0, 1.0])
    with Planner() as planner:
        static = tf2_ros.StaticTransformBroadcaster(planner.probe.node)
        static.sendTransform([transform(BASE, TOOL, START), transform(BASE, "cup", END)])
        planner.keep_publishing("/tf", TFMessage(transforms=[transform(BASE, "lost", END, 10**9)]))
        plan = planner.ask(goal=origin, frame="cup").plan
        assert pose_distance(plan.poses[[0, -1]], np.array([START, END])).max() < 1e-6
        assert "check use_sim_time" in planner.ask(goal=origin, frame="lost").refusal
