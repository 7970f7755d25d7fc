"""The tables of rules in docs/input.md, made from aheadscore/columns/rules.py. Run this module to write them anew."""

import re
from pathlib import Path

from aheadscore.columns.rules import DOUBTS, PARTS

PAGE = Path(__file__).parents[2] / "docs" / "input.md"


def with_rules(page):
    parts = [
        f"| `{part}_col` | {own.holds} | {', '.join(f'`{name}`' for name in own.names)} | {own.otherwise} |"
        for part, own in PARTS.items()
    ]
    tables = {
        "| Option | Holds | Usual names | Otherwise |": parts,
        "| Doubt | Settled by |": [f"| {doubt} | {answer} |" for doubt, answer in DOUBTS.values()],
    }
    for header, rows in tables.items():
        table = "\n".join([header, re.sub(r"[^|]+", "---", header), *rows, ""])
        page, found = re.subn(rf"{re.escape(header)}\n(\|.*\n)*", lambda _, table=table: table, page)
        assert found == 1, header
    return page


if __name__ == "__main__":
    PAGE.write_text(with_rules(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
