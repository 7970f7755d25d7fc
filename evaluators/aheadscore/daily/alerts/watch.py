"""Running every rule over a version's trailing days."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import date

from aheadscore.daily.alerts import accuracy, arrivals
from aheadscore.daily.alerts.alert import Alert, Fault, Findings
from aheadscore.daily.alerts.config import AlertConfig
from aheadscore.daily.alerts.day_summary import LOSSES, Day, DaySummary, Loss
from aheadscore.daily.alerts.limits import beyond_limit, values_of

TRAILING_DAYS = 56
COMPARISON_DAYS = 28


def find_alerts(
    days: Iterable[Day],
    *,
    model: str,
    version: str,
    today: date,
    lookback: int,
    backtest: DaySummary | None = None,
    config: AlertConfig | None = None,
    link: str | None = None,
) -> Findings:
    """The alerts of one model version on `today`, the last day that the job scores.

    `lookback` is for how many days the job waits for actuals.
    """
    config = config or AlertConfig()
    record = sorted((day for day in days if day.day <= today), key=lambda day: day.day)[-TRAILING_DAYS:]
    if not record:
        return Findings([], [])
    notes: list[str] = []
    faults = [arrivals.missing_forecasts(record, today), arrivals.overdue_actuals(record, today, lookback)]
    if settled := arrivals.settled(record):
        faults += [
            _degradation(settled, backtest, config, notes),
            accuracy.against_naive(settled),
            accuracy.lasting_bias(settled),
            accuracy.low_coverage(settled),
        ]
        for limit in config.limits:
            if values := values_of(limit, settled):
                faults.append(beyond_limit(limit, values))
            else:
                bins = ", ".join(settled[-1].digest.cells)
                notes.append(f"The limit on {limit.metric} in {limit.bin} has no value to check. The bins are {bins}.")
    raised = [fault for fault in faults if fault and fault.rule not in config.disable]
    return Findings([Alert(**dict(fault), model=model, version=str(version), link=link) for fault in raised], notes)


def _degradation(
    days: Sequence[Day], backtest: DaySummary | None, config: AlertConfig, notes: list[str]
) -> Fault | None:
    """The backtest speaks only where the version's own record does not, so that one fault makes one alert."""
    digests = [day.digest for day in days]
    loss = None if "record" in config.disable else _shared_loss(digests, "earlier days", notes)
    fault = accuracy.against_record(days, loss) if loss else None
    if fault or backtest is None or "backtest" in config.disable:
        return fault
    loss = _shared_loss([backtest, *digests], "the backtest", notes)
    ours, theirs = set(digests[-1].bins), set(backtest.bins)
    if loss is None or (ours != theirs and not ours & theirs):
        notes.append(
            "The backtest is not used: it has other bins or metrics than the daily runs. "
            "Give both the same options for bins, steps and metrics."
        )
        return None
    return accuracy.against_backtest(days, loss, backtest)


def _shared_loss(digests: Sequence[DaySummary], reference: str, notes: list[str]) -> Loss | None:
    """The best loss that the first and the last digest both hold. MASE also needs one scale throughout."""
    shared = [loss for loss in LOSSES if loss.name in digests[0].losses and loss.name in digests[-1].losses]
    if not shared or shared[0].name != "mase":
        return shared[0] if shared else None
    scales = dict.fromkeys((digest.scale, digest.season) for digest in digests)
    if len(scales) > 1:
        made = " and ".join(f"scale={scale}, season={season}" for scale, season in scales)
        instead = f"; {shared[1].name} is compared instead" if shared[1:] else ""
        notes.append(f"mase is not compared with {reference}, as it was made under {made}{instead}.")
    if len(scales) > 1 or digests[-1].scale == "window":  # a window scale is another one each day
        del shared[0]
    return shared[0] if shared else None
