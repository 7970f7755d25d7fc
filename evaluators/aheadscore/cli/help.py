"""`--help` with the flags under headings."""

from collections import defaultdict
from typing import Any

from typer.core import TyperCommand


class GroupedHelp(TyperCommand):
    """Typer shows a flag's panel only in its rich help. This shows the panels as headings of the plain help."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups = defaultdict(list)
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                panel = getattr(parameter, "rich_help_panel", None)
                groups[panel or f"{parameter.param_type_name.title()}s"].append(record)
        for heading, records in groups.items():
            with formatter.section(heading):
                formatter.write_dl(records)
