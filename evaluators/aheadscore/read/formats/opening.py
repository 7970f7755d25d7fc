"""Which reader a file gets, and what is said when it fails."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from aheadscore.errors import InputError, TemporaryError
from aheadscore.options import Options
from aheadscore.read.formats.base import EmptyFile, TableFile
from aheadscore.read.formats.delimited import DelimitedFile
from aheadscore.read.formats.delta import DeltaFolder
from aheadscore.read.formats.excel import ExcelFile
from aheadscore.read.formats.json_lines import JsonLinesFile
from aheadscore.read.formats.parquet import ParquetFile
from aheadscore.read.locations import Location
from aheadscore.read.stored import Unreachable

FORMATS: dict[str, type[TableFile]] = {
    **dict.fromkeys((".parquet", ".parq", ".pq"), ParquetFile),
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), DelimitedFile),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), JsonLinesFile),
    **dict.fromkeys((".xlsx", ".xlsm"), ExcelFile),
}
_IN_FOLDERS = FORMATS.keys() - {".txt", ".json"}  # beside data files, the other two are notes and metadata
_STARTS: dict[bytes, type[TableFile]] = {b"PAR1": ParquetFile, b"PK\x03\x04": ExcelFile, b"{": JsonLinesFile}
_REFUSED = re.compile(
    r"(?i)access.?denied|permission.?denied|forbidden|status:? 40[13]\b|InvalidAccessKey|SignatureDoes"
)


def open_file(location: Location, options: Options) -> TableFile | None:
    """None for what only lies in a folder beside the table."""
    with reading(location):
        reader = _reader(location)
        if reader and location.info.is_file and not location.size:
            raise EmptyFile.at(location.name)
        return reader(location, options) if reader else None


def _reader(location: Location) -> type[TableFile] | None:
    if not location.info.is_file:
        return DeltaFolder
    named, suffix = location.wanted.named, location.suffix
    if suffix in (FORMATS if named else _IN_FOLDERS):
        return FORMATS[suffix]
    if named and suffix:
        raise InputError(f"The name {location.name} does not tell its format. Use one of {', '.join(FORMATS)}.")
    if suffix:
        return None
    with location.open() as file:  # Athena and Hive write files with no suffix
        start = file.read(4)
    found = next((reader for mark, reader in _STARTS.items() if start.startswith(mark)), DelimitedFile)
    return found if named or found is ParquetFile else None


@contextmanager
def reading(location: Location) -> Iterator[None]:
    """A file that fails because it is being written is a fault that may pass, and not bad input."""
    with explained(location.name):
        try:
            yield
        except Exception:
            location.check_unchanged()
            raise


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn a store's or a reader's error into one that names the file and the cause."""
    try:
        yield
    except (InputError, TemporaryError):
        raise
    except UnicodeError:
        raise InputError(
            f"{name} is not text in the expected encoding. Save it as UTF-8, or name "
            'its encoding, such as encoding="cp1252" or encoding="utf-16".'
        ) from None
    except (OSError, pa.ArrowException, csv.Error) as error:
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        if isinstance(error, PermissionError) or _REFUSED.search(reason):
            raise InputError(f"Access to {name} is refused: {reason}. Check the credentials and rights.") from None
        if "://" in name and isinstance(error, OSError):
            raise Unreachable(f"Cannot read {name}: {reason}.") from None
        raise InputError(f"Cannot read {name}: {reason}. Is it complete, and is it what its name says?") from None
