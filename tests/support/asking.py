"""Questions, and following what they propose."""

import pytest

from aheadscore import InputError, score


def asked(*tables, call=score, match=None, **options):
    with pytest.raises(InputError, match=match) as refusal:
        call(*tables, **options)
    return refusal.value


def as_proposed(*tables, call=score, match=None, proposal=None, **options):
    """The result of the second call. The first must ask, and propose at least what `proposal` holds."""
    error = asked(*tables, call=call, match=match, **options)
    assert error.proposal is not None and (proposal or {}).items() <= error.proposal.items(), error
    return call(*tables, **options | error.proposal)
