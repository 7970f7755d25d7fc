"""Measuring one piece of work, and one line of the results."""

from __future__ import annotations

import ctypes
import gc
import math
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

LONG = 10.0
"""Seconds of repeats after which the best so far stands."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float | None = None
    answer: Any = None


@dataclass(frozen=True)
class Line:
    work: str
    ours: Timing
    beside: str = ""
    theirs: Timing | None = None

    def __str__(self) -> str:
        def shown(timing: Timing | None) -> str:
            memory = f", {timing.megabytes:,.0f} MB" if timing and timing.megabytes is not None else ""
            return f"{timing.seconds:.3g} s{memory}" if timing else ""

        ratio = f"{self.theirs.seconds / self.ours.seconds:.1f}×" if self.theirs else ""
        beside = f"{self.beside}: {shown(self.theirs)}" if self.theirs else self.beside
        return f"| {self.work} | {shown(self.ours)} | {beside} | {ratio} |"


def against(work: str, ours: Timing, peers: Mapping[str, Timing]) -> Line:
    """A line beside the fastest peer. Every peer's answer must be ours."""
    for name, peer in peers.items():
        for metric, value in (peer.answer or {}).items():
            if not math.isclose(value, ours.answer[metric], rel_tol=1e-8):
                raise AssertionError(f"{work}: {metric} is {ours.answer[metric]}, but {value} from {name}")
    name = min(peers, key=lambda name: peers[name].seconds)
    return Line(work, ours, name, peers[name])


def timed(work: Callable[[], Any], repeats: int = 5) -> Timing:
    """The best time of a few runs, and how far the first raised the resident memory (on Linux)."""
    _release_memory()
    before, times, peak = _reset_peak(), [], None
    while len(times) < repeats and sum(times) < LONG:
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
        if len(times) == 1 and before is not None:
            peak = max(0, _status("VmHWM") - before)
    return Timing(min(times), peak, answer)


def timed_command(command: Sequence[str | Path], repeats: int = 3) -> Timing:
    """The best time of a command, from start to exit, its whole peak memory, and its output."""
    found: list[Timing] = []
    while len(found) < repeats and sum(timing.seconds for timing in found) < 3 * LONG:
        _reset_peak()  # a child starts from its parent's peak
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"{command} failed")
        found.append(Timing(time.perf_counter() - start, usage.ru_maxrss / 1024, output))
    return min(found, key=lambda timing: timing.seconds)


def _release_memory() -> None:
    """Memory that an allocator kept from making the input would hide what the work needs."""
    gc.collect()
    if "pyarrow" in sys.modules:
        sys.modules["pyarrow"].default_memory_pool().release_unused()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _reset_peak() -> float | None:
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return None
    return _status("VmRSS")


def _status(name: str) -> float:
    return int(re.search(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024
