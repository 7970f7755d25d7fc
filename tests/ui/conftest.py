from contextlib import contextmanager

import pytest

from aheadscore.api import score_models
from aheadscore.ui.table import table_pages
from tests.support.live import serving


@pytest.fixture(scope="session")
def pages_of():
    """Serves a table as the command does."""

    @contextmanager
    def served(forecasts, actuals=None, **options):
        with serving(table_pages(score_models(forecasts, actuals, options, False, False, True).rows, "Sales")) as pages:
            yield pages

    return served
