"""Records what every call of the library gives, in each Python process that has this folder on its PYTHONPATH.

See compare.py, which says how to make two recordings and compares them.
"""

import functools
import json
import os
import sys
from importlib.abc import MetaPathFinder
from importlib.machinery import PathFinder
from pathlib import Path

WATCHED = {
    "aheadscore.api": ("score", "compare", "rank", "score_models"),
    "aheadscore.daily.fingerprints": ("fingerprint",),
}


def table(frame):
    frame = frame.astype(object).where(frame.notna(), None)
    return {"columns": list(map(str, frame.columns)), "rows": len(frame), "first": frame[:200].values.tolist()}


def of_report(report):
    sums = report.sum_tables
    return {
        "accuracy": table(report.to_frame()),
        "counts": report.counts,
        "notes": sorted(report.notes),
        "settings": report.settings,
        "series": table(report.by_series()),
        "slices": table(report.slices()),
        "calibration": table(report.calibration()),
        "periods": table(sums.periods),
        "week": table(sums.week),
        "extracts": table(sums.extracts.sort_values([*sums.id_columns, "time"])),
    }


def described(result):
    match type(result).__name__:
        case "Report":
            return of_report(result)
        case "Comparison":
            return result.to_dict() | {"settings": result.settings, "wins": [result.wins, result.series]}
        case "Leaderboard":
            by = {key: table(result.by(key)) for key in result.slice_keys if key != "step"}
            return result.to_dict() | {"notes": sorted(result.notes), "by": by, "reports": described(result.reports)}
        case "ModelReports":
            return [described(part) for part in result]
        case "dict":
            return {name: described(part) for name, part in result.items()}
    return result


def record(call, outcome):
    test = os.environ.get("PYTEST_CURRENT_TEST", "").partition("::")[2].rpartition(" (")[0]
    with Path(os.environ["RECORDING"], f"{os.getpid()}.jsonl").open("a") as file:
        print(json.dumps({"test": test, "call": call, "outcome": outcome}, default=str), file=file)


def recording(function):
    @functools.wraps(function)
    def call(*arguments, **options):
        try:
            result = function(*arguments, **options)
        except ValueError as error:
            record(function.__name__, {"error": str(error)})
            raise
        record(function.__name__, described(result))
        return result

    return call


class Watcher(MetaPathFinder):
    def find_spec(self, name, path, target=None):
        spec = PathFinder.find_spec(name, path) if name in WATCHED else None
        if spec is not None:
            run = spec.loader.exec_module

            def run_and_wrap(module):
                run(module)
                for function in WATCHED[name]:
                    setattr(module, function, recording(getattr(module, function)))

            spec.loader.exec_module = run_and_wrap
        return spec


if "RECORDING" in os.environ:
    sys.meta_path.insert(0, Watcher())
