"""How much data a day's run is made from, and how far back the sources still reach."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING

from aheadscore.daily.fingerprints import add_hashes

if TYPE_CHECKING:  # Spark's executors import this file, and need no MLflow
    from aheadscore.tracking.record import Entry


@dataclass(frozen=True)
class Earliest:
    """Where some rows begin, as positions on their grid. None stands for no such row, or for not known."""

    origin: int | None = None
    time: int | None = None
    actual: int | None = None

    @classmethod
    def of_all(cls, several: Iterable[Earliest]) -> Earliest:
        found = [asdict(one) for one in several]
        known = {field.name: [one[field.name] for one in found if one[field.name] is not None] for field in fields(cls)}
        return cls(**{name: min(positions, default=None) for name, positions in known.items()})


@dataclass(frozen=True)
class Extent:
    scored: int = 0
    """Rows of either sample that were scored against an actual of the source's own, and not a filled-in zero."""
    history: int = 0
    """The source's actuals behind the scale."""
    forecasts: int = 0
    issued: int | None = None
    """The summed hashes of the forecasts alone."""
    earliest: Earliest = Earliest()

    @property
    def amount(self) -> tuple[int, int, int]:
        """Compares as less for a run that is made from less."""
        return self.scored, self.history, self.forecasts

    @classmethod
    def of_all(cls, parts: list[Extent]) -> Extent:
        scored, history, forecasts = map(sum, zip(*(part.amount for part in parts), strict=True))
        issued = add_hashes(*(part.issued or 0 for part in parts))
        return cls(scored, history, forecasts, issued, Earliest.of_all(part.earliest for part in parts))

    @classmethod
    def of_run(cls, run: Entry) -> Extent:
        """A run without the tag tells only how many rows it scored."""
        if not run.tag("extent"):
            return cls(run.counts["scored"], forecasts=run.counts["scored"])
        stored = json.loads(run.tag("extent"))
        return cls(**{**stored, "earliest": Earliest(**stored["earliest"])})

    def to_tag(self) -> str:
        return json.dumps(asdict(self), separators=(",", ":"))
