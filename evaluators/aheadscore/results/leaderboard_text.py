"""A leaderboard in words, and as a compact table for a terminal or a notebook."""

from __future__ import annotations

from typing import TYPE_CHECKING

from aheadscore.errors import plural
from aheadscore.results.figures import column, number, p_value, percent
from aheadscore.results.text_table import TextTable

if TYPE_CHECKING:
    from aheadscore.results.leaderboard import Leaderboard

MOST_NAMED = 5
MOST_OTHER_METRICS = 3


def summary(board: Leaderboard) -> str:
    value = number(board.to_frame()["value"][0])
    text = f"{board.best} has the best {board.loss.label}, {value}, on {plural(board.rows, 'shared row')}."
    if board.tied is None:
        return f"{text} There is no test: {board.no_test}."
    if rivals := board.tied[1:]:
        named = ", ".join(rivals[:MOST_NAMED]) + (f" and {len(rivals) - MOST_NAMED} more" * (len(rivals) > MOST_NAMED))
        return f"{text} The test cannot tell it from {named}."
    return f"{text} Every other model is worse by more than chance could give."


def table(board: Leaderboard) -> TextTable:
    frame, first = board.to_frame(), board[board.best]

    def shares(values: list[float]) -> list[str]:
        return [number(None) if share != share else percent(share) for share in values]

    others = [metric.name for metric in first.headline if metric.name not in (board.metric, *frame.columns)]
    columns = {
        "model": frame["model"].tolist(),
        "rank": [str(rank) for rank in frame["rank"]],
        board.metric: column(frame["value"]),
        "tied": [{True: "yes", False: "no", None: number(None)}[tied] for tied in frame["tied"].tolist()],
        "p": [number(None) if value != value else p_value(value) for value in frame["p_value"]],
        "series won": shares(frame["win_share"].tolist()),
        f"skill against {board.baseline}" if board.baseline else "skill": column(frame["skill"]),
        "missing": shares([board.missing[model] for model in board]),
    }
    for name in others[:MOST_OTHER_METRICS]:
        values = (board[model].get(name) for model in board)
        columns[name] = column(None if isinstance(value, dict) else value for value in values)
    above = [board.summary, board.chosen]
    return TextTable(
        list(columns), list(zip(*columns.values(), strict=True)), above, [*_segment_winners(board), *board.notes]
    )


def _segment_winners(board: Leaderboard) -> list[str]:
    notes = []
    for key in board.settings.get("by", ()):
        winners = board.winners(key)
        if lost := {value: model for value, model in winners.items() if model != board.best}:
            named = ", ".join(f"{value} ({model})" for value, model in list(lost.items())[:MOST_NAMED])
            more = " and others" * (len(lost) > MOST_NAMED)
            notes.append(f"By {key}, another model is best in {len(lost):,} of {len(winners):,}: {named}{more}.")
    return notes
