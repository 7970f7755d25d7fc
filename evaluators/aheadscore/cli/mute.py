"""`aheadscore mute`."""

from datetime import datetime
from typing import Annotated

import typer

from aheadscore.cli.daily import ConfigFile, alert_line, date_option, say


def mute(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="The registered model's name.")],
    config: ConfigFile,
    until: Annotated[datetime, date_option("--until", "The last day whose job stays silent.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why, for whoever sees the alerts.")] = "",
) -> None:
    """Silence a model's open alerts, in the jobs up to a day. They stay open, and a new alert still notifies.

    \b
    Example:
      aheadscore mute load --config aheadscore.yaml --until 2024-03-31 --reason "The meter is being replaced"
    """
    from aheadscore.daily import decisions
    from aheadscore.daily.config import load_config

    notes: list[str] = []
    with decisions.ledger_of(load_config(config), model) as kept:
        muted = decisions.mute(kept, until.date(), reason, notes)
    for line in (*map(alert_line, muted), *notes) or [f"{model} has no open alert. Nothing was changed."]:
        say(line)
