"""Install the package as users do, outside the checkout, and use it.

The dependencies are those already installed, so nothing is downloaded.
"""

import ast
import json
import os
import re
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from nav_msgs.srv import GetPlan
from support.ros import Probe, Process, ros_arguments, unique_namespace
from support.skills import QUICK

from riem_lfd_ros import load_demonstrations
from riem_lfd_ros.demonstrations.synthetic import BLOCK_SIZE, block_on_target, cup_around_post
from riem_lfd_ros.demonstrations.writing import write_csv
from riem_lfd_ros.geometry.poses import format_pose
from riem_lfd_ros.ros.messages import to_pose_stamped

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).resolve().parents[1]
FOLDERS = ["riem_lfd_ros", "config", "launch", "models", "resource"]
FILES = ["setup.py", "setup.cfg", "pyproject.toml", "package.xml", ".gitignore"]
OFFLINE = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir"]
START, GOAL = cup_around_post(1)[0].poses[[0, -1]]
BLOCK, TARGET = "0.41 -0.13 0.02", "0.6 0.12 0"


class Machine:
    """A copy of the source, and an empty prefix to install it in."""

    def __init__(self, home):
        self.home, self.source, self.prefix = home, home / "src" / "riem_lfd_ros", home / "prefix"
        for folder in (self.source, self.prefix):
            shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(home / "snapshot", self.source)
        self.env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        self.command = self.prefix / "bin" / "riem-lfd"
        self.packages = Path(sysconfig.get_path("purelib", "venv", {"base": self.prefix}))

    def run(self, *command, cwd=None):
        result = subprocess.run(
            list(map(str, command)),
            cwd=cwd or self.home,
            env=self.env,
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def pip_install(self, *what):
        venv.create(self.prefix, symlinks=True)
        (self.packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
        python = self.prefix / "bin" / "python"
        self.run(python, "-m", "pip", "install", *OFFLINE, "--ignore-installed", *what)
        script = "from riem_lfd_ros import files; print(files.example_skill_directory())"
        return Path(self.run(python, "-c", script).strip())

    def train_and_plan(self, name, example):
        self.run(self.command, "train", "demos", "--out", name, "--config", "quick.yaml")
        objects = ["--object", f"block {BLOCK} 0 0 0 1", "--object", f"target {TARGET} 0 0 0 1"]
        path = self.plan(name, *objects)
        for place in (BLOCK, TARGET):
            at = [*map(float, place.split()[:2]), BLOCK_SIZE / 2]
            assert np.linalg.norm(path - at, axis=1).min() < 0.003
        path = self.plan(example, "--start", format_pose(START), "--goal", format_pose(GOAL))
        assert path[-1] == pytest.approx(GOAL[:3], abs=1e-4)
        told = self.run(self.prefix / "bin" / "python", "run_policy.py", name)
        assert "the objects are in place" in told

    def plan(self, *arguments):
        """Return the positions of a plan."""
        self.run(self.command, "plan", *arguments, "--out", "plan.csv")
        path = load_demonstrations([self.home / "plan.csv"])[0].poses[:, :3]
        (self.home / "plan.csv").unlink()
        return path


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    for name in FOLDERS:
        skip = shutil.ignore_patterns("__pycache__")
        shutil.copytree(CHECKOUT / name, home / "snapshot" / name, ignore=skip)
    for name in FILES:
        shutil.copy(CHECKOUT / name, home / "snapshot")
    for demo in block_on_target(3):
        write_csv(demo, home / "demos" / demo.name)
    shutil.copy(CHECKOUT / "examples" / "run_policy.py", home)
    (home / "quick.yaml").write_text(json.dumps({"training": asdict(QUICK.training)}))
    return home


@pytest.fixture
def machine(home):
    return Machine(home)


def test_the_jazzy_recipe_installs_every_dependency():
    calls = ast.walk(ast.parse((CHECKOUT / "setup.py").read_text()))
    (needed,) = [n.value for n in calls if getattr(n, "arg", None) == "install_requires"]
    by_pip = (CHECKOUT / "requirements-jazzy.txt").read_text().splitlines()
    by_rosdep = ElementTree.parse(CHECKOUT / "package.xml").findall("exec_depend")
    # Ubuntu 24.04 has these in versions that suit.
    system = {"matplotlib": "matplotlib", "numpy": "numpy", "pyyaml": "yaml", "scipy": "scipy"}
    keys = {key.text for key in by_rosdep if key.text.startswith("python3-")}
    assert keys == {f"python3-{name}" for name in [*system.values(), "venv"]}
    for requirement in ast.literal_eval(needed):
        assert requirement in by_pip or requirement.partition(">")[0] in system


def test_every_file_gives_the_version_of_the_changelog():
    (version, *_) = re.findall(r"^## (.*)", (CHECKOUT / "CHANGELOG.md").read_text(), re.MULTILINE)
    for name in ("setup.py", "package.xml", "interfaces/package.xml", "CITATION.cff"):
        stated = re.search(
            r'(?m)(?:  version="|<version>|^version: )([\d.]+)', (CHECKOUT / name).read_text()
        )
        assert stated[1] == version, name


def test_numba_is_held_to_the_series_that_the_tests_run_on():
    major, minor, _ = map(int, metadata.version("numba").split("."))
    assert f'"numba>={major}.{minor},<{major}.{minor + 1}"' in (CHECKOUT / "setup.py").read_text()


def test_a_wheel_installs_trains_and_plans(machine):
    machine.run(sys.executable, "-m", "pip", "wheel", *OFFLINE, "-w", "dist", machine.source)
    shutil.rmtree(machine.source)
    example = machine.pip_install(*(machine.home / "dist").glob("*.whl"))
    assert example.is_relative_to(machine.prefix) and any(example.iterdir())
    machine.train_and_plan("from_wheel", example)


def test_a_git_url_installs_trains_and_plans(machine):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], [*identity, "commit", "--no-gpg-sign", "-m", "Add all"]):
        machine.run("git", *step, cwd=machine.source)
    example = machine.pip_install(f"git+{machine.source.as_uri()}")
    shutil.rmtree(machine.source)
    assert example.is_relative_to(machine.prefix) and any(example.iterdir())
    machine.train_and_plan("from_git", example)


