"""The generated combinations that aheadscore gets wrong. test_faults.py has a small example of each fault.

A test that meets one must fail, so whoever mends a fault is told to remove it here.
"""

import pytest

from aheadscore import InputError
from tests.generated import shapes


def row_numbers_offered_as_ids(test, case, shape):
    labels_apart = case.classifier and case.actuals is not None
    return labels_apart and shapes.lacks_times(case, shape) and shape.container == "pandas" and not shape.own_names


def daily_job_seeks_time_col_in_the_forecasts(test, case, shape):
    return "daily" in test and case.horizon == "no time" and shape.own_names


FAULTS = {row_numbers_offered_as_ids: InputError, daily_job_seeks_time_col_in_the_forecasts: AssertionError}


def expect(request, case, shape):
    for applies, error in FAULTS.items():
        if applies(request.node.originalname, case, shape):
            request.applymarker(pytest.mark.xfail(reason=applies.__name__, raises=error, strict=True))
