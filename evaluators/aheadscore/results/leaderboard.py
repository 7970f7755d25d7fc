"""Any number of models, ranked on the rows that all of them forecast."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from aheadscore.columns.parts import level_name
from aheadscore.errors import InputError, did_you_mean, listing, plural
from aheadscore.kernel import Pairs
from aheadscore.kernel.sum_tables import SAMPLES, add_up
from aheadscore.metrics import SKILL, Metric
from aheadscore.results.chosen import what_was_chosen, with_models
from aheadscore.results.contest import Contest, series_losses
from aheadscore.results.figures import number
from aheadscore.results.leaderboard_text import leaderboard_table, other_winners, rivals_in_words
from aheadscore.results.losses import ModelLosses
from aheadscore.results.paired_test import LEVEL, holm
from aheadscore.results.report import Report
from aheadscore.results.text_table import TextTable
from aheadscore.table.settings import Settings

MOSTLY_MISSING = 0.5


class Leaderboard:
    """Which model is best, and which cannot be told from it. `board["name"]` is a model's report on the shared rows."""

    def __init__(
        self,
        names: Sequence[str],
        settings: Settings,
        reports: Sequence[Report],
        pairs: Pairs,
        level_pairs: Mapping[str, Pairs],
        loss: Metric,
        baseline: str | None = None,
    ) -> None:
        """A comparison needs no `reports`."""
        self.reports, self.baseline, self.loss = dict(zip(names, reports, strict=False)), baseline, loss
        self.pairs, self._level_pairs, self.names = pairs, level_pairs, list(names)
        self.settings = reports[0].settings if reports else settings.to_dict()
        self.contest = Contest.of(pairs, loss)
        self.reading_notes = (*settings.notes, *map(str, pairs.remarks))
        """On how the tables were read, whichever the model."""
        self.counts = dict(pairs.counts)
        self.missing = {
            name: 1 - own / max(self.counts["forecast"], 1) for name, own in zip(names, pairs.issued, strict=True)
        }
        """By model: its share of the out-of-sample rows that some other model forecast and it did not."""

    @property
    def metric(self) -> str:
        return self.loss.name

    @property
    def rows(self) -> int:
        """The shared rows that the ranking rests on."""
        return self.counts["shared"]

    @property
    def models(self) -> list[str]:
        """Best first."""
        return self._overall[0]["model"].tolist()

    @property
    def best(self) -> str:
        return self.models[0]

    @property
    def tied(self) -> list[str] | None:
        """The models that the test cannot tell from the best, the best included. None if there is no test."""
        table, no_test = self._overall
        return None if no_test else table["model"][table["tied"].eq(True)].tolist()

    @property
    def no_test(self) -> str | None:
        """Why there is no test, if there is none."""
        return self._overall[1]

    def __getitem__(self, model: str | int) -> Report:
        model = str(model)
        if model not in self.reports:
            raise KeyError(f"The models are {listing(self.names)}.{did_you_mean(model, self.names)}")
        return self.reports[model]

    def __iter__(self) -> Iterator[str]:
        return iter(self.models)

    def __len__(self) -> int:
        return len(self.names)

    def to_frame(self) -> pd.DataFrame:
        """Best first: model, rank, value, tied, p_value, win_share and skill."""
        return self._overall[0].copy()

    def by(self, key: str) -> pd.DataFrame:
        """The ranking within each value of a column in `by=`, or within each "series", "bin", "step" or "level"."""
        if key == "series" and key not in self.slice_keys:
            return self._by_series()
        parts = list(self._parts(key))
        skills = self._skills(key)
        frames = [
            self._ranking(contest, series, skills.get(_hashable(value)))[0].assign(rows=int(contest.rows.sum()))
            for value, contest, series in parts
        ]
        stacked = pd.concat(frames, ignore_index=True) if frames else self.to_frame()[:0].assign(rows=0)
        values = pd.Series([value for value, _, _ in parts]).repeat(len(self)).reset_index(drop=True)
        stacked.insert(0, f"by_{key}" if key in stacked.columns else key, values)
        return stacked

    def _by_series(self) -> pd.DataFrame:
        """Values and ranks only: one series is too little for a test."""
        pairs, ids = self.pairs, self.reports[self.names[0]].series_columns
        keys = [f"id{level}" for level in range(len(ids))]
        series = add_up([pairs.series], keys)
        values = ModelLosses.of(self.loss, series, len(self)).values_by_group()
        table = series[keys].set_axis(ids, axis=1).iloc[np.arange(len(series)).repeat(len(self))]
        ranks = pd.DataFrame(values.T).rank(axis=1, method="min", ascending=self.loss.direction == "lower")
        own = {"model": np.tile(self.names, len(series)), "rank": ranks.to_numpy().ravel(), "value": values.T.ravel()}
        table = table.rename(columns={name: f"by_{name}" for name in own}).assign(**own).astype({"rank": "Int64"})
        return table.iloc[np.lexsort([own["rank"], np.arange(len(table)) // len(self)])].reset_index(drop=True)

    @property
    def slice_keys(self) -> list[str]:
        """What `by` takes."""
        levels = ["level"] if self.settings.get("hierarchy") is not None and self.loss.adds_up else []
        return list(dict.fromkeys([*self.settings.get("by", ()), "bin", "step", *levels]))

    def _parts(self, key: str) -> Iterator[tuple[Any, Contest, pd.DataFrame | None]]:
        """Each value of a key, with its rows and, where they are kept, its series."""
        pairs, by = self.pairs, list(self.settings.get("by", ()))
        if key not in self.slice_keys:
            option = "hierarchy=... and a metric of point forecasts" if key == "level" else f"by={key!r}"
            advice = f" Rank again with {option}.{did_you_mean(key, self.slice_keys)}"
            raise InputError(f"This leaderboard is by {listing(self.slice_keys)}, not by {key!r}.{advice}")
        if key in by:
            column = f"by{by.index(key)}"
            series = {_hashable(value): rows for value, rows in pairs.series.groupby(column, dropna=False)}
            groups = pairs.sums.reset_index(drop=True).groupby(column, dropna=False)
            yield from (
                (value, self.contest.take(rows.index.to_numpy()), series[_hashable(value)]) for value, rows in groups
            )
        elif key == "level":
            own = level_name(self.reports[self.names[0]].series_columns)
            yield from (
                (name, Contest.of(one, self.loss), one.series)
                for name, one in {**self._level_pairs, own: pairs}.items()
            )
        else:
            found = self.contest.by_bin(1 if key == "step" else self.settings["bins"])
            yield from ((one.first if key == "step" else one.name, contest, None) for one, contest in found)

    def _skills(self, key: str | None) -> dict[Any, list[float]]:
        """Without a baseline among the models, skill is the reports' own: by the key's value, for each model."""
        found: dict[Any, list[float]] = {}
        for place, report in enumerate(self.reports.values()):
            if self.baseline is not None or SKILL not in report.metrics:
                continue
            if key is None:
                own = {None: np.nan if (skill := report[SKILL.name]) is None else skill}
            else:
                frame = report.by(key)
                frame = frame[frame["sample"] == SAMPLES[0]]
                own = dict(zip(map(_hashable, frame.iloc[:, 1]), frame[SKILL.name], strict=True))
            for value, skill in own.items():
                found.setdefault(value, [np.nan] * len(self))[place] = skill
        return found

    @cached_property
    def _overall(self) -> tuple[pd.DataFrame, str | None]:
        return self._ranking(self.contest, self.pairs.series, self._skills(None).get(None))

    def _ranking(
        self, contest: Contest, series: pd.DataFrame | None, skill: Sequence[float] | None
    ) -> tuple[pd.DataFrame, str | None]:
        """The table, and why there is no test if there is none."""
        losses, count = contest.losses, len(self)
        order = losses.badness.argsort(kind="stable")
        tests = [contest.difference("", int(order[0]), int(other)) for other in order[1:]]
        tested = [
            (other, test.p_value) for other, test in zip(order[1:], tests, strict=True) if test.p_value is not None
        ]
        p_values, tied = np.full(count, np.nan), np.full(count, None, object)
        if tested:
            others = [other for other, _ in tested]
            p_values[others] = holm(np.array([p_value for _, p_value in tested]))
            tied[others], tied[order[0]] = (p_values[others] >= LEVEL).tolist(), True
        if self.baseline is not None:
            skill = losses.skill(self.names.index(self.baseline)).tolist()
        table = {
            "model": np.array(self.names, object),
            "rank": losses.badness[order].searchsorted(losses.badness) + 1,
            "value": losses.values,
            "tied": tied.astype(bool) if len(tested) == count - 1 > 0 else tied,
            "p_value": p_values,
            "win_share": np.full(count, np.nan)
            if series is None
            else series_losses(self.pairs, self.loss, series).win_shares(),
            "skill": np.full(count, np.nan) if skill is None else np.array(skill),
        }
        no_test = None if tested else tests[0].reason if tests else "there is only one model"
        return pd.DataFrame({name: values[order] for name, values in table.items()}), no_test

    def values_by(self, key: str) -> dict[Any, tuple[int, dict[str, float]]]:
        """For each value of a key: its rows, and each model's value of the metric. No test is run."""
        return {
            value: (int(contest.rows.sum()), dict(zip(self.names, contest.losses.values.tolist(), strict=True)))
            for value, contest, _ in self._parts(key)
        }

    def winners(self, key: str) -> dict[Any, str]:
        """The best model within each value of a key. The overall best keeps a value in which it is only equalled."""
        best_of, found = min if self.loss.direction == "lower" else max, {}
        for value, (_, own) in self.values_by(key).items():
            if defined := [model for model in self.models if not np.isnan(own[model])]:
                found[value] = best_of(defined, key=own.__getitem__)
        return found

    @property
    def has_every_row(self) -> bool:
        """Whether each model's report is also that on its own rows."""
        return not any(counts["missingForecast"] for counts in self.reports[self.names[0]].counts.values()) and (
            self.loss.needs not in ("quantiles", "symmetric")
        )

    def why_unranked(self) -> str | None:
        """Why no model has a value, if none has."""
        if not np.isnan(self.contest.losses.values).all():
            return None
        if not self.counts["forecast"]:
            return (
                "No forecast is out-of-sample, so there is nothing to rank. Check train_end and the sample column, "
                "and that the forecasts are not all empty."
            )
        if self.counts["noLoss"] or self.rows:
            return f"{self.metric} is undefined where {self.loss.undefined}. Rank by another metric."
        if self.counts["missingActual"]:
            return "No row that every model forecast has an actual, so there is nothing to rank. Check the actuals."
        sparsest = max(self.missing, key=self.missing.__getitem__)
        shares = ", ".join(f"{name!r} lacks {share:.0%}" for name, share in self.missing.items() if share)
        return f"The models share no rows: {shares}. {sparsest!r} has the fewest. {self.leaving_out(sparsest)}"

    @property
    def warnings(self) -> list[str]:
        """A sentence for each model that lacks most rows."""
        return [
            f"{name!r} has no forecast for {share:.0%} of the rows, so no model is ranked on those. "
            + self.leaving_out(name)
            for name, share in self.missing.items()
            if share > MOSTLY_MISSING
        ]

    @cached_property
    def notes(self) -> list[str]:
        """What was left out, and what the models' own reports have to say."""
        notes = self.warnings
        if unshared := self.counts["forecast"] - sum(
            self.counts[name] for name in ("shared", "missingActual", "noLoss")
        ):
            notes.append(f"Left out: {plural(unshared, 'row')} that not every model forecast.")
        if undefined := self.counts["noLoss"]:
            notes.append(f"Left out of the ranking: {plural(undefined, 'row')} for which {self.metric} is undefined.")
        for note in dict.fromkeys(note for report in self.reports.values() for note in report.notes):
            models = [name for name, report in self.reports.items() if note in report.notes]
            if not (unshared and note.startswith("No forecast")):
                notes.append(note if len(models) == len(self) else f"{', '.join(models)}: {note}")
        return notes

    def leaving_out(self, model: str) -> str:
        """How to rank the others without a model."""
        others = [name for name in self.names if name != model]
        columns = [report.settings["columns"]["forecast"] for name, report in self.reports.items() if name != model]
        in_columns = self.reports[model].settings["columns"]["forecast"] == model and columns == others
        if in_columns or self.settings["columns"].get("model"):
            return f"To leave it out, name the others: forecast_col={others!r}."
        return "To leave it out, pass the other models' tables alone."

    @property
    def summary(self) -> str:
        """The winner, and how sure that is, in words."""
        value, rows = number(self._overall[0]["value"][0]), plural(self.rows, "shared row")
        rivals = rivals_in_words(self.tied, self.no_test)
        return f"{self.best} has the best {self.loss.label}, {value}, on {rows}. {rivals}"

    @property
    def chosen(self) -> str:
        """Which columns and rows were taken, in words."""
        return what_was_chosen(with_models(self.settings, self.names), self.reports[self.names[0]].counts)

    def to_dict(self) -> dict[str, Any]:
        table = self.to_frame().assign(missing=lambda table: table["model"].map(self.missing))
        return {
            "metric": self.metric,
            "baseline": self.baseline,
            "summary": self.summary,
            "rows": self.rows,
            "models": table.astype(object).where(table.notna(), None).to_dict("records"),
            "counts": dict(self.counts),
            "notes": list(self.notes),
        }

    def _table(self) -> TextTable:
        table = leaderboard_table(self.to_frame(), self.metric, self.baseline, self.reports, self.missing)
        losses = (other_winners(key, self.winners(key), self.best) for key in self.settings.get("by", ()))
        return replace(table, above=[self.summary, self.chosen], notes=[*filter(None, losses), *self.notes])

    def __repr__(self) -> str:
        return self._table().as_text()

    def _repr_html_(self) -> str:
        return self._table().as_html()


def _hashable(value: Any) -> Any:
    """An empty cell, however it is spelled, as one key."""
    return None if pd.isna(value) else value
