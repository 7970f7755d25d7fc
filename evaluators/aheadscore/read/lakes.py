"""Telling the folders of Delta, Iceberg and Hudi tables, which also hold the rows that were deleted or replaced."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from pyarrow import fs

from aheadscore.errors import InputError
from aheadscore.read.patterns import LITTER

DELTA_LOG, _HUDI, _ICEBERG = _MARKS = "_delta_log", ".hoodie", "metadata"


def is_delta_table(store: fs.FileSystem, folder: fs.FileInfo, children: Sequence[fs.FileInfo]) -> bool:
    """Whether a folder with these children is a Delta table. A table of the other two kinds is refused."""
    marks = {child.base_name: child for child in children if child.type == fs.FileType.Directory}
    if DELTA_LOG in marks:
        return True
    notes = store.get_file_info(fs.FileSelector(marks[_ICEBERG].path)) if _ICEBERG in marks else []
    if _HUDI in marks or any(".metadata.json" in note.base_name for note in notes):
        raise InputError(
            f"{folder.base_name} is {'a Hudi' if _HUDI in marks else 'an Iceberg'} table, whose files include rows "
            "that were deleted or replaced. Read it with Spark or its own library, and pass the frame."
        )
    return False


def table_above(store: fs.FileSystem, start: fs.FileInfo) -> fs.FileInfo | None:
    """The Delta table that a file or folder is part of."""
    if start.is_file and not start.base_name.endswith(".parquet"):
        return None
    path = PurePosixPath(start.path)
    for below, folder in zip((path, *path.parents), path.parents, strict=False):
        if not folder.name or LITTER.match(below.name):  # a table leaves such folders alone
            break
        marks = [f"{folder}/{mark}" for mark in _MARKS if mark != _ICEBERG or below.name == "data"]
        with suppress(OSError):  # access may have been given to the named folder only
            info = fs.FileInfo(str(folder), fs.FileType.Directory)
            if is_delta_table(store, info, store.get_file_info(marks)):
                return info
    return None
