"""The user's own metrics in a config, which names them by import path: `our_metrics:shortfall`."""

from __future__ import annotations

import pkgutil
import re
import sys
from pathlib import Path

from aheadscore.errors import describe
from aheadscore.metrics import Metric

_IMPORT_PATH = re.compile(r"[^\W\d]\w*([.:][^\W\d]\w*)+")


def is_import_path(name: object) -> bool:
    return isinstance(name, str) and _IMPORT_PATH.fullmatch(name) is not None


def import_metric(path: str, folder: Path) -> Metric:
    """From an installed module, or else from one in the config's folder."""
    sys.path.append(str(folder))
    try:
        found = pkgutil.resolve_name(path)
    except Exception as error:
        raise ValueError(
            f"the metric {path!r} cannot be imported ({describe(error)}). Name it as module:variable, and install "
            "the module or put it beside this file"
        ) from None
    finally:
        sys.path.remove(str(folder))
    if not isinstance(found, Metric):
        raise ValueError(f"{path!r} is a {type(found).__name__}, not an aheadscore.Metric")
    return found
