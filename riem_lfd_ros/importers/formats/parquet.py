"""Read Parquet files, in which LeRobot and pandas keep a list or a struct in a cell."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from riem_lfd_ros.importers.formats.array_files import MAX_UNPACKED_BYTES, import_extra
from riem_lfd_ros.importers.formats.table import (
    WIDEST_ARRAY,
    ArrayTable,
    Table,
    check_size,
    held,
    unreadable_as,
)
from riem_lfd_ros.importers.formats.unpacking import too_large
from riem_lfd_ros.importers.options import ReadOptions


def read_parquet(path: Path, _: ReadOptions) -> Iterator[Table]:
    """Yield the table of a Parquet file. A column of lists is several columns."""
    parquet = import_extra("pyarrow.parquet", "Parquet")
    with path.open("rb") as source, unreadable_as("Parquet file"):
        metadata = parquet.read_metadata(source)
        check_size(metadata.num_rows)
        check_size(columns=metadata.num_columns)
        leaves = [metadata.schema.column(k) for k in range(metadata.num_columns)]
        wanted = _wanted(metadata, leaves)
        # As dictionaries, so that a long text which repeats is held once.
        texts = [leaves[k].path for k in wanted if _is_text(leaves[k])]
        file = parquet.ParquetFile(source, read_dictionary=texts)
        fields, left_out = {}, []
        for index, leaf in enumerate(leaves):
            name = leaf.path.replace(".list.element", "").replace(".list.item", "")
            values = _column(file, index) if index in wanted else None
            if values is None:
                left_out.append(name)
            else:
                fields[name] = held(values)
                check_size(metadata.num_rows, sum(field.width for field in fields.values()))
    table = ArrayTable(metadata.num_rows, fields)
    table.left_out = left_out
    # So pandas names the columns of an array.
    table.bare = [[column for column, name in enumerate(table.names) if name.text.isdecimal()]]
    yield table


def _is_text(leaf: Any) -> bool:
    return bool(leaf.logical_type.type == "STRING" and not leaf.max_repetition_level)


def _wanted(metadata: Any, leaves: list[Any]) -> set[int]:
    """Return the leaves that hold few numbers or one text a row; refuse them past a limit."""
    groups = [metadata.row_group(k) for k in range(metadata.num_row_groups)]
    binary = {leaf.path for leaf in leaves if "BYTE" in leaf.physical_type and not _is_text(leaf)}
    images = {path.removesuffix(".bytes") for path in binary}  # with a `path` beside its bytes
    wanted, values, unpacked = set(), 0, 0
    for index, leaf in enumerate(leaves):
        chunks = [group.column(index) for group in groups]
        count = sum(chunk.num_values for chunk in chunks)
        is_binary = leaf.path in binary or leaf.path.removesuffix(".path") in images
        if count <= WIDEST_ARRAY * metadata.num_rows and not is_binary:
            wanted.add(index)
            values += count
            unpacked += sum(chunk.total_uncompressed_size for chunk in chunks)
    check_size(metadata.num_rows, values // max(metadata.num_rows, 1))
    if unpacked > MAX_UNPACKED_BYTES:
        raise too_large(MAX_UNPACKED_BYTES)
    return wanted


def _column(file: Any, index: int) -> np.ndarray | None:
    """Return a leaf's values with NaN for a missing list, or None if its lists differ in length."""
    import pyarrow as pa

    column = file.reader.read_all(column_indices=[index], use_threads=False).column(0)
    column = column.unify_dictionaries().combine_chunks()
    present = None
    while pa.types.is_nested(column.type):
        if pa.types.is_struct(column.type):
            column = column.flatten()[0]
            continue
        lengths = column.value_lengths().fill_null(0).to_numpy()
        present = lengths > 0 if present is None else present
        if len(np.unique(lengths[lengths > 0])) != 1:
            return None
        column = column.flatten()
    values = column.to_numpy(zero_copy_only=False)
    if pa.types.is_boolean(column.type):
        values = values.astype(float)
    if present is None:
        return values
    width, rest = divmod(len(values), present.sum())
    if rest or width > WIDEST_ARRAY or values.dtype.kind not in "biuf":
        return None
    check_size(len(present), width)
    rows = np.full((len(present), width), np.nan)
    rows[present] = values.reshape(-1, width)
    return rows
