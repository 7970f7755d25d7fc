"""The metric reference, made from the records: `python -m aheadscore.metrics.reference` prints its tables."""

from __future__ import annotations

from aheadscore.metrics.catalog import BUILT_IN, interval_metrics

HEADINGS = {
    "Point forecasts": ("point", "hierarchy"),
    "Quantiles, intervals and draws": ("quantiles", "symmetric", "draws"),
    "Classification": ("classes", "scores", "probabilities"),
}


def reference() -> str:
    sections = []
    for heading, needs in HEADINGS.items():
        lines = [
            f"## {heading}",
            "",
            "| Metric | Meaning | Best | In other libraries |",
            "|---|---|---|---|",
        ]
        for metric in (*BUILT_IN, *interval_metrics(0.1, 0.9)):
            if metric.needs in needs:
                best = {"lower": "low", "higher": "high", "zero": "0", "target": f"{metric.target}", None: ""}
                cells = f"`{metric.name}`", metric.description, best[metric.direction], metric.elsewhere
                lines.append(f"| {' | '.join(cells)} |")
        sections.append("\n".join(lines))
    return "\n\n".join(sections)


if __name__ == "__main__":
    print(reference())
