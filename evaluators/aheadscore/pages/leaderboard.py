"""The leaderboard's page."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from aheadscore.errors import plural
from aheadscore.pages.axes import value_axis
from aheadscore.pages.charts import STYLES, Chart, Line
from aheadscore.pages.findings import NOTABLE_MISSING, NOTABLE_SHARE
from aheadscore.pages.horizon import step_axis
from aheadscore.pages.rendering import Assessment, Finding, Tile, render
from aheadscore.pages.verdict import judge
from aheadscore.pages.view import View
from aheadscore.pages.words import clip, few_names, figure, figures, segment_name, sentence
from aheadscore.results.figures import UNDEFINED, p_value, percent
from aheadscore.results.leaderboard import Leaderboard

DIGITS = 4
"""Good models are often close."""
MOST_COLUMNS = 8
MOST_VALUES = 30
MOST_KEYS = 8
LONGEST_LABEL = 14
MOST_OTHER_METRICS = 3


class RankingLine(NamedTuple):
    """A model's line in the ranking."""

    rank: int
    model: str
    tied: bool | None
    length: float
    """That of its bar, in percent."""
    cells: Sequence[str]


class ValuesByKey(NamedTuple):
    """The metric for each value of a key, and for each of some models."""

    key: str
    models: Sequence[str]
    rows: Sequence[tuple[str, str, int, str | None, Sequence[str]]]
    """The value's name, its words, its rows, its winner and the models' figures."""
    left_out: int
    upsets: Sequence[str]
    """The values in which the overall best does not win."""
    upset_share: float


def leaderboard_page(board: Leaderboard, title: str | None) -> str:
    best = View(board[board.best])
    keys = [key for key in board.slice_keys if key != "step"][:MOST_KEYS]
    breakdowns = [one for key in keys if len((one := _breakdown(board, best, key)).rows) > 1]
    headings, entries = _ranking(board, best)
    return render(
        "leaderboard.html",
        title=title or f"{plural(len(board), 'model')} by {board.loss.label}",
        board=board,
        verdict=_verdict(board, best, breakdowns),
        headings=headings,
        entries=entries,
        against=clip(board.baseline or f"the {best.naive}"),
        chart=_by_step(board, best),
        breakdowns=breakdowns,
    )


def _verdict(board: Leaderboard, best: View, breakdowns: Sequence[ValuesByKey]) -> Assessment:
    name, frame = clip(board.best, 60), board.to_frame()
    findings = [Finding(board.summary), *_reservations(board, best, breakdowns)]
    values = figures(frame["value"][:2], board.loss.unit, DIGITS)
    tiles = [Tile(f"Best {board.loss.label}", values[0], name)]
    if len(board) > 1:
        tiles.append(Tile("Runner-up", values[1], frame["model"][1]))
    if board.tied is not None:
        tiles.append(Tile("Tied with the best", f"{len(board.tied) - 1:,}", "by the paired test"))
    if np.isfinite(skill := frame["skill"][0]):
        tiles.append(Tile("Its skill", figure(skill), f"0 is {board.baseline or f'the {best.naive}'}, 1 is perfect"))
    if board.tied is None:
        return Assessment("neutral", f"{name} leads on these rows, with no test possible", findings, tiles).qualified()
    if rivals := board.tied[1:]:
        headline = f"{name} leads, but cannot be told from {few_names(rivals, 2, quoted=False)}"
        return Assessment("neutral", headline, findings, tiles).qualified()
    return Assessment("good", f"The best model is {name}", findings, tiles).qualified()


