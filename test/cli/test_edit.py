"""`riem-lfd edit`, and the plans and trainings that go with it."""

import shlex
import subprocess
import sys

import numpy as np
import pytest
from support.flaws import dropped_block
from support.motions import learn
from support.picking import picking, reached
from support.scenes import at, layout, slotting

from riem_lfd_ros import Skill, SkillError, load_demonstrations
from riem_lfd_ros.cli import main
from riem_lfd_ros.demonstrations.writing import write_csv
from riem_lfd_ros.skill.storage import revision, save_model

pytestmark = pytest.mark.slow


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds `skill`, and returns its error or else its output."""
    picking().save(tmp_path / "skill")
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["riem-lfd", *shlex.split(line)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or "".join(capsys.readouterr())

    return run


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_edits_are_made_in_order_listed_and_kept_by_training_again(run, tmp_path):
    before, typed = files(tmp_path / "skill"), "--move grasp 0 0 -0.003 --rename grasp pick-up"
    assert "Wrote other.report" in run(f"edit {typed} skill --hold=pick-up 0 --out other").replace(
        f"{tmp_path}/", ""
    )
    assert files(tmp_path / "skill") == before
    assert "-0.2000 0.0970" in run("plan other --goal pick-up")
    assert "ready to use" in run("train other --out other --seed 3")
    assert f"Edits: {typed} --hold pick-up 0" in " ".join(run("inspect other").split())
    assert (Skill.load("other").seed, Skill.load("other").settings) == (3, picking().settings)


def test_the_verdicts_own_command_mends_a_bad_recording(run):
    write_csv(dropped_block("odd one.csv"), "odd one.csv")
    told = run("edit skill --add 'odd one.csv' --unit m")
    assert "not ready" in told
    (command,) = (line for line in told.splitlines() if line.startswith("  riem-lfd "))
    assert "ready to use" in run(command.removeprefix("  riem-lfd "))
    assert Skill.load("skill").recordings == picking().recordings
    assert "ready to use" in run(command.removeprefix("  riem-lfd "))  # a second time does no harm
    assert "Undid --drop 'odd one.csv'" in run("edit skill --undo")
    assert Skill.load("skill").recordings[-1] == "odd one.csv"


def test_undo_takes_back_one_edit_each_time(run):
    run("edit skill --remove release --move grasp 0 0 -0.1")
    assert "not ready" in run("inspect skill")
    assert "Edits: none" in run("edit --undo skill --undo")
    assert Skill.load("skill").verdict == picking().verdict
    np.testing.assert_array_equal(Skill.load("skill").plan().poses, picking().plan().poses)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("", "name an edit"),
        ("--hold grasp 2 --undo --undo", "no edit to undo"),
        ("--hold grasp 2 --move grab 0 0 0", "--move grab 0 0 0: no key pose is named 'grab'"),
        ("--move grasp 0 0 --hold grasp 1", "--move takes KEY DX DY DZ"),
        ("--hold grasp long", "--hold takes KEY SECONDS"),
        ("--hold grasp 2 --add missing.csv", "no such file"),
        ("--trim demo_0.csv 1 9 --trim demo_0.csv 2 8", "twice"),
        ("--hold grasp 2 --unit mm", "--unit goes with --add"),
        ("--hold grasp 2 --out .", "will not save over"),
    ],
)
def test_a_failed_edit_leaves_the_skill_as_it_was(run, tmp_path, options, reason):
    before = files(tmp_path / "skill")
    error = run(f"edit skill {options}")
    assert error.startswith("error: ") and reason in error
    assert files(tmp_path / "skill") == before


def test_an_edit_does_not_undo_one_that_was_saved_meanwhile(tmp_path):
    picking().save(tmp_path)
    loaded = revision(tmp_path)
    picking().with_hold("grasp", 2).save(tmp_path)
    with pytest.raises(SkillError, match="meanwhile"):
        save_model(picking().with_hold("release", 3).model, tmp_path, loaded)
    assert [str(edit) for edit in Skill.load(tmp_path).edits] == ["--hold grasp 2"]


@pytest.mark.parametrize("rate", ["", "--rate 100"])
def test_the_plan_of_a_whole_skill_reads_back_as_a_recording(run, tmp_path, rate):
    assert "Wrote plan.csv" in run(f"plan skill --out plan.csv {rate}")
    table = np.loadtxt("plan.csv", delimiter=",", skiprows=1)
    assert "# key_pose 2: release\n" in (tmp_path / "plan.csv").read_text()
    for k, key in enumerate(picking().key_poses):
        np.testing.assert_allclose(table[table[:, -1] == k][0, 1:8], key.pose, atol=1e-5)
    again = learn(load_demonstrations("plan.csv"))
    for old, new in zip(picking().key_poses, again.key_poses, strict=True):
        assert (new.name, new.gripper) == (old.name, pytest.approx(old.gripper))
        assert new.hold == pytest.approx(old.hold, abs=0.3)  # a stop is slow on both sides
        np.testing.assert_allclose(new.pose, old.pose, atol=0.001)


def test_plan_takes_objects_and_moved_key_poses(run):
    run("plan skill --at grasp 0.55 -0.2 0.1 1 0 0 0 --out plan.csv")
    table = np.loadtxt("plan.csv", delimiter=",", skiprows=1)
    np.testing.assert_allclose(table[table[:, -1] == 1][0, 1:4], [0.55, -0.2, 0.1])
    assert "takes NAME x y z" in run("plan skill --at grasp 0.55 -0.2 0.1")

    slotting().save("slotting")
    part, slot = (at(place) for place in layout(100).values())
    assert "'part' is needed" in run("plan slotting")
    typed = f"--object part {' '.join(map(str, part))} --object=slot={','.join(map(str, slot))}"
    assert "Wrote" in run(f"plan slotting {typed} --out plan.csv")
    (demo,) = load_demonstrations("plan.csv")
    np.testing.assert_allclose(demo.objects["slot"][0], slot)
    grasp = reached(slotting().plan(objects={"part": part, "slot": slot}), "grasp")
    np.testing.assert_allclose(demo.poses[demo.gripper.argmin()], grasp, atol=1e-6)


def test_an_edit_and_its_report_load_none_of_the_slow_libraries(tmp_path):
    picking().save(tmp_path / "skill")
    script = (
        "import atexit, sys; from riem_lfd_ros.cli import main;"
        "slow = {'torch', 'matplotlib', 'scipy.signal'};"
        "atexit.register(lambda: print(slow & set(sys.modules))); main()"
    )
    command = [sys.executable, "-c", script, "edit", tmp_path / "skill", "--hold", "grasp", "1"]
    assert subprocess.check_output(command, text=True).endswith("\nset()\n")
    assert '"geodesics":[[' in (tmp_path / "skill.report.html").read_text()
