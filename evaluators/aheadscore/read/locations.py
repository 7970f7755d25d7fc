"""From a path, folder, glob or URL to the files that it names."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import fs

from aheadscore.errors import InputError
from aheadscore.read.stored import NoFiles

COMPRESSED = (".gz", ".bz2", ".zst")
_URL = re.compile(r"(\w[\w+]+)://")
_ARROW_SCHEMES = ("file", "s3", "gs", "gcs", "hdfs", "abfs", "abfss")
_WILDCARD = re.compile(r"[*?[]")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Location:
    """One file."""

    store: fs.FileSystem
    path: str
    name: str
    size: int
    partition: dict[str, str | None]
    """The values in the `key=value` folders between what the user named and the file."""

    @property
    def compressed(self) -> bool:
        return self.path.endswith(COMPRESSED)

    def stream(self) -> pa.NativeFile:
        """The bytes in order, decompressed."""
        return self.store.open_input_stream(self.path)

    def open(self) -> pa.NativeFile:
        return self.store.open_input_file(self.path)


def suffix_of(path: str) -> str:
    file = PurePosixPath(path.lower())
    return (file.with_suffix("") if file.suffix in COMPRESSED else file).suffix


def display(address: str) -> str:
    """The address without what may be secret in a URL: its user, its password and its query."""
    return re.sub(r"://.*@", "://", address).partition("?")[0] if _URL.match(address) else address


def find_files(address: str, suffixes: Collection[str]) -> list[Location]:
    """The files in order of name. Of a folder's files, only those with one of the suffixes are taken."""
    if not address:
        raise NoFiles("The path of a table is empty. Name a file, a folder or a URL.")
    store, path = _store(address)
    if store.get_file_info(path).type != fs.FileType.NotFound or not (wildcard := _WILDCARD.search(path)):
        root, pattern = path, []
    else:
        root = path[: path.rfind("/", 0, wildcard.start()) + 1]
        pattern = path[len(root) :].rstrip("/").split("/")
    root = root.rstrip("/")

    found: dict[str, fs.FileInfo] = {}
    for match in _matches(store, store.get_file_info(root or "/"), pattern):
        inside = [info for info in _below(store, match) if suffix_of(info.path) in suffixes]
        found |= {info.path: info for info in (inside if match.type == fs.FileType.Directory else [match])}
    if not found:
        raise NoFiles(f"No table file is found at {display(address)}. Check the path.")

    shown = "/".join(display(address).rstrip("/").split("/")[: -len(pattern) or None])
    return [
        Location(store, file, f"{shown}{below}" if shown else below.lstrip("/"), info.size or 0, _partition(below))
        for file, info in sorted(found.items())
        for below in [file[len(root) :]]
    ]


def _store(address: str) -> tuple[fs.FileSystem, str]:
    url = _URL.match(address)
    if not url:
        return fs.LocalFileSystem(), Path(address).expanduser().absolute().as_posix()
    try:
        if url[1] in _ARROW_SCHEMES:
            return fs.FileSystem.from_uri(address.replace("[", "%5B").replace("]", "%5D").replace(" ", "%20"))
        import fsspec

        store, path = fsspec.core.url_to_fs(address)
        return fs.PyFileSystem(fs.FSSpecHandler(store)), path
    except (ImportError, ValueError):  # their messages may repeat the URL, password and all
        pass
    raise InputError(
        f"Cannot open {display(address)}. Check the URL. Stores other than S3, GCS, Azure and HDFS need fsspec and "
        "their own package. A database is named with aheadscore.sql(), or with --connection."
    )


def _children(store: fs.FileSystem, folder: fs.FileInfo) -> list[fs.FileInfo]:
    """What a folder holds, less what tools leave there: _SUCCESS, _temporary/, .crc files and Excel's lock files."""
    if folder.type != fs.FileType.Directory:
        return []
    inside = store.get_file_info(fs.FileSelector(folder.path))
    return [info for info in inside if info.path != folder.path and not re.match(r"\.|~\$|_[^=]*$", info.base_name)]


def _below(store: fs.FileSystem, folder: fs.FileInfo) -> Iterator[fs.FileInfo]:
    children = _children(store, folder)
    if children and store.get_file_info(f"{folder.path}/_delta_log").type == fs.FileType.Directory:
        raise InputError(
            f"{folder.base_name} is a Delta table, whose files include rows that were deleted or replaced. "
            "Read it with Spark or deltalake, and pass the frame."
        )
    for child in children:
        yield from _below(store, child) if child.type == fs.FileType.Directory else [child]


def _matches(store: fs.FileSystem, start: fs.FileInfo, pattern: list[str]) -> Iterator[fs.FileInfo]:
    if not pattern:
        yield from [start] if start.type != fs.FileType.NotFound else []
        return
    head, *rest = pattern
    if not _WILDCARD.search(head):
        yield from _matches(store, store.get_file_info(f"{start.path}/{head}"), rest)
        return
    if head == "**":
        yield from _matches(store, start, rest)
    for child in _children(store, start):
        if head == "**" and child.type == fs.FileType.Directory:
            yield from _matches(store, child, pattern)
        elif head != "**" and fnmatchcase(child.base_name, head):
            yield from _matches(store, child, rest)


def _partition(path: str) -> dict[str, str | None]:
    pairs = (folder.partition("=") for folder in path.split("/")[:-1])
    return {unquote(key): None if value == _NO_VALUE else unquote(value) for key, equals, value in pairs if equals}
