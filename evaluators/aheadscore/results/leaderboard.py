"""Any number of models, ranked on the rows that all of them forecast."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from aheadscore.blocks import Array
from aheadscore.columns.parts import level_name
from aheadscore.errors import InputError, did_you_mean, listing, plural
from aheadscore.kernel import Pairs
from aheadscore.kernel.sum_tables import SAMPLES, add_up
from aheadscore.metrics import SKILL, Metric
from aheadscore.metrics.catalog import RMSE, WRMSSE
from aheadscore.results.chosen import what_was_chosen, with_models
from aheadscore.results.contest import Contest, series_losses
from aheadscore.results.difference import Difference
from aheadscore.results.figures import as_records, number, percent
from aheadscore.results.findings.finding import Assessment, Finding
from aheadscore.results.findings.of_leaderboard import ties, upsets, verdict_on, winners_flaws
from aheadscore.results.leaderboard_text import leaderboard_table, rivals_in_words
from aheadscore.results.leads import Lead, find_leads
from aheadscore.results.losses import ModelLosses
from aheadscore.results.paired_test import LEVEL, holm
from aheadscore.results.report import Report
from aheadscore.results.text_table import TextTable
from aheadscore.table.kept.storing import KeptRows
from aheadscore.table.settings import Settings

MOSTLY_MISSING = 0.5


class Leaderboard:
    """Which model is best, and which cannot be told from it. `board["name"]` is a model's report on the shared rows."""

    kept_rows: KeptRows | None = None

    def __init__(
        self,
        names: Sequence[str],
        settings: Settings,
        reports: Sequence[Report],
        pairs: Pairs,
        level_pairs: Mapping[str, Pairs],
        loss: Metric,
        baseline: str | None = None,
        asked: Metric | None = None,
    ) -> None:
        """A comparison needs no `reports`. `asked` is the metric that the caller named, if any."""
        self.resolved, self._asked = settings, asked
        self.order = WRMSSE if asked is WRMSSE else loss
        """What the models are ordered by. WRMSSE has no row loss, so bins and segments then go by another."""
        self.reports, self.baseline, self.loss = dict(zip(names, reports, strict=False)), baseline, loss
        self.pairs, self.names = pairs, list(names)
        self._levels = {**level_pairs, level_name(settings.series_columns): pairs}
        self.settings = reports[0].settings if reports else settings.to_dict()
        self.contest = Contest.of(pairs, loss)
        self.reading_notes = (*settings.notes, *map(str, pairs.remarks))
        """On how the tables were read, whichever the model."""
        self._leads: dict[str, list[Lead]] = {}
        self.counts = dict(pairs.counts)
        self.missing = {
            name: 1 - own / max(self.counts["forecast"], 1) for name, own in zip(names, pairs.issued, strict=True)
        }
        """By model: its share of the out-of-sample rows that some other model forecast and it did not."""

    @property
    def metric(self) -> str:
        return self.order.name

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
        parts, skills, series = list(self.contests(key)), self._skills(key), self._series_by(key)
        frames = [
            self._ranking(contest, series.get(value), skills.get(value))[0].assign(rows=int(contest.rows.sum()))
            for value, contest in parts
        ]
        stacked = pd.concat(frames, ignore_index=True) if frames else self.to_frame()[:0].assign(rows=0)
        values = pd.Series([value for value, _ in parts]).repeat(len(self)).reset_index(drop=True)
        stacked.insert(0, f"by_{key}" if key in stacked.columns else key, values)
        return stacked

    def _by_series(self) -> pd.DataFrame:
        """Values and ranks only: one series is too little for a test, and its winner is mostly luck."""
        pairs, ids = self.pairs, list(self.resolved.series_columns)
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
        return list(dict.fromkeys([*self.settings.get("by", ()), "bin", "step", *self.segment_keys]))

    @property
    def segment_keys(self) -> list[str]:
        """The columns of `by`, and "level" if the levels can be ranked."""
        levels = ["level"] if self.settings.get("hierarchy") is not None and self.loss.adds_up else []
        return list(dict.fromkeys([*self.settings.get("by", ()), *levels]))

    def contests(self, key: str) -> Iterator[tuple[Any, Contest]]:
        """Each value of a key, with its rows. An empty cell is None."""
        pairs, by = self.pairs, list(self.settings.get("by", ()))
        if key not in self.slice_keys:
            option = "hierarchy=... and a metric of point forecasts" if key == "level" else f"by={key!r}"
            advice = f" Rank again with {option}.{did_you_mean(key, self.slice_keys)}"
            raise InputError(f"This leaderboard is by {listing(self.slice_keys)}, not by {key!r}.{advice}")
        if key in by:
            yield from ((value, self.contest.take(rows)) for value, rows in _groups(pairs.sums[f"by{by.index(key)}"]))
        elif key == "level":
            yield from ((name, Contest.of(own, self.loss)) for name, own in self._levels.items())
        else:
            found = self.contest.by_bin(1 if key == "step" else self.settings["bins"])
            yield from ((one.first if key == "step" else one.name, contest) for one, contest in found)

    def _series_by(self, key: str) -> dict[Any, pd.DataFrame]:
        """The sums by series within each value of a key. Bins and steps have none."""
        series, by = self.pairs.series, list(self.settings.get("by", ()))
        if key in by:
            return {value: series.iloc[rows] for value, rows in _groups(series[f"by{by.index(key)}"])}
        return {name: own.series for name, own in self._levels.items()} if key == "level" else {}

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
        table, no_test = self._ranking(self.contest, self.pairs.series, self._skills(None).get(None))
        if self.order is self.loss:
            return table, no_test
        values = {name: report[self.metric] for name, report in self.reports.items()}
        table = table.assign(value=table["model"].map(values).astype(float), tied=None, p_value=np.nan)
        table["rank"] = table["value"].rank(method="min", na_option="bottom").astype(int)
        if self.baseline is not None:
            table["skill"] = 1 - table["value"] / (values[self.baseline] or np.nan)
        reason = f"{self.order.label} is no mean of a loss on each row"
        return table.sort_values("rank", kind="stable", ignore_index=True), reason

    @cached_property
    def gaps(self) -> dict[str, Difference]:
        """Each other model as a challenger of the best. Empty where the order has no row loss."""
        best, *others = map(self.names.index, self.models)
        tested = others if self.order is self.loss else []
        return {self.names[other]: self.contest.difference(self.names[other], best, other) for other in tested}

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

    def leads(self, key: str) -> list[Lead]:
        """Who leads within each value of a key, and whether the test agrees."""
        if key not in self._leads:
            self._leads[key] = find_leads(list(self.contests(key)), self.contest, self.names, self.best)
        return self._leads[key]

    def winners(self, key: str) -> dict[Any, str]:
        """The best model within each value of a key, for those values in which the test agrees."""
        return {lead.value: lead.model for lead in self.leads(key) if lead.tested}

    @property
    def has_every_row(self) -> bool:
        """Whether each model's report is also that on its own rows."""
        return not any(counts["missingForecast"] for counts in self.reports[self.names[0]].counts.values()) and (
            self.loss.needs not in ("quantiles", "symmetric")
        )

    def why_unranked(self) -> str | None:
        """Why no model has a value, if none has."""
        if self._overall[0]["value"].notna().any():
            return None
        if not self.counts["forecast"]:
            return (
                "No forecast is out-of-sample, so there is nothing to rank. Check train_end and the sample column, "
                "and that the forecasts are not all empty."
            )
        if self.counts["noLoss"] or self.rows:
            return f"{self.metric} is undefined where {self.order.undefined}. Rank by another metric."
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
        return f"{self.best} has the best {self.order.label}, {value}, on {rows}. {rivals}"

    @property
    def why_this_metric(self) -> list[Finding]:
        """Said where sparse actuals changed the default, or the order is not by the loss that is tested."""
        if self._asked is None and self.loss is RMSE:
            zeros = f"{percent(self.pairs.zero_share)} of the actuals are 0"
            text = f"The metric is RMSE, because {zeros}, and there MAE would favour a forecast of 0."
            return [Finding(text, kind="sparse")]
        text = f"Bins, steps, segments, levels and series are ranked by {self.loss.label}, not by {self.order.label}."
        return [] if self.order is self.loss else [Finding(text, kind="metric")]

    @cached_property
    def assessment(self) -> Assessment:
        """Green for a clear winner against which nothing stands, and amber for any warning."""
        keys = [key for key in self.slice_keys if key != "step"]
        findings = [
            *self.why_this_metric,
            *ties({name: self.gaps[name] for name in (self.tied or ())[1:]}),
            *winners_flaws(self.best, self[self.best].findings, self.missing[self.best]),
            *(finding for key in keys for finding in upsets(key, self.leads(key), self.best)),
        ]
        return Assessment(*verdict_on(self.best, self.tied), findings).qualified(("good", "neutral"))

    @property
    def findings(self) -> list[Finding]:
        """What a careful reader would remark on, warnings first. Each has a `kind` and a `text`."""
        return list(self.assessment.findings)

    @property
    def chosen(self) -> str:
        """Which columns and rows were taken, in words."""
        return what_was_chosen(with_models(self.settings, self.names), self.reports[self.names[0]].counts)

    def to_dict(self) -> dict[str, Any]:
        table = self.to_frame().assign(missing=lambda table: table["model"].map(self.missing))
        for name in ("excess", "excess_margin", "origins_won"):
            own = [getattr(self.gaps[model], name) if model in self.gaps else None for model in self.models]
            table[name] = pd.Series(own, dtype=object)
        return {
            "metric": self.metric,
            "baseline": self.baseline,
            "summary": self.summary,
            "rows": self.rows,
            "models": as_records(table),
            "by": {key: as_records(self.by(key)) for key in self.segment_keys},
            "findings": [finding.to_dict() for finding in self.findings],
            "chosen": self.chosen,
            "counts": dict(self.counts),
            "notes": list(self.notes),
        }

    def _table(self) -> TextTable:
        gaps = {} if self.tied == [self.best] else self.gaps  # they say how little a tie may mean
        table = leaderboard_table(self.to_frame(), self.metric, self.baseline, self.reports, self.missing, gaps)
        return replace(table, above=[self.summary, self.chosen], below=list(map(str, self.findings)), notes=self.notes)

    def __repr__(self) -> str:
        return self._table().as_text()

    def _repr_html_(self) -> str:
        return self._table().as_html()


def _hashable(value: Any) -> Any:
    """An empty cell, however it is spelled, as one key."""
    return None if pd.isna(value) else value


def _groups(column: pd.Series) -> Iterator[tuple[Any, Array]]:
    """Each value of a column in order, an empty cell last, with the positions of its rows."""
    codes, values = pd.factorize(column, sort=True)
    named = [*values.tolist(), None]
    positions = pd.Series(codes).groupby(codes % len(named)).indices
    yield from ((named[code], positions[code]) for code in sorted(positions))