def test_an_editable_install_puts_the_command_on_the_path(machine):
    assert machine.pip_install("--editable", machine.source).is_relative_to(machine.source)
    assert "convert" in machine.run(machine.command, "--help")


def test_colcon_builds_a_planner_that_answers(machine):
    places = ["--base-paths", "src", "--merge-install", "--install-base", machine.prefix]
    machine.run(sys.executable, "-m", "colcon", "build", *places)
    shutil.rmtree(machine.source)
    share, programs = machine.prefix / "share", machine.prefix / "lib" / "riem_lfd_ros"
    assert (share / "ament_index/resource_index/packages/riem_lfd_ros").is_file()
    assert (share / "riem_lfd_ros/launch/record.launch.py").is_file()
    wanted = {"planner_node", "recorder_node", "follower_node", "riem-lfd"}
    assert wanted <= {path.name for path in programs.iterdir()}

    sourced = ["sh", "-c", '. "$0" && exec "$@"', machine.prefix / "setup.sh"]
    script = "import riem_lfd_ros; print(riem_lfd_ros.__file__)"
    assert machine.run(*sourced, sys.executable, "-c", script).startswith(str(machine.prefix))
    namespace = unique_namespace()
    command = [*sourced, programs / "planner_node", *ros_arguments(namespace=namespace)]
    with Process(command, env=machine.env, cwd=machine.home) as planner, Probe(namespace) as probe:
        planner.wait_for_output("ready", 600)
        request = GetPlan.Request(
            start=to_pose_stamped(START, 0, ""), goal=to_pose_stamped(GOAL, 0, "")
        )
        end = probe.call(GetPlan, "plan_geodesic", request).plan.poses[-1].pose.position
    assert [end.x, end.y, end.z] == pytest.approx(GOAL[:3], abs=1e-6)
