import os

import pytest

in_quick_test = False


def need(found, reason, *, package=False):
    """Return what was found. If nothing was, skip on a user's machine and fail in CI.

    A quick test may need only a `package` that `make test` installs. That is checked even where nothing is missing.
    """
    assert package or not in_quick_test, "This test needs more than Python, so mark it slow."
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return found
