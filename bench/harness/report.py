"""Shows rows on the terminal, and as the tables and the chart of docs/performance.md."""

import math
import os
import platform
import re
from collections.abc import Callable, Iterable, Iterator
from html import escape
from pathlib import Path

from .compare import Row
from .platforms import ROOT

PAGE = ROOT / "docs/performance.md"
CHART = ROOT / "docs/performance.svg"
RESULTS = re.compile(r"(?<=<!-- results -->\n).*(?=<!-- end of results -->)", re.DOTALL)

TIE = 1.15
MAIN_PEERS = ("tokio", "uvloop", "cqueues", "lupa", "aiofiles")
GROWTH = {"spawn-10k": "spawn-1m", "timers-10k": "timers-1m", "echo": "echo-10k"}
COLOURS = {"win": "#2a7f62", "tie": "#8a8f98", "loss": "#c8452f"}


def this_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    return f"{processor}, {len(os.sched_getaffinity(0))} cores, Linux {os.uname().release}"


def verdict(ratio: float) -> str:
    return "win" if ratio >= TIE else "loss" if ratio <= 1 / TIE else "tie"


def amount(cost: float, unit: str) -> str:
    return f"{cost:,.{1 if cost < 100 else 0}f} {unit}"


def ratio_text(row: Row) -> str:
    if row["ratio"] is None:
        return "cannot run" if "reason" in row else "too small to measure"
    return f"{row['ratio']:.2f} ({row['lowest']:.2f}-{row['highest']:.2f})"


HEADING = f"{'':13}{'workload':22}{'peer':11}{'Wakeful':>15}{'peer':>15}  peer / Wakeful (spread)"


def line(row: Row) -> str:
    ours = amount(row["ours"], row["unit"])
    theirs = "" if row["theirs"] is None else amount(row["theirs"], row["unit"])
    note = verdict(row["ratio"]) if row["ratio"] else row.get("reason", "")
    names = f"{row['platform']:13}{row['workload']:22}{row['peer']:11}"
    return f"{names}{ours:>15}{theirs:>15}  {ratio_text(row)} {note}"


def grouped(rows: Iterable[Row], key: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def cell(row: Row | None) -> str:
    if row is None:
        return ""
    if row["theirs"] is None or row["ratio"] is None:
        return ratio_text(row)
    text = f"{ratio_text(row)}, {amount(row['theirs'], row['unit'])}"
    return f"**{text}: a loss**" if verdict(row["ratio"]) == "loss" else text


def table(rows: list[Row]) -> Iterator[str]:
    peers = {row["peer"]: row["version"] for row in rows if row["theirs"] is not None}
    titles = (f"{peer} {version}".strip() for peer, version in peers.items())
    yield f"| Workload | Wakeful | {' | '.join(titles)} |"
    yield "|---|--:|" + "--:|" * len(peers)
    for workload, group in grouped(rows, lambda row: row["workload"]).items():
        by_peer = {row["peer"]: row for row in group}
        ours = amount(group[0]["ours"], group[0]["unit"])
        if re.fullmatch(r"http-.*(?<!-p99)", workload):
            ours += f" ({1e9 / group[0]['ours']:,.0f} a second)"
        yield f"| {workload} | {ours} | {' | '.join(cell(by_peer.get(peer)) for peer in peers)} |"
    yield ""
    failures = dict.fromkeys((row["peer"], row["reason"]) for row in rows if "reason" in row)
    for peer, reason in failures:
        yield f"{peer} cannot run{' everything' if peer in peers else ''}: `{reason}`\n"


def growth(rows: list[Row]) -> Iterator[str]:
    """How many times dearer an operation is at the larger size, for Wakeful and its main peer."""

    def factors(small: Row | None, large: Row | None) -> str:
        if not (small and large and small["theirs"] and large["theirs"] and small["ours"]):
            return ""
        return f"{large['ours'] / small['ours']:.2f} ({large['theirs'] / small['theirs']:.2f})"

    lines = []
    main = (row for row in rows if row["peer"] in MAIN_PEERS)
    for name, group in grouped(main, lambda row: row["platform"]).items():
        by_name = {row["workload"]: row for row in group}
        cells = [factors(by_name.get(small), by_name.get(large)) for small, large in GROWTH.items()]
        if any(cells):
            lines.append(f"| {name} | {' | '.join(cells)} |")
    if lines:
        yield "### Growth\n"
        yield "The larger size's cost over the smaller's. The main peer's factor is in brackets.\n"
        yield f"| | {' | '.join(f'{small} to {large}' for small, large in GROWTH.items())} |"
        yield "|---|" + "--:|" * len(GROWTH)
        yield from (*lines, "")


def tables(rows: list[Row]) -> Iterator[str]:
    machines = dict.fromkeys(row["machine"] for row in rows)
    yield f"Measured on: {'; '.join(machines)}.\n"
    yield f"![The main peer's cost over Wakeful's, for each workload]({CHART.name})\n"
    for name, group in grouped(rows, lambda row: row["platform"]).items():
        yield f"### {name}\n"
        yield from table(group)
    yield from growth(rows)


def chart(rows: list[Row]) -> str:
    """A bar for each ratio against a main peer, on a log scale from 1."""
    width, left, right, step = 760, 230, 710, 17
    shown = [row for row in rows if row["peer"] in MAIN_PEERS and row["ratio"]]
    logs = [math.log2(ratio) for row in shown for ratio in (row["lowest"], row["highest"]) if ratio]
    low, high = math.floor(min([-1, *logs])), math.ceil(max([1, *logs]))

    def x(ratio: float | None) -> float:
        return round(left + (right - left) * (math.log2(ratio or 1) - low) / (high - low), 1)

    def text(at: float, y: int, content: str, style: str = "") -> str:
        return f'<text x="{at}" y="{y}" {style}>{escape(content)}</text>'

    marks = [text(10, 20, "Peer's cost / Wakeful's cost. Right of 1x, Wakeful is cheaper.")]
    y = 44
    for title, group in grouped(shown, lambda row: f"{row['platform']}: {row['peer']}").items():
        y += step + 6
        marks.append(text(10, y, title, 'font-weight="bold"'))
        for row in group:
            y += step
            ratio = row["ratio"] or 1
            colour = COLOURS[verdict(ratio)]
            marks += [
                text(22, y, row["workload"]),
                f'<path d="M{x(1)} {y - 4}H{x(ratio)}" stroke="{colour}" stroke-width="11"/>',
                f'<path d="M{x(row["lowest"])} {y - 4}H{x(row["highest"])}" stroke="#222"/>',
                text(max(x(1), x(row["highest"])) + 6, y, f"{ratio:.2f}"),
            ]
    grid = [f'<rect width="{width}" height="{y + step}" fill="white"/>']
    for ratio in (2.0**power for power in range(low, high + 1)):
        colour = "#222" if ratio == 1 else "#ddd"
        grid.append(f'<path d="M{x(ratio)} 52V{y + 6}" stroke="{colour}"/>')
        grid.append(text(x(ratio), 46, f"{ratio:g}x", 'text-anchor="middle"'))
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{y + step}" '
        'font-family="sans-serif" font-size="12">'
    )
    return "\n".join([opening, *grid, *marks, "</svg>\n"])


def update_docs(rows: list[Row]) -> None:
    PAGE.write_text(RESULTS.sub(lambda _: "\n".join(tables(rows)) + "\n", PAGE.read_text()))
    CHART.write_text(chart(rows))
