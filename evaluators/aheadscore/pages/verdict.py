"""What a report comes to, in plain words and a few figures."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from aheadscore.errors import plural
from aheadscore.pages.against_chance import against_chance
from aheadscore.pages.against_naive import against_naive
from aheadscore.pages.findings import findings_of, waiting_rows
from aheadscore.pages.rendering import Assessment, Finding, Tile
from aheadscore.pages.slices import weak_segments
from aheadscore.pages.view import Measure, View
from aheadscore.pages.words import figure
from aheadscore.results.notes import SAMPLE_WORDS
from aheadscore.results.report_text import mistaken_task

MOST_TILES = 4


def judge(view: View) -> Assessment:
    """The model against its baseline, then whatever qualifies that, then where the error lies."""
    if not view.samples:
        findings = [Finding("No row has both a forecast and an actual."), *waiting_rows(view)]
        return Assessment("neutral", "Nothing was scored", findings)
    verdict = against_chance(view) if view.classifies else against_naive(view)
    tiles = {tile.label: tile for tile in _lead_tile(view)}
    for tile in (*verdict.tiles, *_more_tiles(view)):
        tiles.setdefault(tile.label, tile)
    doubts = [
        Finding(note, "this looks like a classifier") for note in mistaken_task(view.report.settings, view.report.notes)
    ]
    findings = [*doubts, *verdict.findings, *weak_segments(view), *findings_of(view)]
    return replace(verdict, findings=findings, tiles=list(tiles.values())[:MOST_TILES]).qualified()


def _lead_tile(view: View) -> Iterator[Tile]:
    for lead in view.defined[:1]:
        yield _tile(view, lead, f"over {plural(view.rows, f'{SAMPLE_WORDS[view.sample]} row')}")


def _more_tiles(view: View) -> Iterator[Tile]:
    """The caller's own metrics come first, then an interval's coverage, then the other leading ones."""
    yield from (_tile(view, one, one.description) for one in view.defined if not one.metric.built_in)
    yield from (_tile(view, one, f"should be {one.metric.target:g}") for one in view.coverages[-1:])
    yield from (_tile(view, one, one.description) for one in view.defined if one in view.headline)


def _tile(view: View, measure: Measure, note: str) -> Tile:
    return Tile(measure.heading, figure(measure.of(view.side("all"))[0], measure.metric.unit), note)
