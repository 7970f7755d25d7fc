"""The models in a table of forecasts: side by side in columns, or one below the other in rows."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pyarrow as pa

from aheadscore.columns.header import DOUBTFUL_NAMES, NAMES, USUAL_NAMES, are_probabilities, match, quantity_of
from aheadscore.columns.keys import KeySearch
from aheadscore.columns.parts import Columns, TimeRange
from aheadscore.columns.repeats import forecast_one_thing, several_models
from aheadscore.columns.values import ValueSearch
from aheadscore.errors import InputError, did_you_mean, listing
from aheadscore.options import Options
from aheadscore.read.base import Kind, Source, column_key
from aheadscore.read.cells import as_text

_LIKE_A_FORECAST = re.compile(r"pred|forecast|fcst|hat\b|prob|score|^value$")
_LIKE_A_STEP = re.compile(r"(?i)((?:(?<![a-z])(?:f?h|step|lead|horizon)[-_ ]?)|(?<![a-z])[a-z]\+)\d+$")

Taking = Literal["one", "several", "all"]
"""Where no option names the models: exactly one; any number, unless one has a usual name; or all that could be."""


def find_columns(source: Source, options: Options, has_actuals: bool = False, extra: Collection[str] = ()) -> Columns:
    """The columns of a table that holds one model. `extra` columns play no part."""
    return find_models(source, options, has_actuals, extra)[0]


def find_models(
    source: Source,
    options: Options,
    actuals: Source | bool = False,
    extra: Collection[str] = (),
    *,
    names: Sequence[str] = (),
    taking: Taking = "one",
    span: TimeRange | None = None,
) -> list[Columns]:
    """The columns of each model: of those in `names`, in that order, or else of those that the options lead to.

    `actuals` is the table of actuals or, where that is not open, whether there is one.
    Where the header does not tell, rows within `span` are looked at.
    """
    search = _ModelSearch(KeySearch(source, options, actuals, extra, names), names, taking, span)
    return search.models()


class _ModelSearch:
    def __init__(self, keys: KeySearch, names: Sequence[str], taking: Taking, span: TimeRange | None) -> None:
        self._search, self._names, self._taking = keys, list(names), taking
        self._header, self._keys = keys.header, keys.columns
        self._source, self._options = keys.header.source, keys.header.options
        self._window = keys.columns.window(span)
        self._values = ValueSearch(keys, self._window)
        self._every_column = False
        """Whether a column with a usual name is one model among others. Models in rows share one column."""

    def models(self) -> list[Columns]:
        self._check_keys()
        named = list(self._header.as_typed(self._options.forecast_cols))
        in_rows = self._models_in_rows(named)
        if self._names and self._names != in_rows:
            named = self._names
        elif in_rows:
            named = [name for name in named if self._model_named(name)]
        self._every_column = self._taking == "all" and not in_rows
        in_columns = self._models_in_columns(named, one=bool(in_rows) or (self._taking == "one" and not self._names))
        self._check_actual()
        if not in_rows:
            return [self._values.of(self._keys, name, alone=len(in_columns) == 1) for name in in_columns]
        if len(in_rows) > 1 and self._taking == "one" and self._names != in_rows:
            raise InputError(f"The rows of {self._source.name} cannot be pooled. {self._several(in_rows)}")
        keys = replace(self._keys, model=self._search.model)
        return [self._values.of(replace(keys, name=name), in_columns[0], alone=True) for name in in_rows]

    def _several(self, names: Sequence[str]) -> str:
        return several_models(self._search.model or "", names)

    def _check_keys(self) -> None:
        keys = self._keys
        if keys.origin and not (keys.time or keys.step):
            raise InputError(
                f"There is an origin column ({keys.origin!r}) but no time column in {self._header.listed}. Name the "
                "column of the moment forecast with time_col=..., or that of the steps ahead with step_col=..."
            )
        if not (keys.actual or keys.actual_at_origin or self._search.has_actuals):
            raise self._no_actuals()

    def _no_actuals(self) -> InputError:
        return InputError(
            f"There is no column of actuals in {self._header.listed}. "
            "Name it with actual_col=..., or pass a table of actuals."
        )

    def _check_actual(self) -> None:
        """`target` is the actual only if no column is left that could be."""
        header, target = self._header, self._keys.actual or self._keys.actual_at_origin
        if self._search.actuals and target and match(self._search.actuals.columns, target):
            return  # then that table settles it
        if target and self._keys.actual_in_doubt and (others := header.could_be_actuals(self._free_values(), target)):
            if self._options.task == "forecasting" and target not in self._source.numeric:
                raise self._no_actuals()
            raise header.doubt_about_actual(target, others)

    def _models_in_rows(self, named: Sequence[str]) -> list[str]:
        """No names if the rows are all of one model.

        A plain table for one model is not searched: rows that overlap are refused later, and the column is named then.
        """
        column, keys = self._search.model, self._keys
        not_columns = [name for name in named if not self._model_named(name)]
        repeats_are_refused = self._options.task == "forecasting" and keys.time and not self._values.label
        asked = self._options.model_col or self._names or not_columns or self._taking != "one"
        if column is None or (repeats_are_refused and not asked):
            return []
        found = self._header.distinct({column: Kind.ID}, keys.time or keys.origin, self._window)[0]
        names = sorted({name or "" for name in as_text(found).to_pylist()})  # in one order wherever the table is
        if wanted := self._names or not_columns:
            if set(wanted) <= set(names) and (len(names) > 1 or not all(map(self._model_named, wanted))):
                return wanted
            if unknown := [name for name in wanted if name not in names and not self._model_named(name)]:
                known = [*filter(None, names), *self._source.columns]
                raise InputError(
                    f"There is no model {unknown[0]!r} in {self._header.listed}, and whose {column!r} holds "
                    f"{listing(filter(None, names))}.{did_you_mean(unknown[0], known)}"
                )
        if len(names) < 2:
            return []
        if not self._options.model_col:
            row_keys = (*keys.series, keys.id) if keys.id else keys.keys  # two models may log one event a second apart
            identity = (*row_keys, *filter(None, [self._values.label]))
            if not forecast_one_thing(self._source, column, identity, keys.actual, self._window):
                return []
        if "" in names:
            raise InputError(f"Some rows of {self._source.name} have no model in {column!r}. Fill or drop them.")
        return names

    def _model_named(self, name: str) -> str | None:
        """A column, or the name that a model's quantiles share."""
        column = self._header.match(name)
        if column in (None, self._keys.actual) or self._header.options.actual_col == name:
            return match(self._values.models, name) or column
        return column

    def _models_in_columns(self, named: Sequence[str], one: bool) -> list[str | None]:
        """None stands for a model that has only quantiles or draws, whose names do not tell its own."""
        if self._search.step_pattern:
            if named:
                raise InputError(f"With step_cols the forecasts are in the columns of the steps, not in {named[0]!r}.")
            return [self._search.step_pattern]
        for name in named:
            if not self._model_named(name):
                raise self._header.lacks(name, "forecast_col")
        found = [self._model_named(name) or name for name in named] or self._guesses()
        if not named:
            self._refuse_steps_as_models(found)
        if len(found) > 1 and (one or (not named and self._in_doubt(found))):
            raise self._which(found, bool(named))
        self._header.claim(*found)
        if not found and not self._values.has_nameless:
            raise InputError(f"There is no column of forecasts in {self._header.listed}. Name it with forecast_col=...")
        return [*found] or [None]

    def _refuse_steps_as_models(self, found: Sequence[str]) -> None:
        """Columns such as h1 and h2 would otherwise be ranked, each against the actual of its row."""
        patterns = [_LIKE_A_STEP.sub(r"\1{step}", name) for name in found]
        pattern = max(patterns, key=patterns.count, default="")
        if patterns.count(pattern) > 1:
            steps = [name for name, own in zip(found, patterns, strict=True) if own == pattern]
            raise InputError(
                f"{listing(steps, most=3)} in {self._source.name} look like the steps of one forecast. If so, pass "
                f"step_cols={pattern!r}. If they are models, name them: forecast_col={found[0]!r}, or a list to rank."
            )

    def _free_values(self) -> list[str]:
        return [column for column in self._header.values() if column not in self._values.spelled]

    def _guesses(self) -> list[str]:
        header = self._header
        usual = header.by_name("forecast")
        by_producer = any(header.of_producer("forecast")) or any(layout.fitted_unmarked for layout in header.layouts)
        if usual and (not self._every_column or by_producer):
            return usual
        values = [column for column in self._free_values() if column_key(column) not in NAMES["actual"]]
        values += filter(None, [header.match(self._options.baseline_col)] if self._every_column else [])
        numbers = [column for column in values if column in self._source.numeric or column in usual]
        taken = [*numbers, *map(quantity_of, numbers), *filter(None, header.set_aside)]
        models = [*numbers, *(name for name in self._values.models if column_key(name) not in map(column_key, taken))]
        if models := [name for name in models if name in usual or not self._is_a_feature(name, len(models))]:
            return models
        if self._values.has_nameless:
            return []
        return numbers or self._named_after_actuals() or (values if len(values) == 1 else [])

    def _is_a_feature(self, name: str, candidates: int) -> bool:
        """Whether the actuals have this column too. If it is all that they have, it must also hold their values."""
        actuals = self._search.actuals
        theirs = actuals and name not in self._values.models and match(actuals.columns, name)
        if not (actuals and theirs):
            return False
        keys = {match(actuals.columns, key) for key in self._keys.keys}
        if candidates == 1 or actuals.numeric - keys - set(actuals.index) != {theirs}:
            return True
        own = self._header.first_numbers(name).astype(np.float32)
        met = np.zeros(len(own), bool)
        for batch in actuals.batches({theirs: Kind.NUMBER}):
            met |= np.isin(own, batch[theirs].cast(pa.float32(), safe=False).to_numpy())
        return 2 * int(met.sum()) >= len(own)

    def _named_after_actuals(self) -> list[str]:
        """sktime and Darts give a forecast the name of what it forecasts."""
        keys, actuals = self._keys, self._search.actuals
        if keys.actual is None or not self._search.has_actuals or column_key(keys.actual) == "actual":
            return []
        swapped = actuals and any(column_key(column) in USUAL_NAMES["forecast"] for column in actuals.columns)
        in_both = actuals and match(actuals.columns, keys.actual) and not swapped
        if not (in_both or (keys.indexed and not self._options.actual_col)):
            return []
        self._keys = replace(keys, actual=None, actual_in_doubt=False)
        return [keys.actual]

    def _in_doubt(self, found: Sequence[str]) -> bool:
        """Whether columns that were not named may be something else than models of one quantity."""
        header, actuals = self._header, self._search.actuals
        if self._options.task == "classification" and self._options.threshold is None:
            return not all(map(self._holds_probabilities, found))
        if header.of_producer("forecast") or self._options.quantile_cols:
            return True
        if actuals and sum(bool(match(actuals.columns, quantity_of(name))) for name in found) > 1:
            return True
        return not self._every_column and bool(header.by_name("forecast") or header.doubtful("forecast"))

    def _holds_probabilities(self, column: str) -> bool:
        return column in self._source.columns and are_probabilities(self._header.first_numbers(column))

    def _which(self, found: Sequence[str], named: bool) -> InputError:
        classes = self._options.task == "classification"

        def unlikeness(name: str) -> tuple[bool, ...]:
            key = column_key(name)
            unfit = classes and not self._holds_probabilities(name)
            return unfit, not _LIKE_A_FORECAST.search(key), key == DOUBTFUL_NAMES["forecast"]

        part = "classifier's score" if classes else "forecast"
        cause = "forecast_col names several models" if named else f"Several columns of {self._source.name}"
        likeliest, mean = min(found, key=unlikeness), self._header.doubtful("forecast")
        either = f" or forecast_col={mean!r}" if mean in found and unlikeness(likeliest) == (False, True, False) else ""
        return InputError(
            f"{cause}{'' if named else f' could be the {part}'}: {listing(found)}. "
            f"Say which to score: forecast_col={likeliest!r}{either}."
        )
