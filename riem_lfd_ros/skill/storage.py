"""Skill folders: `manifest.json`, and three safetensors files that it names by their digests.

A save adds the new files, replaces the manifest in one step and then removes the old files. So the
folder holds one whole skill at every moment, and other files in it are left alone.
"""

import hashlib
import json
import re
import shutil
from collections.abc import Container
from contextlib import suppress
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from riem_lfd_ros.errors import SettingsError, SkillError
from riem_lfd_ros.files import (
    check_writable,
    expand_home,
    flush_to_disk,
    hidden_sibling,
    replacing,
)
from riem_lfd_ros.settings import Settings
from riem_lfd_ros.skill.arrays import HIDDEN_LAYERS, POSE_FEATURES
from riem_lfd_ros.skill.model import KeyPose, Model, Roadmap, Task

FORMAT, FORMAT_VERSION = "riem_lfd_ros skill", 1
MANIFEST = "manifest.json"
PARTS = ("vae", "node", "demonstrations")
PART_FILE = re.compile(rf"({'|'.join(PARTS)})-[0-9a-f]{{8}}\.safetensors")
MAX_FILE_BYTES = 64_000_000


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _checksum(manifest: dict[str, Any]) -> str:
    body = {key: value for key, value in manifest.items() if key != "checksum"}
    return _digest(json.dumps(body, sort_keys=True).encode())


def _part_name(part: str, digest: str) -> str:
    return f"{part}-{digest[:8]}.safetensors"


def is_skill_folder(path: Path) -> bool:
    """Return whether a path is meant as a skill, sound or not. Data sets have manifests too."""
    folder = expand_home(path)
    with suppress(SkillError):
        if FORMAT.encode() in _read(folder / MANIFEST):
            return True
    return any(PART_FILE.fullmatch(file.name) for file in folder.glob("*"))


def check_destination(folder: Path) -> None:
    """Refuse a place that cannot be written, or that holds anything but a skill we can read."""
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            _read_manifest(folder)
        check_writable(folder)
    except SkillError as error:
        raise SkillError(f"will not save over {folder}: {error}") from error
    except OSError as error:
        raise SkillError(f"cannot save {folder}: {error.filename}: {error.strerror}") from error


def save_model(model: Model, folder: Path) -> None:
    """Write a skill folder, or replace the skill in one."""
    folder = expand_home(folder)
    check_destination(folder)
    try:
        if folder.is_dir():
            _write_in_place(model, folder)
        else:
            _write_new(model, folder.resolve())
    except (OSError, ValueError) as error:
        raise SkillError(f"cannot save {folder}: {error}") from error


def _write_new(model: Model, folder: Path) -> None:
    scratch = hidden_sibling(folder)
    try:
        _write(model, scratch)
        scratch.replace(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _write_in_place(model: Model, folder: Path) -> None:
    """Keep even an empty folder: it may be a mount point, or a shell's working directory."""
    try:
        _write(model, folder)
    finally:
        if not (folder / MANIFEST).exists():
            _remove_parts(folder, keep=())


def _remove_parts(folder: Path, keep: Container[str]) -> None:
    for path in folder.iterdir():
        if PART_FILE.fullmatch(path.name) and path.name not in keep:
            path.unlink()


def _write(model: Model, folder: Path) -> None:
    arrays = {entry.name: getattr(model.roadmap, entry.name) for entry in fields(Roadmap)}
    arrays |= {"pairs": model.roadmap.pairs.astype(np.int32), "marks": model.task.marks}
    contents = dict(zip(PARTS, map(save, (model.vae, model.field, arrays)), strict=True))
    manifest: dict[str, Any] = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "base_frame": model.base_frame,
        "tool_frame": model.tool_frame,
        "seed": model.seed,
        "settings": asdict(model.settings),
        "key_poses": [asdict(key) | {"pose": key.pose.tolist()} for key in model.task.key_poses],
        "quality": model.quality,
        "sha256": {part: _digest(content) for part, content in contents.items()},
    }
    manifest["checksum"] = _checksum(manifest)
    files = {_part_name(part, manifest["sha256"][part]): contents[part] for part in PARTS}
    files[MANIFEST] = json.dumps(manifest, indent=1).encode() + b"\n"
    for name, content in files.items():
        with replacing(folder / name) as scratch:
            scratch.write_bytes(content)
        flush_to_disk(folder)
    _remove_parts(folder, keep=files)


