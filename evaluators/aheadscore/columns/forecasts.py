"""The models in a table of forecasts: side by side in columns, or one below the other in rows."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Literal

from aheadscore.columns import proposals
from aheadscore.columns.actuals import rivals_of_target
from aheadscore.columns.doubts import check_horizon
from aheadscore.columns.header import are_probabilities, match, quantity_of
from aheadscore.columns.keys import KeySearch
from aheadscore.columns.parts import Columns, TimeRange
from aheadscore.columns.repeats import SharedRows
from aheadscore.columns.rules import NAMES, USUAL_NAMES
from aheadscore.columns.values import ValueSearch
from aheadscore.errors import Doubt, InputError, did_you_mean, listing
from aheadscore.options import Options
from aheadscore.read.base import Kind, Source, column_key
from aheadscore.read.cells import as_text

_LIKE_A_STEP = re.compile(r"(?i)((?:(?<![a-z])(?:f?h|step|lead|horizon)[-_ ]?)|(?<![a-z])[a-z]\+)\d+$")

Taking = Literal["one", "several", "any", "all"]
"""Where no option names the models: one; several in a producer's layout; any number, unless one has a usual name;
or all that could be."""


def find_columns(source: Source, options: Options, actuals: bool = False, extra: Collection[str] = ()) -> Columns:
    """The columns of a table that holds one model. `extra` columns play no part."""
    return find_models(source, options, actuals, extra)[0]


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

    def models(self) -> list[Columns]:
        header, keys = self._header, self._keys
        if keys.origin and not (keys.time or keys.step):
            finding = f"There is an origin, {keys.origin!r}, but no time or step is known in {header.listed}."
            steps = [{"step_col": name} for name in header.unused() if proposals.is_like("step", name)]
            raise Doubt(finding, "Name one with time_col or step_col.", [*steps, *proposals.for_time(header, keys)])
        named = list(header.as_typed(self._options.forecast_cols))
        in_rows = self._models_in_rows(named)
        if self._names and self._names != in_rows:
            named = self._names
        elif in_rows:
            named = [name for name in named if self._model_named(name)]
        self._settle_actual(named)
        in_columns = self._models_in_columns(named, "one" if in_rows else "all" if self._names else self._taking)
        if (target := self._search.weak_actual) and (rivals := rivals_of_target(header, target, self._free_values())):
            found = [target, *rivals]
            raise header.several("actual", found, proposals.for_actual(header, found, in_columns[0]))
        check_horizon(header, self._keys)
        keys = replace(self._keys, label=self._keys.label if self._keys.label in header.unused() else None)
        if not in_rows:
            return [self._noted(self._values.of(keys, name, alone=len(in_columns) == 1), named) for name in in_columns]
        model = str(self._search.model)
        if len(in_rows) > 1 and self._taking == "one" and self._names != in_rows:
            finding = f"The column {model!r} of {self._source.name} names several models: {listing(in_rows)}."
            one = {"where": {**(self._options.where or {}), model: in_rows[0]}}
            raise Doubt(finding, "Keep one with the option where, or rank them.", [one], self._options.ignoring(model))
        return [self._values.of(replace(keys, model=model, name=name), in_columns[0], alone=True) for name in in_rows]

    def _noted(self, model: Columns, named: Sequence[str]) -> Columns:
        """The model, with a note on the numbers that were passed over for its usual name."""
        left = [name for name in self._free_values() if name in self._source.numeric and name != model.passed_over]
        if not left or named or self._has_producers_forecast():
            return model
        note = f"Other numbers were not scored: {listing(left, most=6)}. If they are models too, rank them."
        return replace(model, notes=(*model.notes, note))

    def _has_producers_forecast(self) -> bool:
        return bool(self._header.of_producer("forecast")) or any(one.fitted_unmarked for one in self._header.layouts)

    def _settle_actual(self, named: Sequence[str]) -> None:
        """With no table of actuals, they are the only numbers left beside a forecast that is known by its name."""
        header, keys = self._header, self._keys
        if keys.actual or keys.actual_at_origin or self._search.has_actuals:
            return
        usual = header.by_name("forecast")
        left = [name for name in self._free_values() if name not in usual]
        numbers = [] if self._has_producers_forecast() and len(usual) == 1 and len(left) > 1 else header.numbers(left)
        is_known = named or (usual and self._taking != "all")
        if is_known and len(numbers) == 1 and not self._search.steps:
            header.claim(*numbers)
            self._keys = replace(keys, actual=numbers[0])
            return
        found = [*numbers, *(name for name in header.holding(left, "text", "flags") if len(header.labels(name)) == 2)]
        if len(found) < (1 if named or usual or self._search.steps or self._values.spelled else 2):
            raise InputError(f"There is no column of actuals in {header.listed}. Add one, or pass a table of actuals.")
        found = list(dict.fromkeys(found))
        forecast = header.match(next(iter([*named, *usual]), None))
        raise header.several("actual", found, proposals.for_actual(header, found, forecast))

    def _models_in_rows(self, named: Sequence[str]) -> list[str]:
        """The models' names, or none if the rows are all of one model."""
        column, keys = self._search.model, replace(self._keys, step=None) if self._search.steps else self._keys
        if column is None:
            return []
        not_columns = [name for name in named if not self._model_named(name)]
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
        are_events = self._options.task == "classification" and not (keys.origin or keys.step or keys.series)
        if not self._options.model_col and (keys.id or not are_events):
            row_keys = (*keys.series, keys.id) if keys.id else keys.keys  # two models may log one event a second apart
            identity = (*row_keys, *filter(None, [self._values.label]))
            if not SharedRows(self._source, keys, identity, [column], self._window).are_of_one_thing(column):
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

    def _models_in_columns(self, named: Sequence[str], taking: Taking) -> list[str | None]:
        """The models' names. None stands for one that has only quantiles or draws, whose names do not tell its own."""
        header = self._header
        if self._search.step_pattern:
            if named:
                raise InputError(f"With step_cols the forecasts are in the columns of the steps, not in {named[0]!r}.")
            return [self._search.step_pattern]
        for name in named:
            if not self._model_named(name):
                raise header.lacks(name, "forecast_col")
        found = [self._model_named(name) or name for name in named] or self._unnamed(taking)
        if len(found) > 1 and named and taking == "one":
            raise InputError(
                f"forecast_col names {listing(found)}, but one model is scored here. Keep one, or rank them."
            )
        if len(found) > 1 and not named:
            self._check_are_models(found, taking)
        header.claim(*found)
        if not found and not self._values.has_nameless:
            raise InputError(f"There is no column of forecasts in {header.listed}.")
        return [*found] or [None]

    def _free_values(self) -> list[str]:
        return [column for column in self._header.values() if column not in self._values.spelled]

    def _unnamed(self, taking: Taking) -> list[str]:
        """The columns with a usual name, or else the numbers that are left, and the models that only quantiles name."""
        header, usual = self._header, self._header.by_name("forecast")
        if usual and (taking != "all" or self._has_producers_forecast()):
            return usual
        values = [column for column in self._free_values() if column_key(column) not in NAMES["actual"]]
        values += filter(None, [header.match(self._options.baseline_col)] if taking == "all" else [])
        numbers = [column for column in values if column in usual or column in header.numbers(values)]
        taken = [*numbers, *map(quantity_of, numbers), *filter(None, header.set_aside)]
        models = [*numbers, *(name for name in self._values.models if column_key(name) not in map(column_key, taken))]
        if models := [name for name in models if name in usual or not self._is_a_feature(name, len(models), taking)]:
            return models
        if self._values.has_nameless:
            return []
        return numbers or self._named_after_actuals() or (header.holding(values, "text") if len(values) == 1 else [])

    def _is_a_feature(self, name: str, candidates: int, taking: Taking) -> bool:
        """Whether the actuals have this column too. If it is all that they have, a forecast may be named after it."""
        actuals = self._search.actuals
        theirs = actuals and name not in self._values.models and match(actuals.columns, name)
        if not (actuals and theirs):
            return False
        others = actuals.numeric - {theirs, *actuals.index, *(match(actuals.columns, key) for key in self._keys.keys)}
        is_backtest = any(layout.fitted_before_origin for layout in self._header.layouts)  # which repeats the actuals
        return candidates == 1 or bool(others) or taking == "all" or is_backtest

    def _named_after_actuals(self) -> list[str]:
        """sktime and Darts give a forecast the name of what it forecasts."""
        keys, actuals = self._keys, self._search.actuals
        if keys.actual is None or not self._search.has_actuals or column_key(keys.actual) == "actual":
            return []
        swapped = actuals and any(column_key(column) in USUAL_NAMES["forecast"] for column in actuals.columns)
        in_both = actuals and match(actuals.columns, keys.actual) and not swapped
        if not (in_both or (keys.indexed and not self._options.actual_col)):
            return []
        self._keys = replace(keys, actual=None)
        return [keys.actual]

    def _check_are_models(self, found: Sequence[str], taking: Taking) -> None:
        """Several columns that no option names must surely be models of one quantity."""
        header, options, actuals = self._header, self._options, self._search.actuals
        patterns = [_LIKE_A_STEP.sub(r"\1{step}", name) for name in found]
        pattern = max(patterns, key=patterns.count)
        in_layout = any(layout.models_in_columns for layout in header.layouts)
        in_doubt = (
            patterns.count(pattern) > 1  # h1 and h2 are steps
            or taking == "one"
            or (taking == "several" and not in_layout)
            or (taking != "all" and header.by_name("forecast"))
            or header.of_producer("forecast")
            or options.quantile_cols
            or (actuals and sum(bool(match(actuals.columns, quantity_of(name))) for name in found) > 1)
        )
        if options.task == "classification" and options.threshold is None:
            in_doubt = in_doubt or not all(
                c in self._source.columns and are_probabilities(header.some_numbers(c)) for c in found
            )
        if in_doubt:
            as_steps = [{"step_cols": pattern}] if patterns.count(pattern) > 1 else []
            answers = proposals.for_forecast(header, found, self._keys.actual, taking != "one", actuals)
            raise header.several("forecast", found, [*as_steps, *answers])
