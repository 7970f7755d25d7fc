"""The ways in which a column's name says that it holds a quantile or a bound of an interval."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from aheadscore.errors import InputError
from aheadscore.options import MAX_QUANTILES
from aheadscore.read.base import column_key

_MODEL = r"(?:(?P<model>.+?)[-_ .])?"
_NUMBER = r"\d+(?:\.\d+)?"
# Spellings that can mean nothing else.
_PLAIN = (
    rf"(?P<model>.+)-(?P<side>lo|hi)-(?P<level>{_NUMBER})",  # M-lo-80
    r"(?P<model>.+)-q-(?P<probability>0\.\d*[1-9]\d*)",  # M-q-0.1
    rf"(?P<model>.+)-q-(?P<percent>{_NUMBER})",  # M-q-10
    r"(?P<model>.+)-median",
    r"(?P<probability>0[.,]\d*[1-9]\d*)",  # 0.1
    rf"{_MODEL}(?:q|ql|quantile|p)[-_ ]?(?P<probability>0[.,]\d*[1-9]\d*)",  # y_q0.100, M_ql0.1, q_0.05
    r"(?P<model>.+) (?P<percent>\d\d?\.\d+)%",  # yhat1 10.0%
)
# These count only in pairs: `lower_05` and `upper_95` are percentiles, and no 95% interval.
_SIDES = (
    rf"{_MODEL}(?P<side>lo|hi|lower|upper)[-_ .]?(?P<level>[1-9]\d(?:\.\d+)?)%?",  # Lo 80, M_upper_95
    rf"{_MODEL}(?P<level>[1-9]\d(?:\.\d+)?)%[_. ](?P<side>lower|upper)",  # 80%_lower
    rf"{_MODEL}(?P<side>lower|upper)(?:[_ .]?bound)?",  # yhat_lower, lower_bound: no level is said
    r"(?P<model>)(?P<side>low?|hi|high)",
)
# These count only in sets of round percentages: `Q1` is a quarter, and `p24` may be a model's order.
_PERCENTILES = rf"{_MODEL}[qp][-_]?(?P<percent>{_NUMBER})", rf"{_MODEL}(?P<percent>{_NUMBER}) ?%"
_POINTS = ("", "na", "mean", "point", "forecast", "yhat", "prediction")
_TAILS = {0.1, 0.5, 1, 2, 2.5, 97.5, 98, 99, 99.5, 99.9}
_EXTREMES = r"(?:(?:(?P<model>.+)[-_ ])?(?:q|ql|quantile)[-_ ]?)?[01](?:[.,]0+)?"


class Quantile(NamedTuple):
    model: str
    """As the name spells it, or "" if it names none."""
    probability: float
    column: str


class Bounds(NamedTuple):
    """An interval whose names do not say what it covers."""

    model: str
    lower: str
    upper: str

    def at(self, level: float) -> list[Quantile]:
        share = level / 100
        return [Quantile(self.model, (1 - share) / 2, self.lower), Quantile(self.model, (1 + share) / 2, self.upper)]


class Spellings:
    """What some columns' names say."""

    def __init__(self, columns: Iterable[str]) -> None:
        left = [column for column in columns if re.search(r"\d|lo|hi|upper|median", column_key(column))]
        self.quantiles = [_plain(column, found) for column, found in _matches(_PLAIN, left)]
        self.bounds: list[Bounds] = []
        self.doubtful: list[str] = []
        """Columns that may hold quantiles, and are not taken to."""
        self.columns = {quantile.column for quantile in self.quantiles}
        """All that hold quantiles or bounds, the least and greatest value included."""
        self._add_pairs([column for column in left if column not in self.columns])
        self._add_percentiles([column for column in left if column not in self.columns])
        models = {column_key(quantile.model) for quantile in self.quantiles}
        self.columns |= {c for c, found in _matches([_EXTREMES], left) if column_key(found["model"] or "") in models}

    def _add_pairs(self, columns: list[str]) -> None:
        pairs: dict[tuple[str, str | None], dict[bool, tuple[str, str]]] = defaultdict(dict)
        for column, found in _matches(_SIDES, columns):
            model = found["model"] or ""
            pairs[column_key(model), found.groupdict().get("level")][_is_lower(found)] = model, column
        for (_, level), sides in pairs.items():
            if len(sides) < 2:
                self.doubtful += [column for _, column in sides.values()]
                continue
            bounds = Bounds(sides[True][0], sides[True][1], sides[False][1])
            self.columns |= {bounds.lower, bounds.upper}
            if level is None:
                self.bounds.append(bounds)
            else:
                self.quantiles += bounds.at(float(level))

    def _add_percentiles(self, columns: list[str]) -> None:
        sets: dict[str, dict[str, str]] = defaultdict(dict)
        for column, found in _matches(_PERCENTILES, columns):
            sets[found["model"] or ""][column] = found["percent"]
        for model, digits in sets.items():
            percents = _percents(digits)
            is_round = all(percent % 5 == 0 or percent in _TAILS for percent in percents.values())
            if len(percents) > 1 and 50 <= max(percents.values()) <= 100 and (is_round or len(percents) >= 99):
                self.columns |= percents.keys()
                self.quantiles += [Quantile(model, p / 100, column) for column, p in percents.items() if 0 < p < 100]
            else:
                self.doubtful += [column for column, percent in percents.items() if len(percents) < 3 and percent >= 10]


