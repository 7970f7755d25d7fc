"""Where one model's values are: its point forecast, its quantiles and its draws."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count, takewhile

import pyarrow as pa

from aheadscore.columns.header import numbers_among, quantity_of
from aheadscore.columns.keys import KeySearch
from aheadscore.columns.parts import Columns, InColumns, InRows
from aheadscore.columns.quantiles import Bounds, Quantile, Spellings, by_probability, probabilities_of
from aheadscore.columns.rules import NAMES, WEAK_NAMES
from aheadscore.errors import Doubt, InputError, listing
from aheadscore.read.base import Kind, Window, column_key
from aheadscore.read.cells import MISSING, as_text

PROPHETS_LEVEL = 80
FEWEST_DRAW_COLUMNS = 10


def _numbered_draws(columns: Sequence[str]) -> tuple[str, ...]:
    """skforecast's pred_boot_0 and on, or Darts' y_s0 and on if they are too many to be a few models' seeds."""
    firsts = [name.removesuffix("0") for name in columns if name.endswith("_s0") or name == "pred_boot_0"]
    if len(firsts) != 1:
        return ()
    found = tuple(takewhile(set(columns).__contains__, (f"{firsts[0]}{number}" for number in count())))
    return found if len(found) >= FEWEST_DRAW_COLUMNS or firsts == ["pred_boot_"] else ()


