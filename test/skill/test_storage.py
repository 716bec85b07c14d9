import json
import os
import resource
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.skills import example_skill

from riem_lfd_ros import Skill, SkillError
from riem_lfd_ros.files import example_skill_directory
from riem_lfd_ros.skill.storage import check_destination, save_model

SKILL = example_skill()
OTHER = Skill(replace(SKILL.model, field={k: v / 2 for k, v in SKILL.model.field.items()}, seed=7))
FILES = ["manifest.json", "node", "recordings", "roadmap", "vae"]


@pytest.fixture
def folder(tmp_path):
    SKILL.save(tmp_path / "skill")
    return tmp_path / "skill"


def test_a_saved_skill_plans_the_same(tmp_path):
    slow = SKILL.with_settings(max_speed=0.05)
    slow.save(tmp_path / "new" / "skill")
    loaded = Skill.load(tmp_path / "new" / "skill")
    np.testing.assert_array_equal(loaded.plan().table(), slow.plan().table())
    assert (loaded.base_frame, loaded.tool_frame) == ("panda_link0", "panda_hand_tcp")
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["skill"]


def test_the_bundled_skill_is_under_a_megabyte():
    assert sum(path.stat().st_size for path in example_skill_directory().iterdir()) < 1e6


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("damage", ["truncated", "altered", "missing"])
def test_a_damaged_file_is_refused_by_name(folder, name, damage):
    name = next(folder.glob(f"{name}*")).name
    content = (folder / name).read_bytes()
    (folder / name).unlink()
    if damage != "missing":
        altered = content[::-1].replace(b"1", b"2", 1)[::-1] if b"1" in content else content + b"1"
        (folder / name).write_bytes(content[:-4] if damage == "truncated" else altered)
    with pytest.raises(SkillError, match=name):
        Skill.load(folder)


def test_a_newer_skill_is_neither_read_nor_replaced(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"format_version": 4}))
    for action in (Skill.load, SKILL.save):
        with pytest.raises(SkillError, match="format version 4"):
            action(folder)


def test_a_manifest_saved_again_by_an_editor_still_opens(folder):
    text = json.dumps(json.loads((folder / "manifest.json").read_text()), indent=4)
    (folder / "manifest.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert Skill.load(folder).seed == SKILL.seed


def test_arrays_that_would_index_out_of_bounds_are_refused(tmp_path):
    roadmap = replace(SKILL.model.roadmap, pairs=SKILL.model.roadmap.pairs + 1)
    save_model(replace(SKILL.model, roadmap=roadmap), tmp_path / "skill")
    with pytest.raises(SkillError, match="does not hold"):
        Skill.load(tmp_path / "skill")


@pytest.mark.parametrize("name", ["demo_00.csv", "manifest.json"])
def test_a_save_never_replaces_what_is_not_a_skill(tmp_path, name):
    (tmp_path / name).write_text("{}")
    for destination in (tmp_path, tmp_path / name):
        with pytest.raises(SkillError, match="will not save over"):
            SKILL.save(destination)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "{}")]


def test_a_place_that_cannot_be_written_is_known_before_there_is_a_skill(tmp_path):
    (tmp_path / "notes").touch()
    with pytest.raises(SkillError, match="notes: Not a directory"):
        check_destination(tmp_path / "notes" / "skill")


def test_a_save_into_the_empty_working_directory_keeps_that_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    OTHER.save(".")
    assert Skill.load(".").seed == 7


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    OTHER.save("~/skill")
    assert Skill.load("~/skill").seed == Skill.load(tmp_path / "home" / "skill").seed == 7


def test_a_path_that_is_no_folder_is_refused_as_such(folder):
    with pytest.raises(SkillError, match="typo does not exist"):
        Skill.load(folder / "typo")
    with pytest.raises(SkillError, match="is a file, and a skill is a folder"):
        Skill.load(folder / "manifest.json")


def test_a_save_replaces_a_skill_and_keeps_the_other_files_in_its_folder(folder):
    (folder / "notes.txt").write_text("mine")
    OTHER.save(folder)
    assert Skill.load(folder).seed == 7
    assert len(list(folder.iterdir())) == len(FILES) + 1
    assert (folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("renames", range(len(FILES)))
@pytest.mark.parametrize("empty", [False, True])
def test_an_interrupted_save_leaves_the_folder_as_it_was(folder, monkeypatch, renames, empty):
    allowed, rename = iter(range(renames)), Path.replace
    if empty:
        for path in folder.iterdir():
            path.unlink()

    def interrupted(source, target):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        OTHER.save(folder)
    if empty:
        assert list(folder.iterdir()) == []
    else:
        np.testing.assert_array_equal(Skill.load(folder).plan().table(), SKILL.plan().table())


def test_saves_and_loads_at_one_time_always_meet_a_whole_skill(tmp_path):
    def save_and_load(skill):
        skill.save(tmp_path / "skill")
        return Skill.load(tmp_path / "skill").seed

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(save_and_load, [SKILL, OTHER] * 10)) <= {SKILL.seed, 7}
    assert len(list((tmp_path / "skill").iterdir())) == len(FILES)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("place", ["skill", "new"])
def test_the_next_save_removes_what_a_killed_one_left(folder, place):
    if (child := os.fork()) == 0:
        Path.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        try:
            OTHER.save(folder.parent / place)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL
    assert list(folder.parent.rglob(".*"))
    assert Skill.load(folder).seed == SKILL.seed
    OTHER.save(folder.parent / place)
    assert list(folder.parent.rglob(".*")) == []
    assert Skill.load(folder.parent / place).seed == 7


def test_a_disk_with_no_room_is_known_before_training_and_loses_nothing(folder):
    before = sorted(folder.parent.rglob("*"))
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, usual[1]))
    try:
        for action in (check_destination, OTHER.save):
            for place in (folder, folder.parent / "new"):
                with pytest.raises(SkillError, match="cannot save"):
                    action(place)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert sorted(folder.parent.rglob("*")) == before
    assert Skill.load(folder).seed == SKILL.seed
