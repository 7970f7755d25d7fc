"""Scoring a table of scored rows again. Its columns and settings are known, so nothing is searched or surveyed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from aheadscore.columns import Columns
from aheadscore.errors import InputError, did_you_mean, listing
from aheadscore.options import Options, parse_options
from aheadscore.read.base import Source
from aheadscore.table.carried import EVENT, KEYS, ROWS, SCALES, VERSION
from aheadscore.table.facts import Facts
from aheadscore.table.kept.whole import digests
from aheadscore.table.remarks import Remark
from aheadscore.table.rows import Batch
from aheadscore.table.settings import CHANGEABLE, Settings
from aheadscore.times.grid import Grid

SHARED = ("task", "freq", "timezone", "season", "scale", "positive")
"""Tables of rows can be compared only if they agree in these."""
AGAIN = "to aheadscore.rows, with the forecasts and the actuals."
PARTIAL = "These are not all of the rows as they were first scored, so the upper levels and wrmsse are left out."


def model_names(source: Source, options: Options, baseline: str | None) -> list[str]:
    names = list(options.forecast_cols) or [model["name"] for model in source.carried[ROWS]["models"]]
    return [*names, baseline] if baseline in source.columns and baseline not in names else names


def open_rows(
    sources: Sequence[Source], names: Sequence[Sequence[str | None]], actuals: Source | None, options: Options
) -> tuple[list[list[Columns]], Options]:
    """The columns of some models in each table of rows, and the options that apply to them."""
    if actuals is not None or not all(ROWS in source.carried for source in sources):
        raise InputError(
            "Rows from aheadscore.rows hold their actuals and scales already, so they take no table of actuals, and "
            "are compared only with other such rows. Leave the actuals out, and pass any other table through "
            "aheadscore.rows first."
        )
    if max(source.carried[ROWS]["version"] for source in sources) > VERSION:
        raise InputError("These rows were saved by a later release. Upgrade aheadscore to read them.")
    for name in SHARED:
        if len(values := {source.carried[ROWS]["models"][0]["settings"][name] for source in sources}) > 1:
            raise InputError(
                f"The tables of rows differ in {name}: {listing(sorted(values, key=str))}. Pass the same {AGAIN}"
            )
    effective = _options(sources[0].carried[ROWS], options)
    asked = {"asked_for_levels": options.hierarchy is not None}
    return [
        [_columns(source, asked | _model(source, name or options.one_forecast_col), effective) for name in own]
        for source, own in zip(sources, names, strict=True)
    ], effective


def _options(kept: Mapping[str, Any], options: Options) -> Options:
    """What the rows were scored with, and the later options that they can honour. Others must be as they were."""
    settings, later = kept["models"][0]["settings"], {}
    own_names = KEYS | {"series_col": tuple(kept["series"])}
    for name in options.model_fields_set - {"forecast_col"}:
        if (value := getattr(options, name)) is not None and name in CHANGEABLE:
            later[name] = value
        elif str(value) not in map(str, (None, kept["given"].get(name), settings.get(name), own_names.get(name))):
            raise InputError(f"{name}={value!r} cannot be applied to rows that are scored already. Pass it {AGAIN}")
    if not options.narrowed:
        later["metrics"] = [*kept["metrics"], *(options.metrics or ())] or None
    first = {name: settings.get(name) for name in ("task", "timezone", *CHANGEABLE) if name != "where"}
    return parse_options(first | later)


def _model(source: Source, name: str | None) -> dict[str, Any]:
    """What the rows carry about one model. A column of numbers that was added to them is a model too."""
    models = source.carried[ROWS]["models"]
    names = [model["name"] for model in models]
    if name is None and len(models) > 1:
        raise InputError(
            f"These rows hold several models: {listing(names)}. Say which to score: forecast_col={names[0]!r}."
        )
    for part in ("name", "point"):
        if found := [model for model in models if name in (None, model[part])]:
            return found[0]
    if name not in source.numeric:
        raise InputError(
            f"There is no model {name!r} in these rows, which hold {listing(names)}.{did_you_mean(name, names)}"
        )
    settings = models[0]["settings"]
    settings = settings | {"columns": settings["columns"] | {"forecast": name, "quantiles": {}}}
    return {"name": name, "point": name, "quantiles": [], "draws": None, "settings": settings, "digest": None}


def _columns(source: Source, model: Mapping[str, Any], options: Options) -> Columns:
    kept = source.carried[ROWS] | model
    own = {name: spelled for name, spelled in kept["own"].items() if name in options.carried_cols}
    if options.baseline_col and options.baseline_col == kept["settings"].get("baseline_col"):
        own.setdefault(options.baseline_col, SCALES[0])
    found = Columns(
        series=tuple(kept["series"]),
        **{option.removesuffix("_col"): column for option, column in KEYS.items()},  # type: ignore[arg-type]
        id=EVENT if kept["event"] else None,
        forecast=kept["point"],
        quantiles=dict(kept["quantiles"]),
        draws=kept["draws"],
        name=kept["name"],
        own=own,
        scores=kept["settings"]["scores"],
        scales=SCALES if options.task == "forecasting" else (),
        kept=kept,
    )
    if lacking := [name for name in (*found.wanted(source, options), *own.values()) if name not in source.columns]:
        raise InputError(f"These rows have lost the columns {listing(lacking)}, which scoring them needs.")
    return found


def survey(batch: Batch) -> Facts:
    """Only the digests are needed, and those only if the whole table has more to say than a part of it."""
    kept = batch.forecasts[0].roles.kept
    found = (digest for rows in batch.forecasts if kept["remarks"] or kept["levels"] for digest in digests(rows))
    return Facts(with_rows=tuple(rows.number for rows in batch.forecasts if len(rows)), digests=tuple(enumerate(found)))


def settle(facts: Facts, options: Options, models: Sequence[Columns]) -> Settings:
    kept, sums = models[0].kept, Counter[int]()
    for number, digest in facts.digests:
        sums[number] += digest
    whole = all(model.source == 0 and sums[number] == model.kept["digest"] for number, model in enumerate(models))
    counted = (Remark(**own | {"examples": tuple(own["examples"])}) for own in kept["remarks"] if whole)
    first = kept["settings"]
    settings = Settings(
        options,
        tuple(models),
        zone=first["timezone"],
        grid=Grid(**kept["grid"]),
        events=kept["events"],
        ordered=first.get("ordered", True),
        season=first["season"],
        scale=first["scale"],
        bins=options.bins,
        remarks=(*counted, *map(Remark, kept["notes"])),
    )
    if options.hierarchy is None:
        return settings
    same_columns = all(getattr(options, name) == first.get(name) for name in ("weight_col", "baseline_col"))
    same_days = options.bins != "calendar" or first["bins"] == "calendar"
    if (
        whole
        and same_columns
        and same_days
        and kept["levels"]
        and settings.upper_levels.keys() <= kept["levels"].keys()
    ):
        return replace(settings, kept_levels=kept["levels"])
    if kept["asked_for_levels"] or options.metrics == ("wrmsse",):
        raise InputError(f"Upper levels need the history, which these rows do not hold. Pass the hierarchy {AGAIN}")
    others = tuple(metric for metric in options.metrics or () if metric != "wrmsse") or None
    options = options.model_copy(update={"hierarchy": None, "metrics": others})
    return replace(settings, options=options, remarks=(*settings.remarks, Remark(PARTIAL)))
