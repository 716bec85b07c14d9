"""Skill folders: `manifest.json`, and safetensors files that it names by their digests.

A save locks the folder, adds the new files, replaces the manifest in one step and then removes the
old files. So the folder holds one whole skill at every moment. Other files in it are left alone.
"""

import hashlib
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.errors import DemonstrationError, SettingsError, SkillError
from riem_lfd_ros.files import (
    check_writable,
    expand_home,
    flush_to_disk,
    locked,
    replacing,
    scratch_target,
)
from riem_lfd_ros.skill import format as skill_format
from riem_lfd_ros.skill.contents import Arrays, Contents
from riem_lfd_ros.skill.migrations import READABLE_VERSIONS, migrate
from riem_lfd_ros.skill.model import Model
from riem_lfd_ros.skill.move_checks import with_moves_checked

FORMAT = "riem_lfd_ros skill"
MANIFEST = "manifest.json"
# The parts of every format version. Files with other names belong to the user.
PARTS = ("vae", "node", "demonstrations", "roadmap", "recordings", "unedited", "forces")
PART_FILE = re.compile(rf"({'|'.join(PARTS)})-[0-9a-f]{{8}}\.safetensors")
MAX_FILE_BYTES = 64_000_000
MAX_RECORDINGS_BYTES = 1_000_000_000
ROOM_BYTES = 16_000_000  # for a usual skill without its recordings, and its report


def is_skill_folder(path: Path) -> bool:
    """Return whether a path is meant as a skill, sound or not. Data sets have manifests too."""
    folder = expand_home(path)
    with suppress(SkillError):
        if FORMAT.encode() in _read(folder / MANIFEST):
            return True
    return any(PART_FILE.fullmatch(file.name) for file in folder.glob("*"))


def check_destination(folder: Path, recordings: Sequence[Demonstration] = ()) -> None:
    """Raise `SkillError` now if a skill trained on these recordings could not be saved there."""
    size = sum(values.nbytes for values in skill_format.recording_arrays(recordings).values())
    _check_size(folder / "recordings", size)
    try:
        _check_replaceable(folder)
        check_writable(folder, ROOM_BYTES + size)
    except OSError as error:
        raise SkillError(f"cannot save {folder}: {error.filename}: {error.strerror}") from error


def revision(folder: Path) -> str:
    """Return a text that changes whenever a save changes the skill in a folder."""
    return _digest(_read(folder / MANIFEST)) if (folder / MANIFEST).is_file() else ""


