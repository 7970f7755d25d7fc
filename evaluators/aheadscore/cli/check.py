"""`aheadscore check`."""

from aheadscore.cli.daily import ConfigFile, Day, First, Last, finish, run_job, say
from aheadscore.errors import plural


def check(config: ConfigFile, day: Day = None, first: First = None, last: Last = None) -> None:
    """Check a config, reach MLflow and every source, and show what `aheadscore daily` would score. Writes nothing.

    \b
    Example:
      aheadscore check --config aheadscore.yaml --day 2024-03-31
    """
    outcome = run_job("check", config, day, first, last)
    for model in outcome["models"]:
        settings = ", ".join(f"{name} {model['settings'][name]}" for name in ("task", "freq", "season", "scale"))
        say(f"{model['model']}: {settings}{'' if model['due'] else '; nothing due'}")
        for due in model["due"]:
            say(f"  {due['day']}  version {due['version']}  {due['state']:9}  {plural(due['rows'], 'row')}")
        for note in model["notes"]:
            say(f"  {note}")
    finish(outcome)