def _reservations(board: Leaderboard, best: View, breakdowns: Sequence[ValuesByKey]) -> Iterator[Finding]:
    name = clip(board.best, 60)
    if (own := judge(best)).tone in ("bad", "mixed"):  # it may only be the best of a bad lot
        words = own.headline.partition("; otherwise")[0]
        yield Finding(f"On its own, {name} is judged: {own.headline}.", f"the winner has a flaw ({words.lower()})")
    if (missing := board.missing[board.best]) >= NOTABLE_MISSING:
        lacks = f"lacks {percent(missing)} of the rows"
        yield Finding(f"{name} {lacks} that others forecast, and they may be the hard ones.", f"the winner {lacks}")
    for one in breakdowns:
        if one.upsets:
            upset = f"by {clip(one.key, 40)}, others win {len(one.upsets):,} of {len(one.rows) + one.left_out:,}"
            yield Finding(f"{sentence(upset)}: {few_names(one.upsets)}.", upset * (one.upset_share >= NOTABLE_SHARE))


def _ranking(board: Leaderboard, best: View) -> tuple[list[str], list[RankingLine]]:
    frame = board.to_frame()
    views = [View(board[model]) for model in frame["model"]]

    def shares(values: Any) -> list[str]:
        return [percent(share) if np.isfinite(share) else UNDEFINED for share in values]

    columns = {
        sentence(board.loss.label): figures(frame["value"], board.loss.unit, DIGITS),
        "p-value": [p_value(p) for p in frame["p_value"]],
        "Series won": shares(frame["win_share"]),
        "Skill": figures(frame["skill"]),
    }
    for one in [one for one in best.headline if one.heading not in columns][:MOST_OTHER_METRICS]:
        columns[one.heading] = figures((view.value(one.metric) for view in views), one.metric.unit)
    if any(board.missing.values()):
        columns["Rows lacking"] = shares(frame["model"].map(board.missing))
    sizes = np.nan_to_num(np.abs(frame["value"].to_numpy(float)))
    lengths = 100 * sizes / (sizes.max() or 1)
    lines = zip(frame["rank"], frame["model"], frame["tied"].tolist(), lengths, *columns.values(), strict=True)
    return list(columns), [RankingLine(rank, model, tied, length, cells) for rank, model, tied, length, *cells in lines]


def _leading(board: Leaderboard, most: int) -> list[str]:
    """The best models, and the baseline wherever it ranks."""
    models = board.models[:most]
    return models if board.baseline in (None, *models) else [*models[:-1], str(board.baseline)]


def _by_step(board: Leaderboard, best: View) -> Chart | None:
    if len(by_step := board.values_by("step")) < 2:
        return None
    steps, models = np.array(list(by_step)), _leading(board, len(STYLES))
    lines = [
        Line(_label(board, model), steps, np.array([values[model] for _, values in by_step.values()]), style)
        for model, style in zip(models, STYLES, strict=False)
    ]
    caption = f"{len(models)} of the {len(board):,} models." * (len(models) < len(board))
    y = value_axis(0, *(line.y for line in lines))
    return Chart(sentence(board.loss.label), step_axis(best), y, lines, caption=caption, gaps=False)


def _label(board: Leaderboard, model: str) -> str:
    """Short enough for the end of a line. The place tells apart names that are cut alike."""
    return (
        model if len(model) <= LONGEST_LABEL else f"{board.models.index(model) + 1}. {clip(model, LONGEST_LABEL - 3)}"
    )


def _breakdown(board: Leaderboard, best: View, key: str) -> ValuesByKey:
    found, winners, models = board.values_by(key), board.winners(key), _leading(board, MOST_COLUMNS)
    upsets = [value for value, winner in winners.items() if winner != board.best]
    shown = list(found) if len(found) <= MOST_VALUES else sorted(found, key=lambda value: value not in upsets)
    rows = [
        (
            segment_name(value),
            best.lead_times.get(value, "") if key == "bin" else "",
            found[value][0],
            winners.get(value),
            figures((found[value][1][model] for model in models), board.loss.unit, DIGITS),
        )
        for value in shown[:MOST_VALUES]
    ]
    share = 0 if key == "level" else sum(found[value][0] for value in upsets) / max(board.rows, 1)
    return ValuesByKey(key, models, rows, len(found) - len(rows), [*map(segment_name, upsets)], share)
