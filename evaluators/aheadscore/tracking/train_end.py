"""When the training of a backtested model ended."""

from __future__ import annotations

from typing import Any, NamedTuple

from aheadscore.backtesting.history import History
from aheadscore.options import Options
from aheadscore.table.decode import last_moment


class TrainEnd(NamedTuple):
    position: int | None = None
    note: str | None = None
    is_creation: bool = False
    """It is only when the version was created."""


UNKNOWN_END = TrainEnd(
    note="The end of this model's training is not known, so every row counts as out-of-sample. "
    "If it was trained on any of them, pass train_end=..."
)


def train_end_of(model: Any, metadata: Any, history: History, options: Options, fitted_end: int | None) -> TrainEnd:
    """The option, else the version's tag, else its creation. A model's own training data is never out-of-sample."""

    def position(time: Any, name: str) -> int:
        if history.clock.grid.unit != "integer":
            time = last_moment(time, options, name).to_arrow()[0].as_py()
        return int(history.floor(history.clock.positions([time], name)[0]))

    def found(end: int, how: str, advice: str = "") -> TrainEnd:
        return TrainEnd(end, f"train_end is {history.clock.text(end)}, {how}. Rows up to it are in-sample.{advice}")

    stated, created = TrainEnd(), None
    if options.train_end is not None:
        stated = TrainEnd(position(options.train_end, "train_end"))
    elif metadata is not None:
        from aheadscore.tracking.registry import TRAIN_END_TAG
        from aheadscore.tracking.versions import registered_times

        tagged, created = registered_times(model, metadata)
        if tagged:
            stated = found(position(tagged, f"the tag {TRAIN_END_TAG}"), f"from the version's tag {TRAIN_END_TAG}")
    if fitted_end is not None and (stated.position is None or stated.position < fitted_end):
        return found(fitted_end, "where the model's own training data ends")
    if stated.position is not None or metadata is None:
        return stated
    advice = f" If training ended earlier, pass train_end=... or tag the version with {TRAIN_END_TAG}."
    if created and history.clock.grid.unit != "integer":
        return found(position(created, "train_end"), "when the version was created", advice)._replace(is_creation=True)
    return UNKNOWN_END
