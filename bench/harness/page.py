"""Writes the results in docs/performance.md: a chart, a table for each language, and the losses."""

import re
from collections.abc import Iterator

from .chart import chart
from .compare import Row
from .platforms import ROOT
from .report import amount, grouped, ratio_text, verdict
from .workloads import STANDARD

PAGE = ROOT / "docs/performance.md"
CHART = ROOT / "docs/performance.svg"
RESULTS = re.compile(r"(?<=<!-- results -->\n).*(?=<!-- end of results -->)", re.DOTALL)

MAIN_PEERS = ("tokio", "uvloop", "aiofastnet", "cqueues", "lupa")
CHARTED = ("spawn", "spawn-yield", "yield", "pingpong", "timeout", "memory", "echo")


def against_main_peer(rows: list[Row]) -> list[Row]:
    """A row for each platform and standard workload: that of the cheapest main peer, if one ran."""
    names = {workload.name for workload in STANDARD}
    standard = (row for row in rows if row["workload"] in names)
    groups = grouped(standard, lambda row: f"{row['platform']} {row['workload']}")
    return [
        min(group, key=lambda row: (row["peer"] not in MAIN_PEERS, row["ratio"]))
        for group in groups.values()
    ]


def cells(row: Row | None) -> str:
    if row is None or row["ratio"] is None:
        return " | "
    bold = "**" if verdict(row["ratio"]) == "loss" else ""
    return f"{amount(row['ours'], row['unit'])} | {bold}{row['ratio']:.2f}{bold}"


def table(rows: list[Row]) -> Iterator[str]:
    platforms = dict.fromkeys(row["platform"] for row in rows)
    yield f"| Workload | Peer | {' | '.join(f'{name} | Ratio' for name in platforms)} |"
    yield "|---|---|" + "--:|--:|" * len(platforms)
    for workload, group in grouped(rows, lambda row: row["workload"]).items():
        by_platform = {row["platform"]: row for row in group}
        peers = ", ".join(dict.fromkeys(row["peer"] for row in group))
        figures = " | ".join(cells(by_platform.get(name)) for name in platforms)
        yield f"| `{workload}` | {peers} | {figures} |"


def losses(rows: list[Row]) -> Iterator[str]:
    yield "| Workload | On | Peer | Ratio (spread) |"
    yield "|---|---|---|--:|"
    for row in rows:
        if row["ratio"] and verdict(row["ratio"]) == "loss":
            yield f"| `{row['workload']}` | {row['platform']} | {row['peer']} | {ratio_text(row)} |"


def results(rows: list[Row]) -> Iterator[str]:
    machines = dict.fromkeys(row["machine"] for row in rows)
    peers = dict.fromkeys(f"{row['peer']} {row['version']}" for row in rows if row["version"])
    yield f"![The main peer's cost over Wakeful's, for the basic workloads]({CHART.name})\n"
    yield f"The machine: {'; '.join(machines)}. The peers: {', '.join(peers)}."
    for language, group in grouped(against_main_peer(rows), lambda row: row["language"]).items():
        yield f"\n### {language}\n"
        yield from table(group)
    yield "\n### Losses\n"
    yield "These are all the losses of the run, against any peer.\n"
    yield from losses(rows)


def update_docs(rows: list[Row]) -> None:
    measured = [row for row in rows if row["ratio"]]
    PAGE.write_text(RESULTS.sub(lambda _: "\n".join(results(measured)) + "\n\n", PAGE.read_text()))
    basic = (row for row in measured if row["workload"] in CHARTED)
    CHART.write_text(chart([row for row in basic if row["peer"] in ("tokio", "uvloop", "cqueues")]))