def save_model(model: Model, folder: Path, replaces: str | None = None) -> None:
    """Write a skill folder, or replace the skill in one. Saves to one folder take turns.

    Raises:
        SkillError: The folder holds anything but a readable skill, or cannot be written, or no
            longer has the `revision` that `replaces` states.
    """
    folder = expand_home(folder)
    is_new = not folder.exists()
    try:
        files = _files(model, folder)
        _check_replaceable(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            if replaces not in (None, revision(folder)):
                raise SkillError(f"something else changed {folder} meanwhile; try again")
            try:
                for name, content in files.items():
                    with replacing(folder / name) as scratch:
                        scratch.write_bytes(content)
                    flush_to_disk(folder)
            finally:
                _remove_leftovers(folder)
    except (OSError, ValueError) as error:
        raise SkillError(f"cannot save {folder}: {error}") from error
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()  # which succeeds only if the save left it empty


def load_model(folder: Path) -> Model:
    """Read a skill folder of any released format, or raise a `SkillError` that names the fault."""
    folder = expand_home(folder)
    try:
        _check_is_folder(folder)
        with locked(folder, shared=True):
            manifest = _read_manifest(folder)
            if manifest.get("checksum") != _checksum(manifest):
                raise SkillError(f"{folder / MANIFEST} was altered; use `riem-lfd edit` instead")
            digests = dict(manifest["sha256"])
            parts = {part: _read_part(folder, part, digest) for part, digest in digests.items()}
        contents = Contents(manifest, parts)
        migrate(contents, manifest["format_version"])
        model = skill_format.read(contents)
        # Format 2 did not check a skill again after an edit.
        return with_moves_checked(model) if manifest["format_version"] == 2 else model
    except (
        OSError,
        LookupError,
        TypeError,
        ValueError,
        SafetensorError,
        SettingsError,
        DemonstrationError,
    ) as error:
        raise SkillError(f"{folder} is not a sound skill: {error!r}") from error


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _checksum(manifest: dict[str, Any]) -> str:
    body = {key: value for key, value in manifest.items() if key != "checksum"}
    return _digest(json.dumps(body, sort_keys=True).encode())


def _part_name(part: str, digest: str) -> str:
    name = f"{part}-{digest[:8]}.safetensors"
    if not PART_FILE.fullmatch(name):
        raise ValueError(f"{name!r:.60} is no part of a skill")
    return name


def _files(model: Model, folder: Path) -> dict[str, bytes]:
    """Return each file's content by name, the manifest last."""
    contents = skill_format.write(model)
    files, digests = {}, {}
    for part, arrays in contents.parts.items():
        # safetensors would write a strided view's memory as if it were in order.
        content = save({name: np.asarray(values, order="C") for name, values in arrays.items()})
        digests[part] = _digest(content)
        files[_part_name(part, digests[part])] = content
    manifest = {
        "format": FORMAT,
        "format_version": skill_format.FORMAT_VERSION,
        **json.loads(json.dumps(contents.sections)),  # as the reader will see them
        "sha256": digests,
    }
    manifest["checksum"] = _checksum(manifest)
    files[MANIFEST] = json.dumps(manifest, indent=1).encode() + b"\n"
    for name, content in files.items():
        _check_size(folder / name, len(content))
    return files


def _is_own(name: str) -> bool:
    """Return whether a file is a part, or the scratch file of a part or of the manifest."""
    target = scratch_target(name)
    return target == MANIFEST or bool(PART_FILE.fullmatch(target or name))


def _check_replaceable(folder: Path) -> None:
    """Accept nothing, a skill that we can read, or what a killed first save left."""
    try:
        if folder.exists():
            _check_is_folder(folder)
            if not all(_is_own(path.name) for path in folder.iterdir()):
                _read_manifest(folder)
    except SkillError as error:
        raise SkillError(f"will not save over {folder}: {error}") from error


def _remove_leftovers(folder: Path) -> None:
    """Remove the parts that the manifest does not name, and the scratch files of killed saves."""
    digests = _read_manifest(folder).get("sha256", {}) if (folder / MANIFEST).exists() else {}
    named = {_part_name(part, digest) for part, digest in digests.items()}
    for path in folder.iterdir():
        if _is_own(path.name) and path.name not in named:
            path.unlink()


def _check_is_folder(folder: Path) -> None:
    if not folder.is_dir():
        reason = "is a file, and a skill is a folder" if folder.exists() else "does not exist"
        raise SkillError(f"{folder} {reason}")


def _check_size(path: Path, size: int) -> None:
    limit = MAX_RECORDINGS_BYTES if path.name.startswith("recordings") else MAX_FILE_BYTES
    if size > limit:
        raise SkillError(f"{path} is larger than the limit of {limit // 10**6} MB")


def _read(path: Path) -> bytes:
    if not path.is_file():
        raise SkillError(f"{path} is missing, so this is not a whole skill folder")
    _check_size(path, path.stat().st_size)
    return path.read_bytes()


def _read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    try:
        manifest = json.loads(_read(path))
    except (ValueError, RecursionError) as error:
        raise SkillError(f"{path} is truncated or not JSON: {error}") from error
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise SkillError(f"{path} is not a skill's manifest")
    version = manifest.get("format_version")
    if version not in READABLE_VERSIONS:
        raise SkillError(
            f"{path} has format version {version!r:.20}, and this release reads 1 to "
            f"{skill_format.FORMAT_VERSION}; a newer skill needs a newer riem_lfd_ros"
        )
    return manifest


def _read_part(folder: Path, part: str, digest: str) -> Arrays:
    path = folder / _part_name(part, digest)
    content = _read(path)
    if _digest(content) != digest:
        raise SkillError(f"{path} is truncated or was altered")
    return load(content)
