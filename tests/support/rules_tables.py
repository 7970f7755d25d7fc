"""The table of columns in docs/input.md, made from aheadscore/columns/rules.py. Run this module to write it anew."""

import re
from pathlib import Path

from aheadscore.columns.rules import PARTS

PAGE = Path(__file__).parents[2] / "docs" / "input.md"
HEADER = "| Option | Holds | Usual names | Otherwise |\n|---|---|---|---|\n"


def with_rules(page):
    rows = "".join(
        f"| `{part}_col` | {own.holds} | {', '.join(f'`{name}`' for name in own.names)} | {own.otherwise} |\n"
        for part, own in PARTS.items()
    )
    page, found = re.subn(rf"{re.escape(HEADER)}(\|.*\n)*", lambda _: HEADER + rows, page)
    assert found == 1
    return page


if __name__ == "__main__":
    PAGE.write_text(with_rules(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
