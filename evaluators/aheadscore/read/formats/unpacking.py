"""Reading text in bounded memory, so that a small file cannot stand for gigabytes."""

from __future__ import annotations

import io
from typing import Any

import pyarrow as pa

from aheadscore.errors import InputError
from aheadscore.read.locations import Location

LONGEST_LINE = 1_000_000
MOST_RATIO = 100  # tables shrink 3 to 30 times
_ANY_RATIO_BYTES = 16 << 20


def check_ratio(name: str, packed: int, unpacked: int, fix: str) -> None:
    if unpacked > max(_ANY_RATIO_BYTES, MOST_RATIO * packed):
        raise InputError(f"{name} unpacks to over {MOST_RATIO} times its size, which is past the limit. {fix}")


class Unpacked(io.RawIOBase):
    """A file's bytes in order, decompressed."""

    def __init__(self, location: Location) -> None:
        self._name, self._count = location.name, 0
        self._packed = location.open()
        self._stream = pa.CompressedInputStream(self._packed, location.codec) if location.codec else self._packed

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._stream.readinto(buffer)
        self._count += size
        check_ratio(self._name, self._packed.tell(), self._count, "If its rows are real, unpack it first.")
        return size

    def close(self) -> None:
        if hasattr(self, "_stream"):
            self._stream.close()
        super().close()


def read_line(text: io.TextIOWrapper, name: str) -> str:
    """The next line, or the rest of the current one. Empty at the end of the file."""
    line = text.readline(LONGEST_LINE + 1)
    if len(line) > LONGEST_LINE:
        raise InputError(f"{name} has a line of over {LONGEST_LINE:,} characters. Give each row a line of its own.")
    return line
