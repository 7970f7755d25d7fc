"""Which of several versions' forecasts were served: those of the only one that forecast, or else the champion's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from aheadscore.blocks import Array
from aheadscore.tracking.record import Entry, VersionDay


def served_origins(origins: Mapping[VersionDay, Array], runs: Iterable[Entry]) -> dict[VersionDay, Array]:
    """A mask for each run's origins. The `runs` tell who was champion when each origin was first seen."""
    by_version = defaultdict(list)
    for (version, _), own in origins.items():
        by_version[version].append(own)
    every, versions = np.unique(
        np.concatenate([np.unique(np.concatenate(own)) for own in by_version.values()]), return_counts=True
    )

    sightings = (run.tag("served").partition("@") for run in runs)
    seen = sorted(((int(newest), champion) for champion, _, newest in sightings if newest), key=lambda one: one[0])
    first_seen = np.searchsorted([newest for newest, _ in seen], every).clip(max=len(seen) - 1)
    champions = np.array([champion for _, champion in seen])[first_seen] if seen else np.full(len(every), "")
    return {slot: ((versions == 1) | (champions == slot[0]))[every.searchsorted(own)] for slot, own in origins.items()}


def champion_among(runs: Sequence[Entry], alias: str) -> Entry | None:
    """For one day's runs that kept no rows: the champion's, if they are of versions that ran side by side."""
    side_by_side = all(run.tag("aliases") for run in runs) and len({run.counts["rows"] for run in runs}) == 1
    return next((run for run in runs if side_by_side and alias in run.tag("aliases").split(",")), None)
