from dataclasses import fields
from pathlib import Path

import pytest
import yaml

from riem_lfd_ros import Settings, SettingsError
from riem_lfd_ros.files import share_directory


def test_the_config_file_lists_every_default():
    listed = yaml.safe_load((share_directory() / "config" / "skill.yaml").read_bytes())
    assert listed == Settings().to_mapping()


@pytest.mark.parametrize(
    "content",
    [
        b"planning:\n  pace: 2\n  reach: 0.05\n",
        b"\xef\xbb\xbfplanning:\r\n  pace: 2.0\r\n  reach: 5e-2\r\ntraining:\r\n",
    ],
)
def test_a_file_changes_only_what_it_names(tmp_path, content):
    (tmp_path / "s.yaml").write_bytes(content)
    changed = Settings.from_mapping({"planning": {"pace": 2.0, "reach": 0.05}})
    assert Settings.load(tmp_path / "s.yaml") == changed != Settings()


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("pace: 2", "headings"),
        ("planning: 2", "name: value"),
        ("planning: {pase: 2}", "unknown setting 'pase'; choose from .*pace"),
        ("planning: {max_speed: 250}", "max_speed must be a number from"),
        ("planning:\n  max_speed: 0,2", "got '0,2'"),
        ("planning:\n  pace: 1\n  pace: 2", "'pace' is set twice"),
        ("training: {width: 64.5}", "whole number"),
        ("planning: {pace: .nan}", "pace must be"),
        ("planning: [", "s.yaml"),
        ("[" * 5000, "s.yaml"),
        ("#" * 20_000, "limit"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, text, reason):
    (tmp_path / "s.yaml").write_text(text)
    with pytest.raises(SettingsError, match=reason):
        Settings.load(tmp_path / "s.yaml")


def row(entry):
    low, high = entry.metadata.get("range", (None, None))
    default = "`[]`" if entry.default == () else str(entry.default)
    span = "" if low is None else f"{low:g} to {high:g}"
    return f"| `{entry.name}` | {default} | {span} | {entry.metadata['description']} |"


def test_the_manual_lists_every_setting():
    lines = (Path(__file__).parents[1] / "docs" / "skills.md").read_text("utf-8").splitlines()
    for section in (Settings().training, Settings().planning):
        assert [row(entry) for entry in fields(section) if row(entry) not in lines] == []
