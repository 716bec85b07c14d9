"""The kernel cache, tried on two small kernels in a process of their own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import riem_lfd_ros
from riem_lfd_ros import Skill
from riem_lfd_ros.files import example_skill_directory
from riem_lfd_ros.planning.precompile import signatures

pytestmark = pytest.mark.slow

INNER = """
from riem_lfd_ros.compiled import kernel
STEP = {step}
@kernel
def scaled(x):
    return {factor} * x
"""
OUTER = """
from inner import STEP, scaled
from riem_lfd_ros.compiled import kernel
@kernel
def total(x):
    return scaled(x) + scaled(1) + STEP
"""
PROGRAM = """
import outer
from riem_lfd_ros.compiled import showing_progress
with showing_progress():
    print(outer.total(10), len(outer.scaled.overloads))
"""


HELPED = """
import os, pathlib, time
from riem_lfd_ros.compiled import CACHE_ROOT
from riem_lfd_ros.planning.kernels.geometry import unit
unit((0.0,) * 6 + (2.0,))
while not any(CACHE_ROOT.rglob("timing.*.nbc")):
    time.sleep(0.1)
print(pathlib.Path(f"/proc/self/task/{os.getpid()}/children").read_text())
"""

STARTED = """
from numba.core import event
from riem_lfd_ros import Skill
from riem_lfd_ros.files import example_skill_directory
from riem_lfd_ros.robot import inverse_kinematics, kernels
from support.arm import HOME, panda
with event.install_recorder("numba:compile") as compiled:
    Skill.load(example_skill_directory()).warm_up()
    inverse_kinematics.warm_up()
    inverse_kinematics.joint_velocity(panda(), HOME, HOME[:6])
print(len(compiled.buffer), len(kernels.joint_velocity.signatures))
"""


def run(folder, before="", factor=2, step=0):
    """Return the result, how often the inner kernel was specialised, and whether any compiled."""
    (folder / "inner.py").write_text(INNER.format(factor=factor, step=step))
    (folder / "outer.py").write_text(OUTER)
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA_", "XDG_"))}
    environment["HOME"] = str(folder / "home")
    environment["PYTHONPATH"] = str(Path(riem_lfd_ros.__file__).parent.parent)
    command = [sys.executable, "-B", "-c", before + PROGRAM]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return *map(int, done.stdout.split()), "Compiling" in done.stderr


def test_code_is_reused_until_anything_that_it_uses_changes_or_its_file_is_damaged(tmp_path):
    assert run(tmp_path) == (22, 1, True)
    assert run(tmp_path) == (22, 0, False)
    assert run(tmp_path, factor=3, step=100) == (133, 1, True)
    for path in (tmp_path / "home").rglob("*.nbi"):
        path.write_bytes(b"")
    assert run(tmp_path) == (22, 1, True)


def test_a_module_that_an_upgrade_has_moved_is_compiled_again(tmp_path):
    run(tmp_path)
    (tmp_path / "moved").mkdir()
    move = "import os; os.rename('outer.py', 'moved/outer.py'); from moved import outer as moved;"
    assert run(tmp_path, move + "print(moved.total(10), 0); raise SystemExit")[0] == 22
    assert len(list((tmp_path / "home").rglob("outer.*.nbi"))) == 2


def test_a_home_that_cannot_be_written_runs_uncached(tmp_path):
    for name in ("home", "__pycache__"):  # files, since permissions do not stop root
        (tmp_path / name).touch()
    assert run(tmp_path) == (22, 1, True)


def test_a_full_cache_disk_runs_uncached(tmp_path):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert run(tmp_path, full) == (22, 1, True)


def test_a_second_process_fills_the_cache_and_ends_with_the_first(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    program = f"import os; os.cpu_count = lambda: 2{HELPED}"
    child = subprocess.check_output([sys.executable, "-c", program], env=environment, timeout=300)
    assert not Path(f"/proc/{int(child)}").exists()


def test_the_second_process_compiles_the_very_types_that_plans_use():
    Skill.load(example_skill_directory()).warm_up()
    for kernel, types in signatures():
        assert types in kernel.signatures, kernel


def test_after_the_compile_command_neither_planner_nor_follower_compiles():
    command = [sys.executable, "-m", "riem_lfd_ros", "compile"]
    assert "The kernels are in" in subprocess.check_output(command, text=True)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", STARTED], env=environment, capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"0 1\n"), done.stderr
