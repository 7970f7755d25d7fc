"""Settling a call's settings from what all of its batches show, before any of them is scored."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from aheadscore.errors import InputError, NoForecasts, first_fault, listing
from aheadscore.metrics import choose_metrics
from aheadscore.options import Options
from aheadscore.prepare.arrange import arrange
from aheadscore.prepare.batch import SeriesBatch
from aheadscore.prepare.columns import Columns
from aheadscore.prepare.decode import Reading
from aheadscore.prepare.frequency import UnknownFrequency
from aheadscore.prepare.grid import Grid
from aheadscore.prepare.labels import check_classes, label_text, refuse_a_third_class
from aheadscore.prepare.matching import Meeting, meeting
from aheadscore.prepare.own_columns import upper_levels
from aheadscore.prepare.profile import BatchProfile, Survey, TableFacts
from aheadscore.prepare.remarks import merge_remarks
from aheadscore.prepare.resolution import settle_resolution
from aheadscore.prepare.row_checks import AS_EVENTS
from aheadscore.prepare.settings import ScoreKind, Settings, TableSettings

LIKE_A_CLASSIFIER = (
    "Every actual is 0 or 1 and the forecasts lie between them, as a classifier's probabilities do. They were scored "
    'as forecasts of a quantity. For AUC, precision and recall, pass task="classification".'
)


def settle(
    profiles: Sequence[BatchProfile],
    survey: Survey,
    reading: Reading,
    awaiting_actuals: bool,
    place_of_label: Callable[[str], str | None],
) -> Settings:
    """With `awaiting_actuals`, one table with forecasts is enough, and actuals that are not there may be late."""
    options = reading.options
    facts = list(zip(*(profile.tables for profile in profiles), strict=True))
    filled = [any(fact.rows for fact in table) for table in facts]
    if not any(filled) or not (all(filled) or awaiting_actuals):
        raise NoForecasts("The table of forecasts has no rows. Check the path, or the filter that made it.")
    if reading.actuals is not None and not awaiting_actuals:
        _check_actuals(profiles, reading.actuals, reading)
    labels = frozenset[str]().union(*(profile.labels for profile in profiles))
    if options.task == "classification":
        if options.aggregate:
            raise InputError("aggregate adds up values over time, and a classifier's scores do not add. Leave it out.")
        classes = sum((Counter(profile.classes) for profile in profiles), Counter[object]())
        refuse_a_third_class(classes, str(reading.roles[-1].actual), options.positive, place_of_label)
        check_classes(labels, options.positive)
    tables = tuple(
        _settle_table(roles, table, labels, reading) for roles, table in zip(reading.forecasts, facts, strict=True)
    )
    if options.hierarchy is not None:
        upper_levels(options, reading.forecasts[0].series or (reading.actuals.series if reading.actuals else ()))
        if not all(table.offer(options).point for table in tables):
            raise InputError(
                "A hierarchy adds up point forecasts, and quantiles do not add. Name one: forecast_col=..."
            )

    zone = next((profile.zone for profile in profiles if profile.zone), None)
    try:
        grid, resolution = settle_resolution(profiles, survey, reading, zone)
    except UnknownFrequency as fault:
        raise UnknownFrequency(f"{AS_EVENTS} {fault}" if _like_a_classifier(profiles) else fault) from None
    ends = (profile.actuals_end for profile in profiles if profile.actuals_end)
    resolution = replace(resolution, actuals_end=max(ends, key=lambda end: end.values[0], default=None))
    is_panel = resolution.regular and not options.id_col and all(roles.series for roles in reading.forecasts)
    events = reading.needs_no_grid and not is_panel
    _check_absent(reading, events)
    if not events:
        _check_grid(grid, reading)

    width, season = grid.defaults
    has_history = reading.actuals is not None or any(table.fitted for table in tables)
    has_history = has_history or any(fact.in_sample for table in facts for fact in table)
    settings = Settings(
        options,
        tables,
        reading.actuals,
        grid,
        zone,
        shared_phase=grid.unit == "integer" and reading.freq is None and resolution.periods is None,
        season=options.season or season,
        scale=options.scale or ("history" if has_history else "window"),
        bins=options.bins or width,
        metrics=(),
        threshold=0.5 if options.threshold is None else options.threshold,
        resolution=resolution,
        events=events,
        ordered=all(roles.time or roles.origin or roles.ordered for roles in reading.roles if not roles.id),
        version_col=next(iter(reading.extra), None),
    )
    _check_order(settings, reading)
    if not awaiting_actuals:
        _check_meeting(profiles, survey, settings)
    notes = tuple(dict.fromkeys(_notes(profiles, settings, reading)))
    return replace(settings, metrics=settings.metrics_of(0), notes=notes)


def _check_absent(reading: Reading, events: bool) -> None:
    if reading.options.absent and events:
        raise InputError("absent='zero' fills in a grid of times, and events are on none. Give every event its label.")
    if reading.options.absent and not (reading.actuals and reading.actuals.time):
        raise InputError(
            "absent='zero' fills in the times that a table of actuals leaves out. Pass one with a time column: "
            "actuals=..."
        )


def _check_actuals(profiles: Sequence[BatchProfile], actuals: Columns, reading: Reading) -> None:
    if not any(profile.actuals_given for profile in profiles):
        raise InputError("The table of actuals has no rows. Check the path, or the filter that made it.")
    if not any(profile.actuals_matched for profile in profiles):
        shared = f"id in {actuals.id!r}" if actuals.id else f"series in {listing(reading.forecasts[0].series)}"
        raise InputError(f"The forecasts and the actuals share no {shared}. Use the same ids in both tables.")


def _check_grid(grid: Grid, reading: Reading) -> None:
    options = reading.options
    by_date = "bins='calendar'" if options.bins == "calendar" else "steps='day-ahead'" * (options.steps == "day-ahead")
    if grid.unit == "integer" and by_date:
        instead = "Give a width, such as bins=24" if options.bins == "calendar" else "Give each row an origin or a step"
        raise InputError(f"{by_date} counts dates, and these times are not dates. {instead}.")
    if grid.unit == "unknown" and (by_date or any(roles.origin and not roles.step for roles in reading.forecasts)):
        raise UnknownFrequency("No series has two different times, so the frequency is not known. Name it: freq='h'.")


def _check_order(settings: Settings, reading: Reading) -> None:
    """Rows in no order can be scored one by one, but not counted, scaled or paired by their places."""
    options, fix = settings.options, "Add a time column, or ORDER BY to the query."
    named = choose_metrics(options.metrics, settings.tables[0].offer(options)) if options.metrics else ()
    narrowed = any(isinstance(metric, str) for metric in options.metrics or ())
    if lacking := [metric.name for metric in named if narrowed and settings.lacks_order_for(metric)]:
        raise InputError(f"{listing(lacking)} cannot be worked out from rows that come in no order. {fix}")
    by_place = options.steps == "from-start" or options.train_end is not None or reading.table_of[-1] > 0
    if by_place and not settings.ordered:
        raise InputError(f"The rows have no time and come in no order, so it is not known which is which. {fix}")


def _check_meeting(profiles: Sequence[BatchProfile], survey: Survey, settings: Settings) -> None:
    glances, options = [profile.meeting for profile in profiles], settings.options
    if any(one.met for one in glances) or not any(one.needed for one in glances) or options.aggregate or options.absent:
        return

    def look(batch: SeriesBatch) -> Meeting:
        grid = Grid("unknown", zone=settings.zone) if settings.events else settings.grid
        return meeting(arrange(batch, settings), grid) if any(map(len, batch.forecasts)) else Meeting()

    found = survey(look)
    if (faults := [one.fault for one in found if one.fault]) and not any(one.met for one in found):
        raise first_fault(faults)


def _like_a_classifier(profiles: Sequence[BatchProfile]) -> bool:
    return {profile.like_a_classifier for profile in profiles} - {None} == {True}


def _notes(profiles: Sequence[BatchProfile], settings: Settings, reading: Reading) -> Iterator[str]:
    options, periods, freq = settings.options, settings.resolution.periods, settings.grid.freq
    if _like_a_classifier(profiles):
        yield LIKE_A_CLASSIFIER
    yield from (note for roles in reading.forecasts for note in roles.notes)
    yield from map(str, merge_remarks(profile.without_actuals for profile in profiles if profile.without_actuals))
    if options.where and any(profile.without_actuals for profile in profiles):
        yield (
            "`where` applies only to a table that has its column. If it is why some series are not in the actuals, "
            "add that column to the forecasts to leave them out there too."
        )
    if options.hierarchy and any(profile.actuals_given > profile.actuals_matched for profile in profiles):
        yield "Some series of the actuals have no forecasts at all. They are in no level, so each sum leaves them out."
    if any(profile.has_total for profile in profiles):
        yield (
            "A series is named as a total, and was scored as one more series. If it adds up the others, it outweighs "
            "them in the overall figures: leave it out, and pass hierarchy=['total'] to score the sum apart."
        )
    if reading.timed_by_steps:
        yield f"There is no time column, so each row's time is its origin plus its step, with freq={freq!r}."
    if settings.first_step != 1:
        yield f"The table's first forecast is number {settings.first_step}. The report counts from 1: that is step 1."
    if options.steps == "day-ahead" and options.timezone is None and settings.zone in ("UTC", "Etc/UTC"):
        yield "The days of steps='day-ahead' are those of UTC. For local days, pass timezone."
    within_days = any(grid.unit == "elapsed" for grid in (settings.grid, *settings.resolution.own))
    if options.stamp == "end" and within_days and not settings.events:
        yield "Times of day were taken to mark the ends of their periods, and are shown by their starts."
    if settings.resolution.by_period:
        yield "The tables stamp different ends of their months, quarters or years, so they were matched by period."
    if options.absent:
        yield "A time with no row in the actuals was taken as 0, from each series' first row to the table's last time."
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


def _settle_table(
    roles: Columns, facts: Sequence[TableFacts], labels: frozenset[str], reading: Reading
) -> TableSettings:
    options = reading.options
    codes = frozenset[str]().union(*(fact.sample_codes for fact in facts))
    if len(codes) > 1:
        raise InputError(
            f"The column {roles.sample!r} holds the codes {listing(sorted(codes))}, which do not say which rows are "
            f"in-sample. Pass train_end=..., or say what each means: sample_values={{{min(codes)!r}: 'inSample', ...}}."
        )
    fitted = any(fact.before_origin for fact in facts) and not any(fact.after_origin for fact in facts)
    scores, positive = (
        _kind_of_scores(roles, facts, labels, options) if options.task == "classification" else (None, None)
    )
    return TableSettings(roles, reading.steps_of(roles), fitted, scores, positive)


def _kind_of_scores(
    roles: Columns, facts: Sequence[TableFacts], labels: frozenset[str], options: Options
) -> tuple[ScoreKind, float | None]:
    values = frozenset[str]().union(*(fact.forecast_values for fact in facts))
    positive = "1" if options.positive is None else label_text(options.positive)
    classes = values | labels | {positive}
    if any(fact.labelled for fact in facts):
        return "labels", 1.0
    if len(classes) <= 2 and all(label.lstrip("-").isdigit() for label in classes):
        return "labels", float(positive)
    if values <= {"0", "1"}:
        return "labels", 1.0
    if all(fact.probabilities for fact in facts):
        return "probabilities", None
    if options.threshold is not None:
        return "scores", None
    if all(fact.percentages for fact in facts):
        raise InputError(
            f"The scores in {roles.forecast!r} lie between 0 and 100, so they look like percentages. Divide them by "
            "100 to have them scored as probabilities. To score them as they are, say from which score a forecast is "
            "positive: threshold=50."
        )
    raise InputError(
        f"The scores in {roles.forecast!r} are not all between 0 and 1, so they are not probabilities. "
        "Say from which score a forecast is positive: threshold=0."
    )
