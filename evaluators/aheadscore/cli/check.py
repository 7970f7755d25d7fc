"""`aheadscore check`."""

from aheadscore.cli.daily import (
    AcceptChanges,
    ConfigFile,
    DayFlag,
    First,
    Force,
    Last,
    finish,
    print_unconfigured,
    rows_scored,
    run_job,
    say,
)

_TASK_SETTINGS = {"forecasting": ("season", "scale"), "classification": ("positive", "threshold")}


def check(
    config: ConfigFile,
    day: DayFlag = None,
    first: First = None,
    last: Last = None,
    force: Force = False,
    accept_changes: AcceptChanges = False,
) -> None:
    """Check a config, reach MLflow and every source, and show what `aheadscore daily` would score. Writes nothing.

    \b
    Example:
      aheadscore check --config aheadscore.yaml --day 2024-03-31
    """
    from aheadscore.results.chosen import what_was_chosen

    outcome = run_job("check", config, day, first, last, force=force, accept_changes=accept_changes)
    for model in outcome["models"]:
        settings = model["settings"]
        shown = ("task", "freq", "timezone", *_TASK_SETTINGS[settings["task"]])
        say(f"{model['model']}: {_found({name: settings[name] for name in shown})}")
        trained = {"train_end": settings.get("train_end") or "each version's training"}
        say(f"  {what_was_chosen(settings | trained)}")
        if not model["due"]:
            say("  nothing due")
        for due in model["due"]:
            why = f": {due['why']}" if due["why"] else ""
            say(f"  {due['day']}  version {due['version']}  {due['state']:9}  {rows_scored(due)}{why}")
        for note in model["notes"]:
            say(f"  {note}")
        for fault in model["faults"]:
            say(f"ALERT {fault}")
    print_unconfigured(outcome)
    finish(outcome, failed=any(model["faults"] for model in outcome["models"]))


def _found(values: dict[str, object]) -> str:
    return ", ".join(f"{name} {value}" for name, value in values.items() if value is not None)
