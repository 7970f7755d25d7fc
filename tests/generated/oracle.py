"""What the docs say that a case's figures are, in plain pandas. Nothing here uses aheadscore.

`scored_rows` gives each forecast with all that is needed to score it. `figures` and `counts` take any subset of those:

    rows = scored_rows(case, ["ets"])
    figures(case, rows[rows["step"] == 2])["mase"]
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn import metrics


def scored_rows(case, models=None):
    """A row for each forecast of each of the models, those with no value or no actual included.

    The columns are `model`, the series', `origin`, `time`, `step`, `bin` (its first step, or its day), `sample`,
    `actual`, `forecast`, quantiles such as `q0.1`, `draws`, `naive`, `scale`, `squared_scale`, `weight`, those in `by`,
    and `copies`. Times are those at which the periods start. Events have no origin, step, naive or scale.
    """
    rows = case.forecasts[case.forecasts["model"].isin(models or case.models)].reset_index(drop=True)
    if case.kind == "events":
        rows = rows if case.actuals is None else rows.merge(case.actuals, how="left", on="event")
        return rows.assign(weight=rows.get("price", 1.0))
    known = known_actuals(case, rows)
    rows = with_columns_of_actuals(case, rows)
    rows["actual"] = [known[name].get(time, np.nan) for name, time in zip(ids(case, rows), rows["time"], strict=True)]
    rows["step"] = rows["time"] - rows["origin"]
    if not case.classifier:
        rows[["naive", "scale", "squared_scale"]] = yardsticks(case, rows, known)
        rows["naive"] = rows.get("plan", np.nan if case.horizon == "time alone" else rows["naive"])
    rows["weight"] = rows.get("price", 1.0)
    rows["origin"], rows["time"] = case.clock.times[rows["origin"]], case.clock.times[rows["time"]]
    rows["bin"] = bins(case, rows)
    return rows.assign(step=np.nan, bin=np.nan) if case.horizon == "time alone" else rows


def ids(case, table):
    return list(zip(*(table[column].tolist() for column in case.series), strict=True)) or [()] * len(table)


def known_actuals(case, forecasts):
    """For each series, its actual at each tick. The table of actuals wins over the forecasts' own column."""
    known = {name: {} for name in ids(case, case.forecasts)}
    for table in (forecasts, case.actuals):
        if table is not None and "actual" in table:
            for name, time, actual in zip(ids(case, table), table["time"], table["actual"], strict=True):
                if time not in known[name] or not np.isnan(actual):
                    known[name][time] = actual
    if case.options.get("absent") == "zero":
        for actuals in known.values():
            for time in range(min(actuals), case.actuals["time"].max() + 1):
                actuals.setdefault(time, 0.0)
    return known


def with_columns_of_actuals(case, rows):
    """Take segments, weights and the baseline from the actuals. A value that never changes needs no row there."""
    for column in [] if case.actuals is None else case.actuals.columns.difference([*case.series, "time", "actual"]):
        names, values = ids(case, case.actuals), case.actuals[column].tolist()
        at = dict(zip(zip(names, case.actuals["time"], strict=True), values, strict=True))
        of_series = pd.Series(values).groupby(pd.Series(names)).unique()
        fixed = {name: found[0] for name, found in of_series.items() if len(found) == 1}
        keys = zip(ids(case, rows), rows["time"], strict=True)
        rows[column] = [at.get(key, fixed.get(key[0], np.nan)) for key in keys]
    return rows


def scale_rule(case):
    history = case.actuals is not None or (case.forecasts["sample"] == "inSample").any()
    return case.options.get("scale", "history" if history else "window")


