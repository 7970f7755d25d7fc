"""What a report comes to, in plain words and a few figures."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from aheadscore.errors import plural
from aheadscore.results.findings.against_chance import against_chance
from aheadscore.results.findings.against_naive import against_naive
from aheadscore.results.findings.finding import Assessment, Finding, Tile
from aheadscore.results.findings.of_report import findings_of, waiting_rows
from aheadscore.results.notes import SAMPLE_WORDS
from aheadscore.results.report_text import mistaken_task
from aheadscore.results.view import Measure, ReportView
from aheadscore.results.words import figure

MOST_TILES = 4


def judge(view: ReportView) -> Assessment:
    """The model against its baseline, then whatever qualifies that, then where the error lies."""
    if not view.samples:
        findings = [Finding("No row has both a forecast and an actual.", kind="nothing-scored"), *waiting_rows(view)]
        return Assessment("neutral", "Nothing was scored", findings)
    verdict = against_chance(view) if view.classifies else against_naive(view)
    tiles = {tile.label: tile for tile in _lead_tile(view)}
    for tile in (*verdict.tiles, *_more_tiles(view)):
        tiles.setdefault(tile.label, tile)
    # A slow seller's actuals are 0 or 1 too, so this is no warning.
    doubts = [Finding(note, kind="task") for note in mistaken_task(view.report.settings, view.report.notes)]
    findings = [*doubts, *verdict.findings, *findings_of(view)]
    return replace(verdict, findings=findings, tiles=list(tiles.values())[:MOST_TILES]).qualified()


def _lead_tile(view: ReportView) -> Iterator[Tile]:
    for lead in view.defined[:1]:
        yield _tile(view, lead, f"over {plural(view.rows, f'{SAMPLE_WORDS[view.sample]} row')}")


def _more_tiles(view: ReportView) -> Iterator[Tile]:
    """The caller's own metrics come first, then an interval's coverage, then the other leading ones."""
    yield from (_tile(view, one, one.description) for one in view.defined if not one.metric.built_in)
    yield from (_tile(view, one, f"should be {one.metric.target:g}") for one in view.coverages[-1:])
    yield from (_tile(view, one, one.description) for one in view.defined if one in view.headline)


def _tile(view: ReportView, measure: Measure, note: str) -> Tile:
    return Tile(measure.heading, figure(measure.of(view.side("all"))[0], measure.metric.unit), note)
