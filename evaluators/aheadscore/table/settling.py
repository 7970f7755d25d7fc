"""The settings, as a function of the input and of the facts of all its batches."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from aheadscore.columns import Columns
from aheadscore.errors import Doubt, InputError, NoForecasts, listing, plural
from aheadscore.metrics import choose_metrics
from aheadscore.options import Options
from aheadscore.read.cells import label_text
from aheadscore.table import totals
from aheadscore.table.checks import AS_CLASSIFIER
from aheadscore.table.facts import Facts
from aheadscore.table.input import Input
from aheadscore.table.kept import reading as kept
from aheadscore.table.labels import check_classes, refuse_a_third_class
from aheadscore.table.remarks import Remark, merge_remarks
from aheadscore.table.resolution import with_grid
from aheadscore.table.settings import Settings
from aheadscore.times.frequency import UnknownFrequency
from aheadscore.times.grid import Grid, parse_freq
from aheadscore.times.periods import restamped

SEVERAL_TIMES = 3
PERIODS = ("h", "D", "W", "MS", "QS", "YS")
LIKE_A_CLASSIFIER = (
    "Every actual is 0 or 1 and the forecasts lie between them, as a classifier's probabilities do. They were scored "
    'as forecasts of a quantity. For AUC, precision and recall, pass task="classification".'
)


def settle(facts: Facts, input: Input) -> Settings:
    options, models = input.options, input.models
    _check_tables(facts, input)
    if models[0].kept:
        settings = kept.settle(facts, options, models)
        _check_grid(settings)
        return settings
    if options.task == "classification":
        _check_classifier(facts, input)
        models = tuple(_with_kind_of_scores(model, number, facts, options) for number, model in enumerate(models))
    fitted = frozenset(facts.before_origin) - frozenset(facts.after_origin)
    settings = Settings(
        options,
        models,
        input.actuals,
        zone=next(iter(facts.zones), None),
        ordered=all(roles.time or roles.origin or roles.ordered for roles in input.roles if not roles.id),
        fitted=fitted,
        scale=options.scale or ("history" if input.actuals or fitted or facts.in_sample else "window"),
        version_col=next(iter(input.extra), None),
    )
    if options.hierarchy is not None and not settings.offer().point:
        raise InputError("A hierarchy adds up point forecasts, and quantiles do not add. Name one: forecast_col=...")
    try:
        settings = with_grid(settings, facts, input)
    except UnknownFrequency as fault:
        fault.answers[:0] = [AS_CLASSIFIER] if set(facts.like_a_classifier) == {True} else []
        raise
    _check_sizes(facts, settings, input)
    _check_grid(settings)
    _check_order(settings, input)
    width, season = settings.grid.defaults
    return replace(
        settings,
        shared_phase=settings.grid.unit == "integer" and input.freq is None and settings.periods is None,
        actuals_ends=_actuals_ends(facts, settings) if options.absent and not settings.events else None,
        season=options.season or season,
        bins=options.bins or width,
        remarks=tuple(map(Remark, dict.fromkeys(_notes(facts, settings, input)))),
    )


def _check_tables(facts: Facts, input: Input) -> None:
    filled = len(set(facts.with_rows))
    if not filled or (filled < len(input.side_by_side) and not input.by_day):
        raise NoForecasts("The table of forecasts has no rows. Check the path, or the filter that made it.")
    if (actuals := input.actuals) and not input.by_day and not facts.actuals_kept:
        if not facts.actuals_given:
            raise InputError("The table of actuals has no rows. Check the path, or the filter that made it.")
        shared = f"id in {actuals.id!r}" if actuals.id else f"series in {listing(input.models[0].series)}"
        raise InputError(f"The forecasts and the actuals share no {shared}. Use the same ids in both tables.")
    for number, roles in enumerate(input.roles):
        if len(codes := sorted({code for table, code in facts.sample_codes if table == number})) > 1:
            raise InputError(
                f"The column {roles.sample!r} holds the codes {listing(codes)}, which do not say which rows are "
                "in-sample. Pass train_end=..., or say what each means: "
                f"sample_values={{{codes[0]!r}: 'inSample', ...}}."
            )


def _check_classifier(facts: Facts, input: Input) -> None:
    options = input.options
    if options.aggregate:
        raise InputError("aggregate adds up values over time, and a classifier's scores do not add. Leave it out.")
    refuse_a_third_class(facts.classes, input.sources[-1], str(input.roles[-1].actual), options.positive)
    check_classes(frozenset(facts.labels), options.positive, facts.classes)
    if options.hierarchy is not None:
        raise InputError("A hierarchy adds up forecasts, and a classifier's do not add. Use by=... for its segments.")


def _with_kind_of_scores(model: Columns, number: int, facts: Facts, options: Options) -> Columns:
    scores = {score for own, score in facts.scores if own == number}
    positive = "1" if options.positive is None else label_text(options.positive)
    classes = {*map(label_text, scores), *facts.labels, positive}
    is_stuck = scores in ({0}, {1}) and any(0 < score < 1 for _, score in facts.scores)
    if is_stuck and positive != "0":  # as labels, it would have its rivals compared by their error rate
        return replace(model, scores="probabilities")
    if not model.first_read and len(classes) <= 2 and all(label.lstrip("-").isdigit() for label in classes):
        return replace(model, scores="labels", positive_number=float(positive))
    if scores <= {0, 1}:
        return replace(model, scores="labels", positive_number=1.0)
    if all(0 <= score <= 1 for score in scores):
        return replace(model, scores="probabilities")
    if options.threshold is not None:
        return replace(model, scores="scores")
    low, high = min(scores), max(scores)
    threshold = next(
        (usual for usual in (0, 50) if low < usual < high and (not usual or high <= 100)), (low + high) / 2
    )
    raise Doubt(
        f"The scores in {model.forecast!r} lie between {low:g} and {high:g}, so they are not probabilities, and it is "
        "not known from which a forecast is positive.",
        "Name that with threshold=...",
        [{"threshold": float(f"{threshold:.6g}")}],
    )


def _actuals_ends(facts: Facts, settings: Settings) -> tuple[int, int] | None:
    if not facts.actuals_ends:
        return None
    ends = replace(facts.actuals_ends[0], values=np.concatenate([own.values for own in facts.actuals_ends])).ends()
    if settings.own_grids and settings.periods is None:
        ends = restamped(ends, settings.own_grids[-1], settings.grid)
    first, last = (settings.grid if settings.periods is None else settings.own_grids[-1]).positions(ends).tolist()
    return first, last


def _check_sizes(facts: Facts, settings: Settings, input: Input) -> None:
    """Marked totals are a doubt. So are forecasts that may each be a total over many of the actuals' samples."""
    options = input.options
    if options.totals is None and facts.series >= totals.FEWEST_SERIES:
        marked = sorted(name for name in facts.totals if totals.is_marked(name) and not _is_asked_for(name, options))
        if marked:
            raise totals.doubt(f"A series is marked as a total, by {marked[0]!r}")
    forecast, actual = map(totals.mean_size, (facts.forecast_sizes, facts.sizes))
    is_sure = settings.spacing_seen or options.aggregate or input.by_day or settings.grid.unit == "integer"
    if is_sure or not 0 < SEVERAL_TIMES * actual < forecast:
        return
    length = settings.grid.length * forecast / actual
    nearest = sorted(PERIODS, key=lambda freq: abs(np.log(Grid(*parse_freq(freq)).length / max(length, 1))))
    raise Doubt(
        f"Each series has forecasts for one time only, and they are {forecast / actual:.0f} times the size of the "
        "actuals, so each may be the total of a longer period.",
        "Name that with the options aggregate and freq.",
        [{"aggregate": "sum", "freq": nearest[0]}, {"freq": settings.grid.freq}],
    )


