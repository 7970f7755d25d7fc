"""From a path, folder, glob or URL to the files that it names. A folder is listed only when its files are needed."""

from __future__ import annotations

import glob
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import pyarrow as pa
from pyarrow import fs

from aheadscore.errors import InputError, TemporaryError
from aheadscore.read.lakes import DELTA_LOG, is_delta_table, table_above
from aheadscore.read.partitions import Partition, partition_of
from aheadscore.read.patterns import WILDCARD, Pattern
from aheadscore.read.stored import NoFiles
from aheadscore.scrubbing import scrub

CODECS = {".gz": "gzip", ".gzip": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zstd": "zstd"}
_PARQUET_TAIL = re.compile(r"\.(snappy|lz4|brotli|c\d{3})")  # Parquet's own codecs, and Spark's number for a part
_RUN = "runs:/"
_URL = re.compile(r"(\w[\w+]+)://")
_ARROW_SCHEMES = ("file", "s3", "gs", "gcs", "hdfs", "abfs", "abfss")


@dataclass(frozen=True)
class Location:
    """One file, or the folder of a Delta table."""

    store: fs.FileSystem
    info: fs.FileInfo
    name: str
    partition: Partition
    """The values in the `key=value` folders between what the user named and the file."""
    wanted: Pattern
    """What the address asks for at or below this place."""
    address: str
    """As the user gave it, secrets and all."""

    @property
    def path(self) -> str:
        return self.info.path

    @property
    def size(self) -> int:
        return self.info.size or 0

    @property
    def codec(self) -> str | None:
        return CODECS.get(PurePosixPath(self.path).suffix.lower())

    @property
    def suffix(self) -> str:
        """The end of the name, before any that tells its compression."""
        file = PurePosixPath(self.path.lower())
        return (file.with_suffix("") if self.codec or _PARQUET_TAIL.fullmatch(file.suffix) else file).suffix

    def open(self) -> pa.NativeFile:
        return self.store.open_input_file(self.path)

    def check_unchanged(self) -> None:
        now = self.store.get_file_info(self.path)
        if self.info.is_file and (now.size, now.mtime_ns) != (self.info.size, self.info.mtime_ns):
            raise TemporaryError(f"{self.name} changed while it was read. Try again once it has been written.")


class Address:
    """The files that one path, folder, glob or URL names."""

    def __init__(self, address: str) -> None:
        if not address:
            raise NoFiles("The path of a table is empty. Name a file, a folder or a URL.")
        self._address, self._listings = address, dict[str, list[fs.FileInfo]]()
        self._store, path = _store(address)
        self._start, parts = self._store.get_file_info(path.rstrip("/") or "/"), []
        if self._start.type == fs.FileType.NotFound and (wildcard := WILDCARD.search(path)):
            root = path[: path.rfind("/", 0, wildcard.start()) + 1]
            parts = path[len(root) :].rstrip("/").split("/")
            self._start = self._store.get_file_info(root.rstrip("/") or "/")
        shown = scrub(address).rstrip("/").split("/")
        self._shown = "/".join(shown[: len(shown) - len(parts)])
        if table := table_above(self._store, self._start):
            inside = self._start.path[len(table.path) :].strip("/").split("/")
            self._start, self._shown, parts = table, table.base_name, [*map(glob.escape, inside), *parts]
        self._pattern = Pattern.of(parts)

    def files(self, keep: Callable[[Partition], bool], backwards: bool = False) -> Iterator[Location]:
        """In order of name, without looking into the folders whose `key=value` parts are not kept."""

        def walk(info: fs.FileInfo, below: str, pattern: Pattern) -> Iterator[Location]:
            children = [] if info.is_file else self._children(info)
            if info.is_file or is_delta_table(self._store, info, children):
                name = f"{self._shown}{below}" if self._shown else below.lstrip("/")
                yield Location(self._store, info, name, partition_of(below), pattern, self._address)
                return
            for child in reversed(children) if backwards else children:
                rest, path = pattern.below(child.base_name), f"{below}/{child.base_name}"
                if rest.matches if child.is_file else rest and keep(partition_of(f"{path}/")):
                    yield from walk(child, path, rest)

        if self._start.type != fs.FileType.NotFound and self._start.base_name != DELTA_LOG:
            yield from walk(self._start, "", self._pattern)

    def _children(self, folder: fs.FileInfo) -> list[fs.FileInfo]:
        if folder.path not in self._listings:
            inside = self._store.get_file_info(fs.FileSelector(folder.path))
            real = [info for info in inside if info.path != folder.path and info.type != fs.FileType.NotFound]
            self._listings[folder.path] = sorted(real, key=lambda info: info.path + "/" * (not info.is_file))
        return self._listings[folder.path]


def run_name(table: object) -> str | None:
    """The name of the MLflow run that a table is, or None if it is none."""
    if not (isinstance(table, str) and table.startswith(_RUN)):
        return None
    from aheadscore.tracking import kept_rows

    return kept_rows.name_of(table)


def _store(address: str) -> tuple[fs.FileSystem, str]:
    if address.startswith(_RUN):
        from aheadscore.read.web import Downloads
        from aheadscore.tracking import kept_rows

        copies = Downloads()
        return copies, Path(kept_rows.download(address, copies.folder)).as_posix()
    url = _URL.match(address)
    if not url:
        return fs.LocalFileSystem(), Path(address).expanduser().absolute().as_posix()
    if url[1].lower() in ("http", "https"):
        from aheadscore.read.web import download

        return download(address)
    try:
        if url[1] in _ARROW_SCHEMES:
            return fs.FileSystem.from_uri(address.replace("[", "%5B").replace("]", "%5D").replace(" ", "%20"))
        import fsspec

        store, path = fsspec.core.url_to_fs(address)
        return fs.PyFileSystem(fs.FSSpecHandler(store)), path
    except (ImportError, ValueError):  # their messages may repeat the URL, password and all
        pass
    raise InputError(
        f"Cannot open {address}. Check the URL. Stores other than S3, GCS, Azure and HDFS need fsspec and "
        "their own package. A database is named with aheadscore.sql(), or with --connection."
    )