def _read(path: Path) -> bytes:
    if not path.is_file():
        raise SkillError(f"{path} is missing, so this is not a whole skill folder")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise SkillError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB")
    return path.read_bytes()


def _read_manifest(folder: Path) -> dict[str, Any]:
    if not folder.is_dir():
        reason = "is a file, and a skill is a folder" if folder.exists() else "does not exist"
        raise SkillError(f"{folder} {reason}")
    path = folder / MANIFEST
    try:
        manifest = json.loads(_read(path))
    except (ValueError, RecursionError) as error:
        raise SkillError(f"{path} is truncated or not JSON: {error}") from error
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise SkillError(f"{path} is not a skill's manifest")
    version = manifest.get("format_version")
    if version != FORMAT_VERSION:
        raise SkillError(
            f"{path} has format version {version!r:.20}, and this release reads {FORMAT_VERSION}; "
            "a newer skill needs a newer riem_lfd_ros"
        )
    return manifest


def _read_part(folder: Path, part: str, digest: str) -> dict[str, Any]:
    path = folder / _part_name(part, digest)
    content = _read(path)
    if _digest(content) != digest:
        raise SkillError(f"{path} is truncated or was altered")
    return load(content)


def load_model(folder: Path) -> Model:
    """Read a skill folder, or raise a `SkillError` that names the file at fault."""
    folder = expand_home(folder)
    try:
        manifest = _read_manifest(folder)
        if manifest.get("checksum") != _checksum(manifest):
            raise SkillError(f"{folder / MANIFEST} was altered; change settings when you plan")
        vae, field, arrays = (_read_part(folder, part, manifest["sha256"][part]) for part in PARTS)
        keys = (KeyPose(**key | {"pose": np.array(key["pose"])}) for key in manifest["key_poses"])
        task = Task(tuple(keys), arrays.pop("marks"))
        roadmap = Roadmap(**arrays | {"pairs": arrays["pairs"].astype(np.int64)})
        settings = Settings.from_mapping(manifest["settings"])
        frames = manifest["base_frame"], manifest["tool_frame"]
        model = Model(
            vae, field, roadmap, task, settings, *frames, manifest["seed"], manifest["quality"]
        )
        _check_shapes(model)
    except (OSError, LookupError, TypeError, ValueError, SafetensorError, SettingsError) as error:
        raise SkillError(f"{folder} is not a sound skill: {error!r}") from error
    return model


def _check_shapes(model: Model) -> None:
    """The kernels index without bounds checks, so every size must be right."""
    nets, roadmap = model.networks, model.roadmap
    count, width, latent = len(roadmap.poses), nets.width, nets.latent

    def size(inputs: int, outputs: int) -> tuple[int]:
        return ((inputs + 1) * width + (width + 1) * ((HIDDEN_LAYERS - 1) * width + outputs),)

    expected: list[tuple[np.ndarray, tuple[int, ...], type]] = [
        (nets.encoder, size(POSE_FEATURES, latent), np.float32),
        (nets.decoder, size(latent, 7), np.float32),
        (nets.field, size(2 * latent, latent), np.float32),
        (roadmap.poses, (max(count, 2), 7), np.float64),
        (roadmap.consensus, (count, 7), np.float64),
        (roadmap.slowness, (count,), np.float64),
        (roadmap.pairs, (len(roadmap.costs), 2), np.int64),
        (np.sqrt(roadmap.costs), (len(roadmap.pairs),), np.float64),
        (model.task.marks, (len(model.task.marks), len(model.task.key_poses)), np.int64),
    ]
    if not all(
        a.shape == shape and a.dtype == kind and np.isfinite(a).all() for a, shape, kind in expected
    ):
        raise ValueError("its arrays do not fit its settings")
    if not all(
        ((nodes >= 0) & (nodes < count)).all() for nodes in (roadmap.pairs, model.task.marks)
    ):
        raise ValueError("it refers to poses that it does not hold")