def _is_asked_for(name: str, options: Options) -> bool:
    return any(values == (name,) for values in (options.where or {}).values())


def _check_grid(settings: Settings) -> None:
    """Refuse options that need a grid, or dates, where there are none."""
    options, unit = settings.options, settings.grid.unit
    if options.absent and not (settings.actuals and (settings.actuals.time or settings.actuals.id)):
        raise InputError(
            "absent='zero' fills in the times that a table of actuals leaves out. Pass one with a time column: "
            "actuals=..."
        )
    if settings.events:
        return
    if unit == "integer" and options.bins == "calendar":
        raise InputError("bins='calendar' counts dates, and these times are not dates. Give a width, such as bins=24.")
    if unit == "integer" and options.steps == "day-ahead":
        raise InputError(
            "steps='day-ahead' counts dates, and these times are not dates. Give each row an origin or a step."
        )
    by_date = options.bins == "calendar" or options.steps == "day-ahead"
    if unit == "unknown" and (by_date or any(model.origin and not model.step for model in settings.models)):
        raise UnknownFrequency(
            "No series has two different times, so the frequency is not known. Name it with freq=..."
        )


def _check_order(settings: Settings, input: Input) -> None:
    """Rows in no order can be scored one by one, but not counted, scaled or paired by their places."""
    options, fix = settings.options, "Add a time column, or ORDER BY to the query."
    metrics = choose_metrics(options.metrics, settings.offer(settings.models[:1])) if options.metrics else ()
    if settings.ordered:
        return
    if options.narrowed and (lacking := [metric.name for metric in metrics if settings.needs_order(metric)]):
        raise InputError(f"{listing(lacking)} cannot be worked out from rows that come in no order. {fix}")
    if options.steps == "from-start" or options.train_end is not None or len(input.side_by_side) > 1:
        raise InputError(f"The rows have no time and come in no order, so it is not known which is which. {fix}")


