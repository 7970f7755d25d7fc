"""A view's address. All of it is in the query, so a link is relative and works wherever the pages are mounted."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import date
from urllib.parse import parse_qsl, urlencode

from aheadscore.errors import InputError
from aheadscore.results.words import segment_name

COLUMN = "is."
"""Before a column's name, as in `is.brand=Acme`."""
BAND = "in."
"""Before the name of a column of numbers, as in `in.price=5..10`, which is from 5 up to but not including 10."""
DAYS = ("from", "to")
FILTERS = (*DAYS, "weekday", "hours", "bin", "step", "origin")
SUBJECT = ("run", "prefix", "model", "version", "forecast", "since")
PASSING = ("list", "q", "page", "save", "explain")
"""These hold for one page, and no link carries them on."""
EMPTY = "\N{SYMBOL FOR NULL}"
"""The value of an empty cell."""
_BEFORE_COLUMN = r"^i[sn]\."


class NotFound(InputError):
    """An address names something that is not there, or is not shown here."""


@dataclass(frozen=True)
class Address:
    values: dict[str, str]

    @classmethod
    def parse(cls, query: str) -> Address:
        """A form sends its empty fields too. Only for a column is the empty text a value."""
        values = {key: text for key, text in parse_qsl(query, True) if text or key.startswith(COLUMN)}
        for key in values:
            if key not in (*FILTERS, *SUBJECT, *PASSING) and not key.startswith((COLUMN, BAND)):
                raise InputError(f"The address has the part {key!r}, which these pages do not know.")
        return cls(values)

    def __getitem__(self, key: str) -> str:
        return self.values.get(key, "")

    @property
    def filters(self) -> dict[str, str]:
        return {key: text for key, text in self.values.items() if key in FILTERS or key.startswith((COLUMN, BAND))}

    def in_words(self) -> dict[str, str]:
        """Each filter, by its key."""
        return {
            key: f"{re.sub(_BEFORE_COLUMN, '', key)} {segment_name(None if text == EMPTY else text)}"
            for key, text in self.filters.items()
        }

    def kept(self, *without: str) -> dict[str, str]:
        """The parts that a link or a form carries on."""
        return {key: text for key, text in self.values.items() if key not in (*PASSING, *without)}

    def to(self, changes: dict[str, object]) -> str:
        """The link to this view with some parts changed, or taken off by None."""
        return "./?" + urlencode({key: text for key, text in (self.kept() | changes).items() if text is not None})


def as_day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise InputError(f"{text!r} is not a day. Write it as YYYY-MM-DD.") from None


def as_integer(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise InputError(f"{text!r} is not a whole number.") from None
