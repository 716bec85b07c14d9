"""Compressed files open, and a small one that would unpack past a limit is refused unpacked."""

import bz2
import struct
import tracemalloc
import zipfile
import zlib

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.recordings import POSES, TIMES, BagWriter, assert_is_the_motion, read

from riem_lfd_ros import DemonstrationError
from riem_lfd_ros.importers.formats.unpacking import zstd

TEN_MB = bytes(10**7)


def zeros(size):
    return zstd.compress(TEN_MB) * (size // len(TEN_MB))


def npz(path):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("a.npy", "w") as file,
    ):
        header = {"descr": "<f8", "fortran_order": False, "shape": (4_000_000, 64)}
        np.lib.format.write_array_header_1_0(file, header)


def mat(path, stated=3 * 10**9):
    packed = zlib.compress(struct.pack("<II", 14, stated) + TEN_MB)
    header = b"MATLAB 5.0 MAT-file".ljust(124) + b"\0\1IM"
    path.write_bytes(header + struct.pack("<II", 15, len(packed)) + packed)


def hdf5(shape, **layout):
    def write(path):
        with h5py.File(path, "w") as file:
            file.create_dataset("pose", shape, "f8", compression="gzip", **layout)

    return write


def parquet(path):
    table = pa.table({"x": np.zeros(10**6, bool)})
    with pq.ParquetWriter(path, table.schema) as writer:
        for _ in range(6):
            writer.write_table(table)


def mcap(stated, size, count=1):
    def write(path):
        packed = zeros(size)
        chunk = struct.pack("<16xQII4sQ", stated, 0, 4, b"zstd", len(packed)) + packed
        path.write_bytes(b"\x89MCAP0\r\n" + (struct.pack("<BQ", 6, len(chunk)) + chunk) * count)

    return write


def ros1(path):
    def sized(data):
        return struct.pack("<I", len(data)) + data

    header = sized(b"op=\5") + sized(b"compression=bz2") + sized(b"size=\xff\xff\xff\x7f")
    path.write_bytes(b"#ROSBAG V2.0\n" + sized(header) + sized(bz2.compress(bytes(1000))))


def one_message(path):
    with BagWriter(path.parent, "sqlite") as bag:
        bag.write("/pose", 0, bag.pose(POSES[0]), raw=zeros(10**9))
    (bag.path / "motion.db3").rename(path)


BOMBS = {
    "a.npz": (npz, "60,000,000 values"),
    "a.mat": (mat, "480 MB"),
    "long.h5": (hdf5((10**9, 7)), "5,000,000 rows"),
    "chunk.h5": (hdf5((50, 7), chunks=(10**7, 7), maxshape=(None, 7)), "256 MB"),
    "a.parquet": (parquet, "5,000,000 rows"),
    "a.mcap.zstd": (lambda path: path.write_bytes(zeros(10**10)), "2 GB"),
    "chunk.mcap": (mcap(10**9, 10**9), "256 MB"),
    "understated.mcap": (mcap(10, 10**9), "256 MB"),
    "chunks.mcap": (mcap(10**8, 10**8, 30), "2 GB"),
    "a.bag": (ros1, "256 MB"),
    "message.db3": (one_message, "256 MB"),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_small_file_that_would_unpack_past_a_limit_is_refused_in_little_memory(tmp_path, name):
    write, limit = BOMBS[name]
    write(tmp_path / name)
    assert (tmp_path / name).stat().st_size < 10**6
    tracemalloc.start()
    try:
        with pytest.raises(DemonstrationError, match=f"the limit of {limit}"):
            read(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("kind", "compression"),
    [
        ("ros1", "BZ2"),
        ("ros1", "LZ4"),
        ("sqlite", "FILE"),
        ("sqlite", "MESSAGE"),
        ("mcap", "FILE"),
        ("mcap", "MESSAGE"),
        ("mcap", "STORAGE"),
    ],
)
def test_a_compressed_bag_opens_with_its_folder_or_without(tmp_path, kind, compression):
    with BagWriter(tmp_path, kind, compression) as bag:
        for t, pose in zip(TIMES, POSES, strict=True):
            bag.write("/pose", t, bag.pose_stamped(1 + t, pose))
    for path in (bag.path, *bag.path.glob("motion.*")):
        assert_is_the_motion(read(path))


def test_a_matlab_variable_that_understates_its_size_is_refused(tmp_path):
    mat(tmp_path / "a.mat", stated=100)
    with pytest.raises(DemonstrationError, match="larger than it states"):
        read(tmp_path / "a.mat")