def _notes(facts: Facts, settings: Settings, input: Input) -> Iterator[str]:
    options, periods = settings.options, settings.periods
    if set(facts.like_a_classifier) == {True}:
        yield LIKE_A_CLASSIFIER
    yield from (note for model in input.models for note in model.notes)
    if facts.without_actuals and (not options.absent or (input.actuals and input.actuals.narrowed)):
        yield from map(str, merge_remarks(facts.without_actuals))
        if options.where:
            yield (
                "`where` applies only to a table that has its column. If it is why some series are not in the "
                "actuals, add that column to the forecasts to leave them out there too."
            )
    if options.hierarchy and facts.actuals_given > facts.actuals_kept:
        yield "Some series of the actuals have no forecasts at all. They are in no level, so each sum leaves them out."
    if facts.totals and options.totals is None and facts.series > 1:
        yield f"A series is named {min(facts.totals)!r}, and was scored as one more. totals='drop' leaves it out."
    if facts.dropped_totals:
        yield f"Left out as totals of the others: {plural(facts.dropped_totals, 'row')}."
    if input.timed_by_steps:
        freq = settings.grid.freq
        yield f"There is no time column, so each row's time is its origin plus its step, with freq={freq!r}."
    if options.first_number != 1:
        yield f"The table's first forecast is number {options.first_number}. The report counts from 1: that is step 1."
    if options.steps == "day-ahead" and options.timezone is None and settings.zone in ("UTC", "Etc/UTC"):
        yield "The days of steps='day-ahead' are those of UTC. For local days, pass timezone."
    within_days = any(grid.unit == "elapsed" for grid in (settings.grid, *settings.own_grids))
    if options.stamp == "end" and within_days and not settings.events:
        yield "Times of day were taken to mark the ends of their periods, and are shown by their starts."
    if settings.own_grids and periods is None:
        yield "The tables stamp different ends of their months, quarters or years, so they were matched by period."
    if options.absent:
        absent = "An event with no row in the actuals was taken as negative."
        yield absent if settings.events else "A time with no row in the actuals was taken as 0, up to their last time."
    if periods is not None:
        yield (
            f"Finer values were combined by their {options.aggregate} into {periods.in_words}. "
            "An incomplete period of actuals counts as having no actual."
        )
    if not settings.ordered and options.task == "forecasting":
        yield (
            "The rows have no time column and come in no order, so the metrics that need one, such as the scaled "
            "ones, are left out. Add a time column, or ORDER BY to the query."
        )
    yield from input.notes