def yardsticks(case, rows, known):
    """Each row's seasonal naive, and the mean absolute and mean squared seasonal difference of its series."""
    season, rule = case.options.get("season", case.clock.season), scale_rule(case)
    keys = list(zip(ids(case, rows), rows["origin"], rows["time"], rows["sample"] == "inSample", strict=True))
    window, trained_to = {name: set() for name in known}, {}
    for name, _, time, in_sample in keys:
        window[name].add(time)
        if in_sample:
            trained_to[name] = max(time, trained_to.get(name, time))

    def scales(name, until):
        actuals = known[name]
        times = window[name] if rule == "window" else {time for time in actuals if time <= until}
        if rule == "first-sale":
            first = min((time for time in times if abs(actuals[time]) > 0), default=np.inf)
            times = {time for time in times if time >= first}
        changes = [actuals.get(t, np.nan) - actuals.get(t - season, np.nan) for t in times if t - season in times]
        changes = np.abs([change for change in changes if not np.isnan(change)])
        return (changes.mean(), (changes**2).mean()) if changes.sum() > 1e-9 else (np.nan, np.nan)

    found, cache = [], {}
    for name, origin, time, in_sample in keys:
        history = (name, trained_to[name] if in_sample else origin)
        if history not in cache:
            cache[history] = scales(*history)
        seasons_back = -((origin - time) // season)
        found.append((known[name].get(time - season * seasons_back, np.nan), *cache[history]))
    return found


def bins(case, rows):
    rule = case.options.get("bins", case.clock.bin_width)
    if rule == "calendar":
        origin, time = (rows[column].dt.tz_localize(None).dt.normalize() for column in ("origin", "time"))
        return (time - origin).dt.days
    if isinstance(rule, list):
        return rows["step"].map(lambda step: max(edge for edge in [0, *rule] if edge < step) + 1)
    return (rows["step"] - 1) // rule * rule + 1 if rule else 1


def shared(case, rows):
    """The rows that every model in `rows` forecast."""
    forecasts = rows.groupby(case.key)["forecast"].transform("count")
    return rows[forecasts == rows["model"].nunique()]


def out_of_sample(rows):
    return rows[rows["sample"] == "outOfSample"]


def scored(rows):
    return rows[rows["forecast"].notna() & rows["actual"].notna()]


def counts(case, rows):
    """What `report.counts` holds for these rows of one model and sample."""
    forecast, actual = rows["forecast"].notna(), rows["actual"].notna()
    found = {
        "rows": rows["copies"].sum(),
        "duplicates": rows["copies"].sum() - len(rows),
        "missingForecast": (~forecast).sum(),
        "missingActual": (forecast & ~actual).sum(),
        "scored": (forecast & actual).sum(),
    }
    if not case.classifier and "metrics" not in case.options:
        found["zeroActual"] = (forecast & (rows["actual"] == 0)).sum()
        found["noScale"] = (forecast & actual & rows["scale"].isna()).sum()
    return {name: int(count) for name, count in found.items()}


def figures(case, rows):
    """The metrics of these rows of one model, and as `rows` how many were scored. An undefined value is NaN."""
    used = ~np.isnan(rows["forecast"].to_numpy() + rows["actual"].to_numpy())

    def column(name):
        return rows[name].to_numpy()[used]

    with np.errstate(divide="ignore", invalid="ignore"):
        found = (classifier_figures if case.classifier else forecast_figures)(case, column, "draws" in rows)
    names = [name for name in found if name in case.options.get("metrics", found)]
    return {"rows": used.sum()} | {name: found[name] if np.isfinite(found[name]) else np.nan for name in names}


def forecast_figures(case, column, has_draws):
    actual, forecast, weight = column("actual"), column("forecast"), column("weight")
    error, naive_error = forecast - actual, np.abs(column("naive") - actual)

    def mean(values, where=True):
        keep = ~np.isnan(values) & where
        return (values * weight)[keep].sum() / weight[keep].sum()

    found = {
        "mae": mean(np.abs(error)),
        "rmse": np.sqrt(mean(error**2)),
        "mape": 100 * mean(np.abs(error / actual), actual != 0),
        "smape": 200 * mean(np.nan_to_num(np.abs(error) / (np.abs(actual) + np.abs(forecast)))),
        "wape": 100 * mean(np.abs(error)) / mean(np.abs(actual)),
        "bias": mean(error),
        "mase": mean(np.abs(error) / column("scale")),
        "rmsse": np.sqrt(mean(error**2 / column("squared_scale"))),
        "skill": 1 - mean(np.abs(error), ~np.isnan(naive_error)) / mean(naive_error),
    }
    if case.quantiles:
        misses = {level: actual - column(f"q{level}") for level in case.quantiles}
        losses = [np.maximum(level * miss, (level - 1) * miss) for level, miss in misses.items()]
        found["pinball"] = mean(np.mean(losses, axis=0))
        found["coverage80"] = mean(1.0 * ((misses[0.1] >= 0) & (misses[0.9] <= 0)))
        found["width80"] = mean(misses[0.1] - misses[0.9])
    if has_draws:
        found["crps"] = mean(np.array([crps(*pair) for pair in zip(column("draws"), actual, strict=True)]))
    return found


def crps(draws, actual):
    pairs = sum(abs(one - other) for one in draws for other in draws)
    return sum(abs(draw - actual) for draw in draws) / len(draws) - pairs / len(draws) ** 2 / 2


def classifier_figures(case, column, has_draws):
    label, score, weight = column("actual").astype(int), column("forecast"), column("weight")
    found = dict.fromkeys(["accuracy", "AUC", "brier", "logLoss"], np.nan)
    if weight.sum():
        predicted = score >= case.options.get("threshold", 0.5)
        found["accuracy"] = metrics.accuracy_score(label, predicted, sample_weight=weight)
        found["brier"] = metrics.brier_score_loss(label, score, sample_weight=weight, pos_label=1)
        found["logLoss"] = -np.average(np.log(np.where(label, score, 1 - score)), weights=weight)
    if len(set(label[weight > 0])) == 2:
        found["AUC"] = metrics.roc_auc_score(label, score, sample_weight=weight)
    return found


def figures_by(case, rows, keys):
    """The figures of each group that has a scored row, by its values of the keys. An empty cell is None."""
    rows, groups = scored(rows), {}
    for position, values in enumerate(zip(*(rows[key].tolist() for key in keys), strict=True)):
        groups.setdefault(tuple(None if pd.isna(value) else value for value in values), []).append(position)
    return {values: figures(case, rows.take(positions)) for values, positions in groups.items()}


def summed(case, kept, models=None):
    """The case of an upper level, whose series are the sums over all series columns but those kept."""
    forecasts = case.forecasts[case.forecasts["model"].isin(models or case.models)].reset_index(drop=True)
    known = known_actuals(case, forecasts)
    forecasts = with_columns_of_actuals(case, forecasts)
    times = {name: set(actuals) for name, actuals in known.items()}
    for name, time in zip(ids(case, forecasts), forecasts["time"], strict=True):
        times[name].add(time)
    members = [
        (*name, time, known[name].get(time, np.nan))
        for name in times
        for time in range(min(times[name]), max(times[name]) + 1)
    ]
    members = pd.DataFrame(members, columns=[*case.series, "time", "actual"]).groupby([*kept, "time"])["actual"]
    actuals = pd.DataFrame({"actual": members.sum(skipna=False), "members": members.size()}).reset_index()

    groups = forecasts.groupby(["model", *kept, "origin", "time", "sample"])
    values = [column for column in ("forecast", "plan") if column in forecasts]
    sums = groups[values].sum(skipna=False).assign(given=groups.size(), copies=1).reset_index()
    sums = sums.merge(actuals.drop(columns="actual"), on=[*kept, "time"])
    sums.loc[sums["given"] < sums["members"], "forecast"] = np.nan
    options = {**case.options, "scale": scale_rule(case), "absent": None}
    return replace(
        case, series=kept, forecasts=sums, actuals=actuals.drop(columns="members"), options=options, quantiles=()
    )


def level_name(kept):
    return "/".join(kept) or "total"


def wrmsse(case, levels, models=None):
    """Each level's WRMSSE, from one model's out-of-sample rows at every level, given by the level's name."""
    forecasts = case.forecasts[case.forecasts["model"].isin(models or case.models)]
    known, prices, forecasts = known_actuals(case, forecasts), {}, out_of_sample(forecasts)
    if case.actuals is not None and "price" in case.actuals:
        prices = case.actuals.set_index([*case.series, "time"])["price"].to_dict()
    horizon = (forecasts["time"] - forecasts["origin"]).max()
    values = forecasts.groupby(case.series)["origin"].min().reset_index()
    values["value"] = [
        np.nansum(
            [
                known[name].get(time, 0) * prices.get((*name, time), 1)
                for time in range(origin - horizon + 1, origin + 1)
            ]
        )
        for name, origin in zip(ids(case, values), values["origin"], strict=True)
    ]
    found = {}
    for kept in [*case.options["hierarchy"], case.series]:
        rows, keys = scored(levels[level_name(kept)]).assign(total=0), kept or ["total"]
        rows["scaled"] = (rows["forecast"] - rows["actual"]) ** 2 / rows["squared_scale"]
        rmsse = np.sqrt(rows.groupby(keys)["scaled"].mean()).dropna()
        value = values.assign(total=0).groupby(keys)["value"].sum().reindex(rmsse.index).clip(lower=0)
        found[level_name(kept)] = (rmsse * value).sum() / value.sum() if value.sum() else np.nan
    return found
