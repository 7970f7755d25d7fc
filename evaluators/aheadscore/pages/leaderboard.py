"""The leaderboard's page."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from aheadscore.errors import plural
from aheadscore.pages.axes import value_axis
from aheadscore.pages.charts import STYLES, Chart, Line
from aheadscore.pages.horizon import step_axis
from aheadscore.pages.rendering import Tile, render
from aheadscore.pages.slices import MOST_SEGMENTS
from aheadscore.pages.view import View
from aheadscore.results.comparison_text import closeness
from aheadscore.results.difference import MARGIN
from aheadscore.results.figures import UNDEFINED, p_value, percent
from aheadscore.results.leaderboard import Leaderboard
from aheadscore.results.leaderboard_text import gap_columns
from aheadscore.results.leads import Lead, by_size
from aheadscore.results.words import clip, figure, figures, model_name, segment_name, sentence

DIGITS = 4
"""Good models are often close."""
MOST_COLUMNS = 8
MOST_KEYS = 8
LONGEST_LABEL = 16
MOST_OTHER_METRICS = 2


class RankingLine(NamedTuple):
    """A model's line in the ranking."""

    rank: int
    model: str
    standing: str
    """Against the best, in words."""
    length: float
    """That of its bar, in percent."""
    cells: Sequence[str]


class ValuesByKey(NamedTuple):
    """The metric for each value of a key, and for each of some models."""

    key: str
    models: Sequence[str]
    rows: Sequence[tuple[str, str, Lead, Sequence[str]]]
    """The value's name, its words, who leads in it and the models' figures."""
    left_out: int


def leaderboard_page(board: Leaderboard, title: str | None) -> str:
    best = View(board[board.best])
    keys = [key for key in board.slice_keys if key != "step"][:MOST_KEYS]
    breakdowns = [one for key in keys if len((one := _breakdown(board, best, key)).rows) > 1]
    headings, entries = _ranking(board, best)
    return render(
        "leaderboard.html",
        title=title or f"{plural(len(board), 'model')} by {board.order.label}",
        board=board,
        verdict=replace(board.assessment, tiles=_tiles(board, best)),
        labels=_labels(board),
        headings=headings,
        entries=entries,
        against=clip(board.baseline or f"the {best.naive}"),
        chart=_by_step(board, best),
        breakdowns=breakdowns,
    )


def _tiles(board: Leaderboard, best: View) -> list[Tile]:
    frame = board.to_frame()
    values = figures(frame["value"][:2], board.order.unit, DIGITS)
    tiles = [Tile(f"Best {board.order.label}", values[0], board.best)]
    if len(board) > 1:
        tiles.append(Tile("Runner-up", values[1], frame["model"][1]))
    if board.tied is not None:
        tiles.append(Tile("Not shown to be worse", f"{len(board.tied) - 1:,}", "other models, by the paired test"))
    if np.isfinite(skill := frame["skill"][0]):
        tiles.append(Tile("Its skill", figure(skill), f"0 is {board.baseline or f'the {best.naive}'}, 1 is perfect"))
    return tiles


def _standing(board: Leaderboard, model: str, tied: bool | None) -> str:
    if model == board.best:
        return "best"
    return "no test" if tied is None else closeness(board.gaps[model], MARGIN) if tied else "worse"


def _ranking(board: Leaderboard, best: View) -> tuple[list[str], list[RankingLine]]:
    frame = board.to_frame()
    views = [View(board[model]) for model in frame["model"]]

    def shares(values: Any) -> list[str]:
        return [percent(share) if np.isfinite(share) else UNDEFINED for share in values]

    columns = {
        sentence(board.order.label): figures(frame["value"], board.order.unit, DIGITS),
        **{sentence(name): cells for name, cells in gap_columns(board.models, board.gaps).items()},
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
    return list(columns), [
        RankingLine(rank, model_name(model), _standing(board, model, tied), length, cells)
        for rank, model, tied, length, *cells in lines
    ]


def _leading(board: Leaderboard, most: int) -> list[str]:
    """The best models, and the baseline wherever it ranks."""
    models = board.models[:most]
    return models if board.baseline in (None, *models) else [*models[:-1], str(board.baseline)]


def _by_step(board: Leaderboard, best: View) -> Chart | None:
    if len(by_step := dict(board.contests("step"))) < 2:
        return None
    steps, models = np.array(list(by_step)), _leading(board, len(STYLES))
    labels, values = _labels(board), np.array([contest.losses.values for contest in by_step.values()])
    lines = [
        Line(labels[model], steps, values[:, board.names.index(model)], style)
        for model, style in zip(models, STYLES, strict=False)
    ]
    caption = f"{len(models)} of the {len(board):,} models." * (len(models) < len(board))
    y = value_axis(0, *(line.y for line in lines))
    return Chart(sentence(board.loss.label), step_axis(best), y, lines, caption=caption, gaps=False)


def _labels(board: Leaderboard) -> dict[str, str]:
    """By model, a name that is short enough for a column or the end of a line, and like no other.

    Long names lose the words with which all of them start or end, and gain their place in the ranking.
    """
    long = {model: re.findall(r"[^\W_]+|.", model, re.DOTALL) for model in board.models if len(model) > LONGEST_LABEL}
    for end in (0, -1):
        while len(long) > 1 and all(own[1:] for own in long.values()) and len({own[end] for own in long.values()}) == 1:
            for own in long.values():
                del own[end]
    return {
        model: f"{place}. {clip(''.join(long[model]), LONGEST_LABEL - 3)}" if model in long else model
        for place, model in enumerate(board.models, 1)
    }


def _breakdown(board: Leaderboard, best: View, key: str) -> ValuesByKey:
    leads, models = board.leads(key), _leading(board, MOST_COLUMNS)
    in_own_order = key not in board.settings.get("by", ()) and len(leads) <= MOST_SEGMENTS
    rows = [
        (
            segment_name(lead.value),
            best.lead_times.get(lead.value, "") if key == "bin" else "",
            lead,
            figures((lead.values[model] for model in models), board.loss.unit, DIGITS),
        )
        for lead in (leads if in_own_order else by_size(leads, board.best)[:MOST_SEGMENTS])
    ]
    return ValuesByKey(key, models, rows, len(leads) - len(rows))
