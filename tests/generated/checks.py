"""Holds aheadscore's results against the oracle's figures."""

import math
import re

import pandas as pd

from tests.generated import oracle

SAMPLES = ["outOfSample", "inSample"]


def assert_figures(found, expected, place=""):
    """Each expected figure was found. An undefined one is None or NaN."""
    wrong = {}
    for name, value in expected.items():
        if pd.isna(found[name]) or pd.isna(value):
            same = pd.isna(found[name]) and pd.isna(value)
        else:
            same = math.isclose(found[name], value, rel_tol=1e-8, abs_tol=1e-9)
        if not same:
            wrong[name] = f"{found[name]}, expected {value}"
    assert not wrong, f"{place}: {wrong}"


def bin_number(name):
    """The first step of the bin S+3:S+4, or the day of D+1."""
    return int(re.search(r"\d+", name)[0])


def as_text(group):
    """A group's values as a CSV file would give them, where ids are text."""
    return tuple("" if pd.isna(value) else str(value).removesuffix(".0").lower() for value in group)


def assert_table(report, case, rows, key):
    """`report.by(key)` has the groups of these rows, and their figures."""
    columns = ["sample", *(case.series if key == "series" else [key])]
    table = report.by(key)
    if key == "bin":
        table["bin"] = table["bin"].map(bin_number)
    lines = [line for line in table.to_dict("records") if line["rows"]]
    found = {as_text(line[column] for column in columns): line for line in lines}
    expected = {as_text(group): figures for group, figures in oracle.figures_by(case, rows, columns).items()}
    assert set(found) == set(expected), f"the groups by {key}"
    for group, figures in expected.items():
        if key == "series":
            figures.pop("AUC", None)
        assert_figures(found[group], figures, f"by {key} {group}")


def assert_json(found, case, rows, samples=SAMPLES):
    """`report.to_dict()` has the figures of these rows of one model, overall and at each step."""
    parts = {("all", sample): found["all"][sample] for sample in samples}
    parts |= {(int(part["name"]), sample): part[sample] for part in found["samplesAhead"] for sample in samples}
    rows = rows[rows["sample"].isin(samples)]
    expected = oracle.figures_by(case, rows.assign(step="all"), ["step", "sample"])
    if case.horizon != "time alone":
        expected |= oracle.figures_by(case, rows, ["step", "sample"])
    assert {place for place, part in parts.items() if part} == set(expected)
    for place, figures in expected.items():
        del figures["rows"]
        assert_figures(parts[place], figures, place)


def assert_counts(report, case, rows):
    for sample in SAMPLES:
        assert_figures(report.counts[sample], oracle.counts(case, rows[rows["sample"] == sample]), f"{sample} counts")


def assert_report(report, case, rows):
    """The report has the figures of these rows of one model: overall, and by step, bin, series and segment."""
    assert_json(report.to_dict(), case, rows)
    stepped = case.horizon != "time alone"
    for key in ["step", "bin"] * stepped + ["series"] * bool(case.series) + case.options.get("by", []):
        assert_table(report, case, rows, key)


def assert_levels(report, case, model, rivals=()):
    """The report has the model's figures at each upper level, and its WRMSSE. With rivals, on the shared rows."""
    if "hierarchy" not in case.options:
        return
    models, levels = list(rivals) or [model], {}
    found = {(line["level"], line["sample"]): line for line in report.by("level").to_dict("records") if line["rows"]}
    for kept in [*case.options["hierarchy"], case.series]:
        name, upper = oracle.level_name(kept), case if kept == case.series else oracle.summed(case, kept, models)
        rows = oracle.scored_rows(upper, models)
        rows = oracle.shared(upper, rows) if rivals else rows
        rows = rows[rows["model"] == model]
        levels[name] = oracle.out_of_sample(rows)
        expected = oracle.figures_by(upper, rows, ["sample"])
        assert {(sample,) for level, sample in found if level == name} == set(expected), f"the samples of {name}"
        for (sample,), figures in expected.items():
            assert_figures(found[name, sample], figures, f"level {name} {sample}")
    if "metrics" not in case.options:
        expected = oracle.wrmsse(case, levels, models)
        for name, value in expected.items():
            if (name, "outOfSample") in found:
                assert_figures(found[name, "outOfSample"], {"wrmsse": value}, f"level {name}")
        assert_figures(report, {"wrmsse": sum(expected.values()) / len(expected)}, "all levels")


def assert_score(report, case):
    """The report is that of `case.model`, in every count, figure and level."""
    rows = oracle.scored_rows(case, [case.model])
    assert_counts(report, case, rows)
    assert_report(report, case, rows)
    assert_levels(report, case, case.model)


def assert_ranking(found, case):
    """`leaderboard.to_dict()` has each model's value on the shared rows, with the best model first."""
    rows = oracle.out_of_sample(oracle.shared(case, oracle.scored_rows(case)))
    expected = {model: oracle.figures(case, own)[case.metric] for model, own in rows.groupby("model")}
    values = {line["model"]: line["value"] for line in found["models"]}
    assert_figures(values, expected, case.metric)
    assert list(values.values()) == sorted(values.values())
    assert found["rows"] * len(case.models) == len(oracle.scored(rows))


def assert_leaderboard(board, case):
    """The ranking is right, and so is the report of `case.model` on the shared rows."""
    assert_ranking(board.to_dict(), case)
    rows = oracle.shared(case, oracle.scored_rows(case))
    assert_report(board[case.model], case, rows[rows["model"] == case.model])
    assert_levels(board[case.model], case, case.model, case.models)


def assert_comparison(found, case):
    """`comparison.to_dict()` has the losses of the first two models on their shared rows, overall and by bin."""
    champion, challenger = case.models[:2]
    rows = oracle.shared(case, oracle.scored_rows(case, [champion, challenger]))
    rows = oracle.scored(oracle.out_of_sample(rows))
    parts = [(found["all"], rows)]
    if case.horizon != "time alone":
        assert [bin_number(part["name"]) for part in found["bin"]] == sorted(set(rows["bin"]))
        parts += [(part, rows[rows["bin"] == bin_number(part["name"])]) for part in found["bin"]]
    for part, own in parts:
        old, new = (oracle.figures(case, own[own["model"] == model])[case.metric] for model in (champion, challenger))
        expected = {"rows": len(own) / 2, "champion": old, "challenger": new, "difference": new - old}
        assert_figures(part, expected, part["name"])
