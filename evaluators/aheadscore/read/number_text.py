"""Columns of numbers and of class labels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from aheadscore.errors import Answer
from aheadscore.options import Options
from aheadscore.read.cells import (
    MISSING,
    PROBE,
    Cells,
    among,
    count,
    is_text,
    matches,
    plain,
    refuse,
    tidy,
    try_cast,
)
from aheadscore.read.pieces import Piece

_SPACES = " '’\u00a0\u202f\u2009"
_OTHER = {".": ",", ",": "."}
_GROUPED = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"  # 1,234 or 1.234: a thousand and more, or one and a bit


def _pattern(mark: str) -> str:
    whole = rf"\d+|[1-9]\d{{0,2}}([{_OTHER[mark]}{_SPACES}]\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}}"
    return rf"[+-]?((({whole})([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?|inf(inity)?)"


def _signed(text: Cells) -> Cells:
    """Tidy text in which a typographic minus and an accountant's brackets are a plain minus."""
    return pc.replace_substring_regex(tidy(text), r"^(?:−(.*)|\((.*)\))$", r"-\1\2")


def _only(text: Cells, mark: str) -> int:
    """How many cells are numbers with this decimal mark, and not with the other."""
    return count(pc.and_not(matches(text, _pattern(mark)), matches(text, _pattern(_OTHER[mark]))))


def looks_numeric(text: Cells) -> bool:
    """Whether at least half the filled cells are numbers or booleans. One mistyped cell does not make a column text."""
    found = matches(_signed(text), f"{_pattern('.')}|{_pattern(',')}|true|false")
    return count(found) * 2 >= len(found) - found.null_count


class Numbers:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.votes: Counter[str] = Counter()
        self.commas = self.continental = False
        self.mark: str | None = None
        """The decimal mark with which some pieces have been converted already."""
        self.decimal: str | None = None
        """The column's decimal mark once it is settled. None if it is in doubt."""

    def look(self, cells: Cells, piece: Piece) -> Cells:
        self.continental |= piece.continental
        cells = plain(cells)
        if not is_text(cells.type):
            return cells
        if (numbers := self._plainly(cells)) is not None:
            return numbers
        text = _signed(cells)
        self.votes += Counter({mark: _only(text, mark) for mark in _OTHER})
        self.commas |= count(pc.match_substring(text, ",")) > 0
        return cells

    def _plainly(self, text: Cells) -> Cells | None:
        """The numbers, if they are whole or have one evident mark. This spares most files the patterns."""
        mark = self.mark or next((mark for mark in _OTHER if _only(text[:PROBE], mark)), None)
        if mark is None:
            whole = try_cast(text, pa.int64())  # which would also take hexadecimal
            return None if whole is None or count(pc.match_substring(text, "x", ignore_case=True)) else whole
        if self.options.decimal == _OTHER[mark] or (mark == "," and count(pc.match_substring(text, "."))):
            return None
        text = pc.replace_substring(text, ",", ".") if mark == "," else text
        numbers = try_cast(text, pa.float64())
        if numbers is not None or (numbers := try_cast(tidy(text), pa.float64())) is not None:
            self.mark = mark
        return numbers

    def evident_mark(self) -> str | None:
        return self.mark or max(self.votes, key=self.votes.__getitem__, default=None)

    def settle(self, types: Collection[pa.DataType], peers: Sequence[Self]) -> None:
        self.type = next(iter(types)) if len(types) == 1 else pa.float64()
        if is_text(self.type):
            self.type = pa.float64()
        given, shown = self.options.decimal, {peer.evident_mark() for peer in peers} - {None}
        self.decimal = (
            (given if self.commas else None)
            or self.evident_mark()
            or given
            or (shown.pop() if len(shown) == 1 else None)
            or (None if self.commas or self.continental else ".")
        )

    def parse(self, cells: Cells) -> Cells:
        if not is_text(cells.type):
            return cells.cast(self.type, safe=False)
        text, mark = _signed(cells), self.decimal or "."
        self._check(text, mark)
        digits = pc.replace_substring_regex(text, f"[{_OTHER[mark]}{_SPACES}]", "")
        return pc.replace_substring(digits, ",", ".").cast(pa.float64())

    def _check(self, text: Cells, mark: str) -> None:
        wrong = pc.invert(matches(text, _pattern(mark)))
        if count(wrong):
            words = pc.and_not(wrong, matches(text, _pattern(_OTHER[mark])))
            answers = self._answers(text.filter(words), len(text) - text.null_count)
            refuse(words, "that is not a number", "Correct it, or leave the cell empty if there is no value.", answers)
            refuse(
                wrong,
                f"with {_OTHER[mark]!r} as its decimal mark, where the column has {mark!r}",
                "Write all of the column's numbers with one decimal mark.",
            )
        if not self.decimal:
            refuse(
                matches(text, _GROUPED),
                "whose mark is ambiguous: it may be a decimal mark or separate thousands",
                "Name the decimal mark with decimal=...",
                [{"decimal": mark} for mark in (".," if self.commas else ",.")],
                as_read={"decimal": "."},
            )

    def _answers(self, words: Cells, filled: int) -> list[Answer]:
        """A few words may say that there is no value. A digit shows that there is one, but for #DIV/0!"""
        distinct = pc.unique(words)
        if len(words) == filled:
            return [{"task": "classification"}] if len(distinct) <= 2 else []
        if len(distinct) > 3 or count(matches(distinct, r".*\p{Nd}[^!]*")):
            return []
        return [{"missing_values": [*(self.options.missing_values or ()), *sorted(distinct.to_pylist())]}]


class Labels:
    """Booleans if every cell is one, numbers if every cell is one or any has decimals, else text."""

    def __init__(self, options: Options) -> None:
        self.numbers = Numbers(options)
        self.booleans = self.words = False

    def look(self, cells: Cells, piece: Piece) -> Cells:
        cells = self.numbers.look(cells, piece)
        if is_text(cells.type):
            text = _signed(pc.unique(cells))
            booleans = count(matches(text, "true|false"))
            numbers = count(matches(text, f"{_pattern('.')}|{_pattern(',')}"))
            self.booleans |= booleans > 0
            self.words |= booleans + numbers < len(text) - text.null_count
        return cells

    def settle(self, types: Collection[pa.DataType], peers: Sequence[Self]) -> None:
        self.numbers.settle(types, [peer.numbers for peer in peers])
        self.type = self.numbers.type
        if self.words and not self.numbers.evident_mark():
            self.type = pa.string()
        elif self.booleans and not self.words:
            self.type = pa.bool_()

    def parse(self, cells: Cells) -> Cells:
        if self.type == pa.string():  # among words, "none" is a class like any other
            return tidy(cells.cast(pa.string()), [word for word in MISSING if word != "none"])
        if self.type == pa.bool_() and cells.type != pa.bool_():
            text = pc.ascii_lower(tidy(cells.cast(pa.string())))
            other = pc.and_not(pc.is_valid(text), among(text, ["true", "false", "1", "0"]))
            refuse(other, "that is neither true nor false", "Write the column as labels or as scores, not both.")
            return text.cast(pa.bool_())
        return cells if cells.type == self.type else self.numbers.parse(cells)


def as_draws(cells: Cells) -> Cells:
    if not is_text(cells.type):
        return cells
    refuse(pc.is_valid(cells), "that is not a list of numbers", "Give each draw a row, and name draw_col.")
    return pa.nulls(len(cells))
