"""Compares what two versions gave for every call that the tests and the docs make. Delete this folder with 0.3.0.

Run the tests once in a checkout of the release, with its own environment, and once here:

    RECORDING=FOLDER PYTHONPATH=$PWD/tests/against_release make test test-all
    python tests/against_release/compare.py OLD_FOLDER NEW_FOLDER

Numbers must agree to 1e-9, and counts, columns, notes and messages exactly, apart from those in reviewed.txt.
"""

import json
import math
import re
import sys
from collections import defaultdict
from pathlib import Path

PASSING = re.compile(r"/tmp/[^\s'\",]*|127\.0\.0\.1:\d+|\b[0-9a-f]{32}\b(?=.)")
"""Folders, ports and ids, which differ from run to run."""


def calls(folder):
    found = defaultdict(list)
    for file in sorted(Path(folder).glob("*.jsonl"), key=lambda file: file.stat().st_mtime):
        for line in file.read_text().splitlines():
            call = json.loads(line)
            found[call["test"], call["call"]].append(call["outcome"])
    return found


def differences(old, new, path=""):
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        for key in old:
            yield from differences(old[key], new[key], f"{path}/{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for place, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{path}/{place}")
    elif isinstance(old, int | float) and isinstance(new, int | float):
        if not (math.isclose(old, new, rel_tol=1e-9, abs_tol=1e-9) or (old != old and new != new)):
            yield path, old, new
    elif PASSING.sub("", str(old)) != PASSING.sub("", str(new)):
        yield path, old, new


def main(old_folder, new_folder):
    old, new = calls(old_folder), calls(new_folder)
    lines = Path(__file__).with_name("reviewed.txt").read_text().splitlines()
    reviewed = [re.compile(line) for line in lines if line and not line.startswith("#")]
    compared, unexplained = 0, 0
    for test, call in sorted(old.keys() & new.keys()):
        before, after = old[test, call], new[test, call]
        compared += len(before)
        if call == "fingerprint":
            before, after = sorted(set(before)), sorted(set(after))
        for path, was, now in differences(before, after):
            if not any(pattern.search(f"{test} {call}{path}") for pattern in reviewed):
                unexplained += 1
                print(f"{test} {call}{path}\n  was {str(was)[:400]}\n  now {str(now)[:400]}")
                break
    print(f"{compared:,} calls compared, {unexplained} unexplained; {len(old.keys() - new.keys())} no longer made")
    return bool(unexplained)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
