"""The one folder that the demo writes in."""

from __future__ import annotations

import shutil
from pathlib import Path

from aheadscore.errors import InputError

MARKER = ".aheadscore-demo"
CONFIG = "aheadscore.yaml"
STORE = "mlflow.db"
_FILES = (CONFIG, STORE, f"{STORE}-journal")
_FOLDERS = ("airflow", "data", "mlruns")


def claim(folder: Path) -> Path:
    """Make the folder ready. Only what an earlier demo wrote there is removed."""
    folder = folder.expanduser().resolve()
    if folder.exists() and not (folder / MARKER).is_file() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(
            f"{folder} is not empty and is not the demo's, so it is left alone. Name another: --folder DIR."
        )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARKER).write_text("`aheadscore demo` made this folder, and replaces its own files in it on each run.\n")
    for name in _FILES:
        (folder / name).unlink(missing_ok=True)
    for name in _FOLDERS:
        if (folder / name).exists():
            shutil.rmtree(folder / name)
    (folder / "data").mkdir()
    return folder
