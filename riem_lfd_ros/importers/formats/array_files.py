"""Open `.npy`, `.npz`, `.mat` and HDF5 files. Shapes are read first; pickles never."""

import importlib
import itertools
import math
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import numpy as np

from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.importers.formats.arrays import Stored, count_arrays, tables_of
from riem_lfd_ros.importers.formats.table import (
    WIDEST_POSE,
    Table,
    check_size,
    unreadable_as,
)
from riem_lfd_ros.importers.formats.unpacking import MAX_PIECE_BYTES, STEP_BYTES, too_large
from riem_lfd_ros.importers.options import MAX_VALUES, ReadOptions

MAX_UNPACKED_BYTES = 8 * MAX_VALUES  # of a file or of the columns that can only be read whole
MAT_HEADER_BYTES, MAT_COMPRESSED = 128, 15
MAT_STEP_BYTES = 16_000  # packed; it unpacks to at most a thousand times as much
Tree = Iterator[tuple[tuple[str, ...], Stored]]


def read_npy(path: Path, options: ReadOptions) -> Iterator[Table]:
    """Yield the table of a NumPy array."""
    with unreadable_as("array"):
        stored = _stored_npy(lambda: path.open("rb"))
    yield from tables_of({(): stored}, options, bare=True)


def read_npz(path: Path, options: ReadOptions) -> Iterator[Table]:
    """Yield the tables of NumPy's archive of arrays."""
    with ExitStack() as stack:
        with unreadable_as("archive"):
            archive = stack.enter_context(zipfile.ZipFile(path))
            arrays = _gathered(
                (tuple(name[:-4].split("/")), _stored_npy(partial(archive.open, name)))
                for name in archive.namelist()
                if name.endswith(".npy")
            )
        yield from tables_of(arrays, options, bare=True)


def read_mat(path: Path, options: ReadOptions) -> Iterator[Table]:
    """Yield the tables of a MATLAB file. A struct is a group, and each of its cells an episode."""
    from scipy.io import matlab

    with unreadable_as("MATLAB file"), path.open("rb") as file:
        version = matlab.matfile_version(file)[0]
        if version < 2:
            if path.stat().st_size > MAX_UNPACKED_BYTES:
                raise too_large(MAX_UNPACKED_BYTES)
            if version == 1:
                _check_mat_size(file)
            check_size(max((max(shape) for _, shape, _ in matlab.whosmat(file)), default=0))
            variables = matlab.loadmat(file, simplify_cells=True)
            arrays = _gathered(_mat_tree((), variables))
            if not arrays and any(isinstance(v, matlab.MatlabOpaque) for v in variables.values()):
                raise DemonstrationError(
                    "it holds a MATLAB table or object, which only MATLAB reads; "
                    "save it with writetable, or as plain arrays"
                )
    if version < 2:
        yield from tables_of(arrays, options, bare=True, from_matlab=True)
    else:
        yield from read_hdf5(path, options, from_matlab=True)


def read_hdf5(path: Path, options: ReadOptions, from_matlab: bool = False) -> Iterator[Table]:
    """Yield the tables of an HDF5 file. Links to other files are not followed."""
    h5py = import_extra("h5py", "HDF5")
    arrays: dict[tuple[str, ...], Stored] = {}
    visits = itertools.count()

    def load(dataset: Any) -> np.ndarray:
        if math.prod(dataset.chunks or ()) * dataset.dtype.itemsize > MAX_PIECE_BYTES:
            raise too_large(MAX_PIECE_BYTES, "a chunk of it")
        return dataset[()].T if from_matlab else dataset[()]  # MATLAB reverses the axes

    def add(path: tuple[str, ...], node: Any) -> None:
        count_arrays(next(visits))
        if not (isinstance(node, h5py.Dataset) and node.shape) or node.is_virtual or node.external:
            return
        if not node.dtype.hasobject:
            shape = node.shape[::-1] if from_matlab else node.shape
            arrays[path] = Stored(shape, node.dtype, partial(load, node))
        elif from_matlab and h5py.check_ref_dtype(node.dtype):  # cells, which lie under #refs#
            count_arrays(node.size)
            for number, reference in enumerate(load(node).ravel(), 1):
                add_all((*path, str(number)), node.file[reference])

    def add_all(path: tuple[str, ...], node: Any) -> None:
        def visit(name: str, member: Any) -> None:
            if not name.startswith("#"):
                add((*path, *name.split("/")), member)

        if isinstance(node, h5py.Group):
            node.visititems(visit)
        else:
            add(path, node)

    with ExitStack() as stack:
        with unreadable_as("HDF5 file"):
            add_all((), stack.enter_context(h5py.File(path, "r")))
        yield from tables_of(arrays, options, bare=from_matlab, from_matlab=from_matlab)


def import_extra(module: str, kind: str) -> Any:
    """Import the library of a `kind` of file, or name the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise DemonstrationError(
            f"{kind} needs the extra `datasets`: pip install 'riem_lfd_ros[datasets]', "
            f"or pip install {module.partition('.')[0]}"
        ) from error


def _stored_npy(opened: Callable[[], IO[bytes]]) -> Stored:
    npy = np.lib.format
    with opened() as file:
        start = BytesIO(file.read(STEP_BYTES))  # a header may state any length
    is_first = npy.read_magic(start) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(start)

    def load() -> np.ndarray:
        with opened() as file:
            return npy.read_array(file, allow_pickle=False)

    return Stored(shape, dtype, load)


def _gathered(tree: Tree) -> dict[tuple[str, ...], Stored]:
    arrays = {}
    for path, stored in tree:
        arrays[path] = stored
        count_arrays(len(arrays))
    return arrays


def _check_mat_size(file: IO[bytes]) -> None:
    """Add up the size that each variable states, and refuse one that is larger than that."""
    file.seek(MAT_HEADER_BYTES - 2)
    tag = struct.Struct("<II" if file.read(2) == b"IM" else ">II")
    unpacked = 0
    while len(head := file.read(tag.size)) == tag.size:
        kind, size = tag.unpack(head)
        end, stream, packed = file.tell() + size, zlib.decompressobj(), b""
        if kind == MAT_COMPRESSED:
            size = tag.unpack(stream.decompress(file.read(size), tag.size))[1]
            packed = stream.unconsumed_tail
        if (unpacked := unpacked + size) > MAX_UNPACKED_BYTES:
            raise too_large(MAX_UNPACKED_BYTES)
        for start in range(0, len(packed), MAT_STEP_BYTES):
            step = packed[start : start + MAT_STEP_BYTES]
            if (size := size - len(stream.decompress(step))) < 0:
                raise ValueError("a variable is larger than it states")
        file.seek(end)


def _mat_tree(path: tuple[str, ...], value: Any) -> Tree:
    if isinstance(value, dict):
        for name in (name for name in value if not name.startswith("__")):
            yield from _mat_tree((*path, name), value[name])
    elif isinstance(value, list) and value and all(map(_is_one_sample, value)):
        for name in value[0]:
            yield from _mat_tree((*path, name), np.array([sample[name] for sample in value]))
    elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        if len(value) > WIDEST_POSE and all(getattr(c, "shape", 0) == (4, 4) for c in value):
            yield from _mat_tree(path, np.stack(list(value)))  # a transform in each cell
            return
        for number, cell in enumerate(value, 1):
            yield from _mat_tree((*path, str(number)), cell)
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield path, Stored(value.shape, value.dtype, lambda: value)


def _is_one_sample(value: Any) -> bool:
    return isinstance(value, dict) and all(np.size(v) <= WIDEST_POSE for v in value.values())
