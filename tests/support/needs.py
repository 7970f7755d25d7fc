import os

import pytest


def need(found, reason):
    """Return what was found. If nothing was, skip on a user's machine and fail in CI."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return found
