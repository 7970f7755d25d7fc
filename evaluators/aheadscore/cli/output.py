"""Writing the files that a command was asked for."""

import os
from pathlib import Path

from aheadscore.errors import InputError


def write_file(path: Path, text: str) -> None:
    """Write the whole text, or leave the path as it was."""
    target = path.resolve()
    draft = target.parent / f".aheadscore-{os.getpid()}.tmp"
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
            path.write_text(text, encoding="utf-8")
            return
        try:
            draft.write_text(text, encoding="utf-8")
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def check_output(path: Path, *inputs: str | None) -> None:
    """Refuse before the work, not after it, a path that cannot be written or that is one of the inputs."""
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    if any(given and os.path.realpath(given) == os.path.realpath(path) for given in inputs):
        raise InputError(f"{path} is an input, and would be overwritten. Name another file.")
