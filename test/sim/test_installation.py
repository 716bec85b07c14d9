"""Finding Gazebo and the other parts, and what is said when one is missing."""

import sys

import pytest
from support.ros import Probe

from riem_lfd_ros.sim import franka, panda
from riem_lfd_ros.sim.arguments import Arguments
from riem_lfd_ros.sim.gazebo import PREFIX_VARIABLE, SimulationError, find_gazebo
from riem_lfd_ros.sim.scene import choose_scene


def program(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o755)
    return path


@pytest.fixture(autouse=True)
def nothing_installed(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path / "usr" / "bin"))
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "ros"))
    monkeypatch.delenv(PREFIX_VARIABLE, raising=False)


@pytest.fixture
def conda(monkeypatch, tmp_path):
    program(tmp_path / "conda" / "bin" / "gz")
    (tmp_path / "conda" / "conda-meta").mkdir()
    monkeypatch.setenv(PREFIX_VARIABLE, str(tmp_path / "conda"))
    return tmp_path / "conda"


def test_without_gazebo_the_message_gives_both_ways_to_install_it():
    with pytest.raises(SimulationError, match=r"apt install ros-jazzy-ros-gz.*micromamba create"):
        find_gazebo()


def test_a_named_prefix_without_gazebo_is_an_error_even_with_one_on_path(monkeypatch, tmp_path):
    on_path = program(tmp_path / "usr" / "bin" / "gz")
    assert find_gazebo().executable == on_path
    assert find_gazebo().environment({"LD_LIBRARY_PATH": "ros"}) == {"LD_LIBRARY_PATH": "ros"}
    monkeypatch.setenv(PREFIX_VARIABLE, str(tmp_path / "typo"))
    with pytest.raises(SimulationError, match="typo, which has no bin/gz"):
        find_gazebo()


def test_a_conda_gazebo_runs_on_its_own_libraries(conda):
    environment = find_gazebo().environment({"PATH": "/bin", "GZ_CONFIG_PATH": "ros"})
    assert environment["PATH"] == f"{conda}/bin:/bin"
    assert "GZ_CONFIG_PATH" not in environment


def test_a_gazebo_needs_either_the_bridge_or_its_bindings(conda, tmp_path):
    with pytest.raises(SimulationError, match="neither ros_gz_bridge nor Gazebo's bindings"):
        franka.find_parts()
    program(tmp_path / "ros" / "lib" / "ros_gz_bridge" / "parameter_bridge")
    assert franka.find_parts().conda_prefix == conda


def test_a_missing_panda_names_its_package(monkeypatch):
    monkeypatch.setattr(sys, "path", [])
    with pytest.raises(SimulationError, match="pip install example-robot-data"):
        panda.description_folder()


def chosen(folder, **arguments):
    urdf, arguments = franka.write_description(folder), Arguments(**arguments)
    programs = franka.programs(arguments, choose_scene(arguments), folder / "w.sdf", urdf)
    return {entry.name: entry for entry in programs}


def test_the_arguments_choose_the_programs(conda, tmp_path):
    always = {franka.GAZEBO, franka.FOLLOWER, "the planner", "the relay"}
    assert set(chosen(tmp_path, headless=True)) == always
    assert set(chosen(tmp_path, record=True)) == {*always, franka.WINDOW, "the recorder"}
    with pytest.raises(SimulationError, match="apt install ros-jazzy-rviz2"):
        chosen(tmp_path, rviz=True)
    with pytest.raises(SimulationError, match=r"typo\.yaml, which is not a file"):
        chosen(tmp_path, config="typo.yaml")


def value(program, name):
    """Return a parameter as ROS reads it from a program's arguments."""
    arguments = [str(part) for part in program.command[3:]]
    with Probe(cli_args=arguments, automatically_declare_parameters_from_overrides=True) as probe:
        return probe.node.get_parameter(name).value


def test_the_users_config_overrides_the_preset_and_the_arguments_left_out(conda, tmp_path):
    mine = tmp_path / "mine.yaml"
    mine.write_text("/**: {ros__parameters: {auto_execute: false, folder: mine}}")
    programs = chosen(tmp_path, config=str(mine), record=True)
    assert value(programs[franka.FOLLOWER], "auto_execute") is False
    assert value(programs["the recorder"], "folder") == "mine"
    programs = chosen(tmp_path, config=str(mine), record=True, record_folder="given")
    assert value(programs["the recorder"], "folder") == "given"
    for given in (True, False):
        assert value(chosen(tmp_path, auto_execute=given)[franka.FOLLOWER], "auto_execute") is given


def test_the_recorder_keeps_the_objects_of_a_layout(conda, tmp_path):
    recorder = chosen(tmp_path, record=True, layout="random")["the recorder"]
    assert value(recorder, "objects") == ["block", "target"]


def test_the_programs_of_a_ros_install_replace_the_relay(conda, tmp_path):
    installed = {
        "ros_gz_bridge": "ros_gz_bridge/parameter_bridge",
        "robot_state_publisher": "robot_state_publisher/robot_state_publisher",
        franka.RVIZ: "rviz2/rviz2",
    }
    paths = {name: program(tmp_path / "ros" / "lib" / path) for name, path in installed.items()}
    programs = chosen(tmp_path, rviz=True)
    assert {name: programs[name].command[0] for name in installed} == paths
    assert "the relay" not in programs
    assert "gazebo_bridge.yaml" in programs["ros_gz_bridge"].command[-1].read_text()