def _matches(patterns: Iterable[str], columns: Iterable[str]) -> Iterator[tuple[str, re.Match[str]]]:
    for column in columns:
        each = (re.fullmatch(pattern, column.strip(), re.IGNORECASE) for pattern in patterns)
        if found := next(filter(None, each), None):
            yield column, found


def _is_lower(found: re.Match[str]) -> bool:
    return found["side"].lower().startswith("lo")


def _plain(column: str, found: re.Match[str]) -> Quantile:
    said = found.groupdict()
    if "level" in said:
        probability = (1 + float(said["level"]) / (-100 if _is_lower(found) else 100)) / 2
    elif "percent" in said:
        probability = float(said["percent"]) / 100
    else:
        probability = float(said.get("probability", "0.5").replace(",", "."))
    return Quantile(said.get("model") or "", probability, column)


def _percents(digits: dict[str, str]) -> dict[str, float]:
    """Three digits are thousandths, as in q025 and q975. One digit counts only beside its mirror: q5 with q95."""
    all_thousandths = all(re.fullmatch(r"\d{3}", text) for text in digits.values())
    percents = {
        column: float(text) / (10 if re.fullmatch(r"\d{3}", text) and (text != "100" or all_thousandths) else 1)
        for column, text in digits.items()
    }
    return {c: p for c, p in percents.items() if len(digits[c]) > 1 or 100 - p in percents.values()}


def probabilities_of(labels: Sequence[str]) -> dict[str, float | None]:
    """For rows that are labelled as columns would be named: q10, 90%. None is a point forecast. Others are left out."""
    found: dict[str, float | None] = {label: None for label in labels if column_key(label) in _POINTS}
    found |= {label: 0.5 for label in labels if column_key(label) == "median"}
    return found | {quantile.column: quantile.probability for quantile in Spellings(labels).quantiles}


def by_probability(found: Iterable[tuple[float, str]]) -> dict[float, str]:
    """The columns in rising order, if each stands for a quantile of its own."""
    quantiles: dict[float, str] = {}
    for probability, column in sorted(found):
        if not 0 < probability < 1 or quantiles.setdefault(round(probability, 10), column) != column:
            raise InputError(
                f"The column {column!r} does not stand for a quantile of its own between 0 and 1. "
                "Name the quantiles: quantile_cols={0.1: ..., 0.9: ...}."
            )
    if len(quantiles) > MAX_QUANTILES:
        raise InputError(f"{len(quantiles):,} quantiles is past the limit of {MAX_QUANTILES:,}. Use quantile_cols=...")
    return quantiles
