"""`aheadscore accept`."""

from typing import Annotated

import typer

from aheadscore.cli.daily import ConfigFile, say


def accept(model: Annotated[str, typer.Argument(help="The registered model's name.")], config: ConfigFile) -> None:
    """Close a model's open alerts, and make its present level the usual one, as when a shop has shut for good.

    It shows with the next daily job. A fault that begins later still opens an alert.

    \b
    Example:
      aheadscore accept load --config aheadscore.yaml
    """
    from aheadscore.daily import decisions
    from aheadscore.daily.config import load_config

    with decisions.ledger_of(load_config(config), model) as kept:
        accepted = decisions.accept(kept)
    for sentence in accepted:
        say(f"ACCEPTED {sentence}")
    say("The next daily job shows this as closed." if accepted else f"{model} has no open alert. Nothing was changed.")