class ValueSearch:
    def __init__(self, keys: KeySearch, window: Window | None) -> None:
        self._search, self._header, self._window = keys, keys.header, window
        header, self._source, self._options = keys.header, keys.header.source, keys.header.options
        named = (self._options.quantile_cols or {}).items()
        self._named = [(probability, header.require(name, "quantile_cols")) for probability, name in named]
        apart = {*keys.columns.keys, keys.columns.actual, *header.of_producer("other"), *header.ignored}
        self._spellings = Spellings(column for column in self._source.columns if column not in apart)
        self.spelled = self._spellings.columns
        """The columns whose names say that they hold quantiles or bounds."""
        self.models = list(dict.fromkeys(quantile.model for quantile in self._spellings.quantiles if quantile.model))
        """Those that the names of quantiles mention."""
        if keys.draw_label and keys.quantile_label:
            raise InputError("A row holds either a quantile or a draw. Pass one of quantile_col and draw_col.")
        lists = [column for column in (keys.draw_label, *header.by_name("draws")) if column in self._source.lists]
        self._draw_columns = () if lists or keys.draw_label else _numbered_draws(header.values())
        self.spelled |= set(self._draw_columns)
        self._draws = next(iter([*lists, *(f"{name[:-1]}{{draw}}" for name in self._draw_columns[:1])]), None)
        self._draw_label = None if keys.draw_label in self._source.lists else keys.draw_label
        self.label = self._draw_label or keys.quantile_label or self._producers_label()
        """For quantiles or draws in rows, the column that says which a row holds."""

    @property
    def has_nameless(self) -> bool:
        """Whether there are quantiles or draws whose names mention no model."""
        return self._options.task == "forecasting" and bool(self._draws or self._quantiles(None, alone=True)[0])

    def _producers_label(self) -> str | None:
        """A hub's column may also number draws or name categories, so its values decide."""
        for column in self._header.of_producer("quantile"):
            labels = self._source.distinct({column: Kind.ID}, self._window)[0].drop_null().to_pylist()
            filled = [label for label in labels if column_key(str(label)) not in MISSING]
            numbers = numbers_among(filled)
            if 0 < len(numbers) == len(filled) and ((numbers > 0) & (numbers < 1)).all():
                return column
        return None

    def of(self, keys: Columns, model: str | None, alone: bool) -> Columns:
        """The keys with a model's values. Only a model that is `alone` gets those whose names mention no model."""
        found = replace(keys, name=keys.name or model)
        if self._search.steps:
            found = self._with_steps_in_columns(found, self._search.step_pattern or "")
        elif model in self._source.lists:
            found = replace(found, draws=model)
        elif self._options.task == "classification":
            found = replace(found, forecast=model)
        else:
            found = self._with_quantiles(found, model, alone)
        if self.label:
            found = self._with_rows(found, self.label)
        quantity = keys.quantity or (model and quantity_of(model))
        found = self._with_unused_actuals(found)
        return replace(found, name=found.name or found.forecast or found.draws, quantity=quantity)

    def _with_quantiles(self, keys: Columns, model: str | None, alone: bool) -> Columns:
        quantiles, notes = self._quantiles(model, alone)
        has_point = model in self._source.columns and model not in (keys.actual, self._search.columns.quantity)
        draws = self._draws if self._gets_nameless(model, alone) else None
        forecast = model if has_point else None if draws else quantiles.get(0.5)
        found = replace(keys, forecast=forecast, quantiles=quantiles, notes=notes)
        return replace(found, draws=draws, draw_columns=self._draw_columns) if draws else found

    def _gets_nameless(self, model: str | None, alone: bool) -> bool:
        """Whether quantiles and draws that mention no model are this one's."""
        usual = [column for column in self._source.columns if column_key(column) in NAMES["forecast"]]
        usual += self._header.of_producer("forecast")
        rivals = set(usual) - self._header.set_aside
        return model in usual or (alone and all(column_key(name) == WEAK_NAMES["forecast"] for name in rivals))

    def _quantiles(self, model: str | None, alone: bool) -> tuple[dict[float, str], tuple[str, ...]]:
        """Also notes on the columns that may be this model's and are left unscored."""
        if self._options.quantile_cols is not None:
            return by_probability(self._named), ()
        found, bounds = self._own(model)
        nameless = not found and self._gets_nameless(model, alone)
        if nameless:
            found = [quantile for quantile in self._spellings.quantiles if not quantile.model]
            bounds = bounds or [pair for pair in self._spellings.bounds if not self._is_a_model(pair.model)]
        notes = []
        for pair in bounds:
            if level := self._level(pair):
                known = {round(quantile.probability, 10) for quantile in found}
                found += [quantile for quantile in pair.at(level) if round(quantile.probability, 10) not in known]
            else:
                notes.append(
                    f"{pair.lower!r} and {pair.upper!r} were not scored, as their names do not say what they cover. "
                    "Give that in percent, such as level=90."
                )
        if nameless and not found and (left := self._left_over(model)):
            notes.append(
                f"Not scored, as it is not clear that they are this forecast's quantiles: {listing(left, most=4)}. "
                "If they are, name them with quantile_cols, each by its probability."
            )
        return by_probability((quantile.probability, quantile.column) for quantile in found), tuple(notes)

    def _own(self, model: str | None) -> tuple[list[Quantile], list[Bounds]]:
        """The quantiles and bounds whose names mention the model."""
        names = {column_key(model)} if model else set()
        if model and not self._is_a_model(quantity_of(model), also_by_quantity=False):
            names.add(column_key(quantity_of(model)))
        return (
            [quantile for quantile in self._spellings.quantiles if column_key(quantile.model) in names],
            [pair for pair in self._spellings.bounds if column_key(pair.model) in names],
        )

    def _is_a_model(self, name: str, also_by_quantity: bool = True) -> bool:
        """Whether the start of a quantile's name is that of some column other than the actuals."""
        columns = [column for column in self._source.columns if column != self._search.columns.actual]
        known = [*columns, *(map(quantity_of, columns) if also_by_quantity else ())]
        return column_key(name) in map(column_key, known)

    def _left_over(self, model: str | None) -> list[str]:
        orphans = [q.column for q in self._spellings.quantiles if q.model and not self._is_a_model(q.model)]
        unused = set(self._header.unused()) - {model}
        return [column for column in (*orphans, *self._spellings.doubtful) if column in unused]

    def _level(self, bounds: Bounds) -> float | None:
        if self._options.level:
            return self._options.level
        if column_key(bounds.model) == "yhat":
            return PROPHETS_LEVEL
        for column in self._header.of_producer("level"):
            shares = self._source.distinct({column: Kind.NUMBER}, self._window)[0].drop_null().to_pylist()
            if len(shares) > 1:
                finding = f"The intervals of {self._source.name} cover different shares, {listing(sorted(shares))}."
                where = {**(self._options.where or {}), column: float(max(shares))}
                raise Doubt(finding, "Keep those of one with where=...", [{"where": where}])
            if shares:
                return round(100 * float(shares[0]), 6)
        return next(filter(None, (layout.level for layout in self._header.layouts)), None)

    def _with_steps_in_columns(self, keys: Columns, pattern: str) -> Columns:
        if self._named:
            raise InputError(
                "quantile_cols names one column for each quantile, and step_cols needs one for each step too. "
                "Name those columns after their step's, as h1_q0.1 and h1_q0.9 are after h1."
            )
        steps: dict[int, dict[str, str]] = {}
        quantiles: dict[float, str] = {}
        notes: tuple[str, ...] = ()
        for step, column in self._search.steps.items():
            own, own_notes = self._quantiles(column, alone=False) if any(self._own(column)) else ({}, ())
            quantiles |= {probability: f"{pattern} at {probability:g}" for probability in own}
            steps[step] = {pattern: column} | {quantiles[probability]: name for probability, name in own.items()}
            notes = notes or own_notes
        shape = InColumns(steps, padded=any(layout.step_cols == pattern for layout in self._header.layouts))
        return replace(keys, forecast=pattern, quantiles=dict(sorted(quantiles.items())), in_columns=shape, notes=notes)

    def _with_rows(self, found: Columns, label: str) -> Columns:
        value = found.forecast
        if value is None or self._options.task == "classification":
            raise InputError(
                "Quantiles and draws in rows need a column of forecast numbers: forecast_col=..., and no classifier."
            )
        if not (found.time or found.origin or found.id):
            raise InputError(
                f"Which rows of {self._source.name} belong to one forecast is told by their time, and there is no "
                "time column. Name it with time_col=..."
            )
        found = replace(found, quantiles={}, draws=None, draw_columns=(), notes=())
        if self._draw_label:
            return replace(found, forecast=None, draws=value, in_rows=InRows(label, value))
        words = self._words(found, label)
        labels = self._labels(found, label, words)
        numbers = [float(number) for number in labels if number is not None and number == number]
        whole = 100 if numbers and max(numbers) > 1 and not any(0 < number < 1 for number in numbers) else 1
        if outside := [number for number in numbers if not 0 <= number <= whole]:
            raise InputError(
                f"quantile_col must hold probabilities, and {label!r} holds {listing(sorted(outside), most=3)}. "
                "Keep the rows of quantiles with where=..., or use draw_col if it numbers draws."
            )
        # Seven digits are what a probability keeps in 32 bits.
        shares = {number: float(f"{number / whole:.7g}") for number in numbers if 0 < number < whole}
        names = {number: f"{value} at {share:.7g}" for number, share in shares.items()}
        quantiles = by_probability((shares[number], name) for number, name in names.items())
        found = replace(found, quantiles=quantiles, in_rows=InRows(label, value, names, whole / 2, words))
        if len(numbers) < len(labels):
            return replace(found, notes=(f"Rows with no probability in {label!r} were taken as the point forecast.",))
        return replace(found, forecast=quantiles.get(0.5) if quantiles else value)

    def _words(self, found: Columns, label: str) -> dict[str, float | None] | None:
        """What each label stands for, if they are text that is not just a number."""
        if label in self._source.numeric:
            return None
        rows = self._header.distinct({label: Kind.ID}, found.time or found.origin, self._window)
        texts = sorted(set(as_text(rows[label]).drop_null().to_pylist()))
        words = probabilities_of(texts)
        return words if any(words.values()) and len(words) == len(texts) else None

    def _labels(self, found: Columns, label: str, words: Mapping[str, float | None] | None) -> list[float | None]:
        """The different labels on one model's rows. None is that of a point forecast."""
        wanted = {label: Kind.ID if words else Kind.NUMBER} | ({found.model: Kind.ID} if found.model else {})
        rows = self._header.distinct(wanted, found.time or found.origin, self._window)
        if words:
            labels = [words.get(text) for text in as_text(rows[label]).to_pylist()]
        else:
            labels = rows[label].cast(pa.float64(), safe=False).to_pylist()
        models = as_text(rows[found.model]).to_pylist() if found.model else [found.name] * len(labels)
        return [each for each, model in zip(labels, models, strict=True) if model == found.name]

    def _with_unused_actuals(self, found: Columns) -> Columns:
        unused = [c for c in self._header.values() if column_key(c) in NAMES["actual"] and c in self._source.numeric]
        if found.actual or found.actual_at_origin or not unused:
            return found
        note = f"{unused[0]!r} in the forecasts was not used, as the actuals are in another column."
        return replace(found, passed_over=unused[0], notes=(*found.notes, note))
