"""A readable name and description for a run. What the user wrote is never replaced."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from mlflow.entities import Run

from aheadscore.errors import plural
from aheadscore.results import Report
from aheadscore.results.chosen import what_was_chosen
from aheadscore.results.figures import number
from aheadscore.results.findings.finding import Finding
from aheadscore.tracking.paragraphs import DESCRIPTION, LONGEST

SAMPLES = {"outOfSample": "Out of sample", "inSample": "In sample"}
_HEADING = "**Forecast accuracy"
_LONGEST_REMARK = 600
_MOST_NOTES = 4


def name_tag(run: Run, subject: str) -> dict[str, str]:
    """For a run that was started only to hold a result, and so has a name that MLflow made up."""
    return {"mlflow.runName": f"{subject[:200]} ({run.info.run_id[:6]})"}


def description_tag(run: Run, description: str) -> dict[str, str]:
    earlier = run.data.tags.get(DESCRIPTION, "")
    note = f"{earlier}\n\n{description}".strip()
    return {DESCRIPTION: note} if note.startswith(_HEADING) and len(note) <= LONGEST else {}


def telling_name(run: Run) -> str | None:
    """The run's name as a page's title, unless it looks made up, like `gentle-crow-412`."""
    return None if re.fullmatch(r"[a-z]+-[a-z]+-\d+", run.info.run_name) else run.info.run_name


def describe_report(report: Report, overall: Mapping[str, Any], prefix: str | None) -> str:
    """The headline numbers, the columns that were chosen, the first notes and the findings, in Markdown."""
    lines = []
    for sample, words in SAMPLES.items():
        if values := overall[sample]:
            names = [metric.name for metric in report.headline if isinstance(values[metric.name], (int, float))]
            numbers = "".join(f", {_as_text(name)} **{number(values[name])}**" for name in names)
            lines.append(f"- {words}: {plural(report.counts[sample]['scored'], 'row')}{numbers}")
    remarks = [what_was_chosen(report.settings, report.counts), *report.notes[:_MOST_NOTES]]
    return _section(prefix, ["\n".join(lines) or "No row was scored.", *map(_as_text, remarks)], report.findings)


def describe_contest(sentences: Sequence[str], findings: Sequence[Finding], prefix: str | None) -> str:
    return _section(prefix, [_as_text(sentence) for sentence in sentences if sentence], findings)


def _section(prefix: str | None, paragraphs: Sequence[str], findings: Sequence[Finding]) -> str:
    """As many findings as fit in a description. The warnings come first, so it is others that give way."""
    text = "\n\n".join([f"{_HEADING}{f' of {_as_text(prefix)}' if prefix else ''}**", *paragraphs]) + "\n"
    for shown, finding in enumerate(findings):
        line, rest = f"\n- {_as_text(str(finding))}", f"\n- And {len(findings) - shown} more findings."
        if len(text + line + rest) > LONGEST:
            return text + rest
        text += line
    return text.rstrip()


def _as_text(text: str) -> str:
    """A span of code, in which a user's names cannot become links or markup."""
    line = " ".join(text.replace("`", "'").split())
    return f"`{line[:_LONGEST_REMARK]}{'...' if len(line) > _LONGEST_REMARK else ''}`"
