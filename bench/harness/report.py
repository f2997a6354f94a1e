"""Puts a row in words, for the terminal and for the manual."""

import os
import platform
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from .compare import Row

TIE = 1.15
UNITS = {"ns": ("ns", "µs", "ms", "s"), "B": ("B", "kB", "MB", "GB")}
HEADING = f"{'':14}{'workload':22}{'peer':11}{'Wakeful':>10}{'peer':>10}  peer / Wakeful (spread)"


def this_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    return f"{processor}, {len(os.sched_getaffinity(0))} cores, Linux {os.uname().release}"


def verdict(ratio: float) -> str:
    return "win" if ratio >= TIE else "loss" if ratio <= 1 / TIE else "tie"


def amount(cost: float, unit: str) -> str:
    """To three digits, in the unit that suits it."""
    *smaller, largest = UNITS[unit]
    for name in smaller:
        if cost < 999.5:
            return f"{cost:.3g} {name}"
        cost /= 1000
    return f"{cost:.3g} {largest}"


def ratio_text(row: Row) -> str:
    if row["ratio"] is None:
        return "cannot run" if "reason" in row else "too small to measure"
    return f"{row['ratio']:.2f} ({row['lowest']:.2f}-{row['highest']:.2f})"


def line(row: Row) -> str:
    ours = amount(row["ours"], row["unit"])
    theirs = "" if row["theirs"] is None else amount(row["theirs"], row["unit"])
    note = verdict(row["ratio"]) if row["ratio"] else row.get("reason", "")
    names = f"{row['platform']:14}{row['workload']:22}{row['peer']:11}"
    return f"{names}{ours:>10}{theirs:>10}  {ratio_text(row)} {note}"


def grouped(rows: Iterable[Row], key: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups
