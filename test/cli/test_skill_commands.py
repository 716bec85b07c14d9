"""`riem-lfd train`, `plan` and `inspect`, run as a user runs them."""

import subprocess
import sys
from dataclasses import asdict
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from support.arm import panda as panda_arm
from support.recordings import table_text
from support.skills import QUICK, example_skill

from riem_lfd_ros import RiemLfdError, Skill
from riem_lfd_ros.cli.places import join_poses, read_place
from riem_lfd_ros.files import example_skill_directory
from riem_lfd_ros.report.page import save_report
from riem_lfd_ros.report.plan_plot import save_plan_plot
from riem_lfd_ros.report.reach_map import map_reach
from riem_lfd_ros.sim import panda

pytestmark = pytest.mark.slow

EXAMPLE = example_skill_directory()


def run(*arguments, module="riem_lfd_ros"):
    command = [sys.executable, "-m", module, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_from_recordings_to_a_skill_and_its_report(tmp_path):
    demos, skill = tmp_path / "demos", tmp_path / "skill"
    codes = [run(demos, module="riem_lfd_ros.demonstrations.synthetic").returncode for _ in "ab"]
    assert codes == [0, 2]  # the second would replace recordings
    (tmp_path / "quick.yaml").write_text(yaml.safe_dump(asdict(QUICK)))
    trained = run("train", demos, "--out", skill, "--seed", 5, "--config", tmp_path / "quick.yaml")
    assert trained.returncode == 0, trained.stderr
    assert Skill.load(skill).seed == 5
    page = (tmp_path / "skill.report.html").read_text()
    markup = page[: page.index("<script")]
    assert "src=" not in markup
    assert "ready to use" in markup
    assert "href=" not in markup

    inspected = run("inspect", skill, "--report", tmp_path / "again.html")
    assert "panda_hand_tcp in panda_link0" in inspected.stdout
    assert (tmp_path / "again.html").read_text() == page

    refused = run("train", demos, "--out", demos)
    assert (refused.returncode, len(list(demos.iterdir()))) == (1, 8)


def test_plan_takes_bare_numbers_names_and_obstacles(tmp_path):
    out, plot = tmp_path / "plan.csv", tmp_path / "plan.png"
    done = run(
        *("plan", EXAMPLE, "--start", 0.45, -0.25, 0.15, 1, 0, 0, 0, "--goal", "end"),
        *("--obstacle", "box:0.6,0,0.2,0.2,0.02,0.4", "--set", "max_speed=0.1"),
        *("--out", out, "--rate", 50, "--plot", plot),
    )
    assert done.returncode == 0, done.stderr
    table = np.loadtxt(out, delimiter=",", skiprows=1)
    np.testing.assert_allclose(table[0, 1:8], [0.45, -0.25, 0.15, 1, 0, 0, 0])
    np.testing.assert_allclose(table[-1, 1:8], example_skill().key_poses[-1].pose)
    assert table[1, 0] == 0.02
    assert table[:, 1].max() < 0.48
    assert np.linalg.norm(table[:, 8:11], axis=1).max() <= 0.1
    assert plot.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["--goal", "5,0,0"], "beyond the reach"),
        (["--goal", "1;2;3"], "is no pose"),
        (["--obstacle", "cone:1,2"], "is no obstacle"),
        (["--set", "speed=1"], "unknown setting"),
        (["--tolerance", "far"], "'--tolerance'"),
        (["--goal", "end", "--after", "start"], "not both"),
        (["--rate", "100"], "goes with --out"),
        (["--out", "same.png", "--plot", "same.png"], "both name"),
    ],
)
def test_a_refusal_is_one_line_and_a_failing_status(arguments, reason):
    done = run("plan", EXAMPLE, *arguments)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert reason in done.stderr


def test_a_plan_never_replaces_a_recording(tmp_path):
    (tmp_path / "demo.csv").write_text("t,x,y,z,qx,qy,qz,qw\n")
    assert "is not a plan" in run("plan", EXAMPLE, "--out", tmp_path / "demo.csv").stderr
    assert (tmp_path / "demo.csv").read_text() == "t,x,y,z,qx,qy,qz,qw\n"


def test_a_report_or_a_plot_never_replaces_another_kind_of_file(tmp_path):
    skill = example_skill()
    for name in ("demo.csv", "manifest.json", "figure.pgf"):
        (tmp_path / name).write_text("mine")
        with pytest.raises(RiemLfdError, match=r"must end in \.html"):
            save_report(skill, tmp_path / name)
        with pytest.raises(RiemLfdError, match=r"must end in \.png"):
            save_plan_plot(skill, skill.plan(), tmp_path / name)
        assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize("typed", ["--goal=0.4 -0.2 0.1", "--goal [0.4, -0.2, 0.1]"])
def test_a_position_needs_no_quotes_however_it_is_pasted(typed):
    option, text, skill = join_poses([*typed.split(), "skill"])
    assert (option, read_place(text), skill) == ("--goal", [0.4, -0.2, 0.1], "skill")


def test_training_without_torch_names_the_package(tmp_path):
    (tmp_path / "demo.csv").write_text(table_text())
    script = "import sys; sys.modules['torch'] = None; from riem_lfd_ros.cli import main; main()"
    command = [sys.executable, "-c", script, "train", tmp_path, "--out", tmp_path / "skill"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stderr == "error: this needs the Python package torch, which is not installed\n"


def test_plan_and_reach_say_what_an_arm_cannot_get_to(tmp_path):
    skill, urdf = example_skill_directory("block_on_target"), tmp_path / "panda.urdf"
    urdf.write_bytes(ElementTree.tostring(panda.robot_description()))
    scene = ["--object", "block 0.92 0 0.02 0 0 0 1", "--object", "target 0.5 0.1 0 0 0 0 1"]
    assert run("plan", skill, *scene).returncode == 0
    assert "'block' is out of the arm's reach" in run("plan", skill, *scene, "--urdf", urdf).stderr

    drawn = run("reach", skill, "--urdf", urdf, "--out", tmp_path / "reach.png")
    assert "block: " in drawn.stdout and "target: " in drawn.stdout, drawn.stderr
    assert (tmp_path / "reach.png").read_bytes().startswith(b"\x89PNG")
    assert "has no objects" in run("reach", EXAMPLE, "--urdf", urdf).stderr


def test_a_reach_map_is_a_ring_round_the_base(monkeypatch):
    monkeypatch.setattr("riem_lfd_ros.report.reach_map.PLANS", 200)
    for own in map_reach(Skill.load(example_skill_directory("block_on_target")), panda_arm()):
        radii = np.hypot(*np.meshgrid(own.xs, own.ys))[np.isfinite(own.seconds)]
        assert len(radii) > 10 and 0.2 < radii.min() < 0.45 and 0.65 < radii.max() < 0.86
