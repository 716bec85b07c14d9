"""The examples run, and the manual's tables and links are true."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from riem_lfd_ros import Code

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
PRINTS = {
    "control_loop.py": "arrived at 0.55 -0.10 0.02",
    "pick_and_place.py": "release  at 0.40 0.12 0.02",
    "run_policy.py": "the objects are in place",
    "train_from_arrays.py": "ends at 0.50 0.20 0.10",
}


@pytest.mark.slow
@pytest.mark.parametrize("name", PRINTS)
def test_an_example_runs(name, tmp_path):
    command = [sys.executable, ROOT / "examples" / name]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert PRINTS[name] in done.stdout


def test_every_example_is_run():
    # The tests of the action and of the tutorial run these.
    needs_a_robot = {"chain_skills.py", "clear_table.py", "sim_teacher.py"}
    assert {path.name for path in ROOT.glob("examples/*.py")} == {*PRINTS, *needs_a_robot}


def test_every_code_has_its_cure():
    listed = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/refusals.md").read_text(), re.MULTILINE)
    assert listed == list(Code)


def headings(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    dead = []
    for link in re.findall(r"\]\((?!http)([^)\s]+)\)", page.read_text()):
        name, _, heading = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (heading and heading not in headings(target)):
            dead.append(link)
    assert dead == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []
