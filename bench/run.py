#!/usr/bin/env python3
"""Runs each workload on Wakeful and on its peers, and prints peer cost / Wakeful's cost.

A filter takes a list with commas, in which * stands for any text. See docs/performance.md.
"""

import argparse
import json
import resource
import sys
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from harness import page, report
from harness.compare import Row, compare, install
from harness.platforms import (
    BUILD,
    Bridge,
    CannotRun,
    Lua,
    Native,
    Platform,
    Python,
    default_pythons,
)
from harness.workloads import POOL_OF_ONE, WORKLOADS, Method, Workload

Plan = list[tuple[Platform, Workload, list[str]]]


def words(text: str) -> list[str]:
    return text.lower().split(",")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--language", type=words, help="c, python, lua, 'python and lua'")
    add("--workload", type=words, help=", ".join(workload.name for workload in WORKLOADS))
    add("--peer", type=words, help="tokio, uvloop, cqueues and so on")
    add(
        "--python",
        type=words,
        default=default_pythons(),
        help="versions (default: 3.13,3.14,3.14t)",
    )
    add("--lua", type=words, default=["5.4", "luajit"], help="versions (default: 5.4,luajit)")
    add("--extras", action="store_true", help="add growth, bulk, latency and pools")
    add("--rounds", type=int, default=5, help="samples of each program (default: 5)")
    add("--scale", type=float, default=1, help="multiplies the work: 0.01 only shows that it runs")
    add(
        "--json", type=Path, default=BUILD / "rows.json", metavar="FILE", help="write the rows here"
    )
    add("--docs", action="store_true", help="put the rows in docs/performance.md and its chart")
    add("--load", type=Path, nargs="+", metavar="FILE", help="run nothing; later files' rows win")
    add("--build-only", action="store_true", help="build Wakeful and the peers, and stop")
    options = parser.parse_args()
    if options.rounds < 1 or not options.scale > 0:
        parser.error("--rounds and --scale must be positive")
    return options


def matches(name: str, patterns: list[str] | None) -> bool:
    return patterns is None or any(fnmatch(name.lower(), pattern) for pattern in patterns)


def choose_peers(platform: Platform, workload: Workload, options: argparse.Namespace) -> list[str]:
    """Unless asked for more, runs each lesser peer on one Python, to keep the run short."""
    peers = [workload.peer] if workload.peer else platform.peers(workload)
    # Pools are measured without a GIL, and the rest with one unless there is none to measure.
    if isinstance(platform, Python):
        has_gil_rows = not all(version.endswith("t") for version in options.python)
        is_pool = peers == [POOL_OF_ONE]
        if platform.is_free_threaded != is_pool and (is_pool or has_gil_rows):
            return []
    if peers == [POOL_OF_ONE] and not options.peer:
        return peers
    if options.peer:
        return [peer for peer in peers if matches(peer, options.peer)]
    if workload.extra:
        return [peer for peer in peers if peer in (peers[0], "aiofastnet", "epoll")]
    if isinstance(platform, Python) and len(options.python) > 1:
        if platform.version == options.python[0]:
            return [peer for peer in peers if peer != "zuvloop"]
        if workload.method is Method.HTTP and not options.extras:
            return peers if options.workload else []
        return [peer for peer in peers if peer in (peers[0], "aiofastnet", "zuvloop")]
    return peers


def make_plan(options: argparse.Namespace) -> Plan:
    platforms: list[Platform] = [Native(), *map(Lua, options.lua)]
    platforms += [kind(version) for version in options.python for kind in (Python, Bridge)]
    workloads = [
        workload.scaled(options.scale)
        for workload in WORKLOADS
        if matches(workload.name, options.workload)
        and (options.extras or options.workload or not workload.extra)
    ]
    return [
        (platform, workload, peers)
        for platform in platforms
        for workload in workloads
        if matches(platform.language, options.language) and platform.language in workload.entries
        if (peers := choose_peers(platform, workload, options))
    ]


def build(plan: Plan) -> None:
    """All of it comes first, so that no compiler runs between two samples."""
    needed = ((platform, name) for platform, _, peers in plan for name in ("wakeful", *peers))
    for platform, name in dict.fromkeys(needed):
        print(f"Preparing {name} for {platform.name}", file=sys.stderr)
        installed = install(platform, name)
        if name == "wakeful" and isinstance(installed, CannotRun):
            sys.exit(str(installed))


def measure(plan: Plan, rounds: int, failures: list[str]) -> Iterator[Row]:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    for platform, workload, peers in plan:
        try:
            for row in compare(platform, workload, peers, rounds):
                row["machine"] = report.this_machine()
                yield row
        except CannotRun as error:
            failures.append(f"Wakeful failed at {workload.name} on {platform.name}: {error}")


def load(paths: list[Path]) -> Iterator[Row]:
    rows: list[Row] = [row for path in paths for row in json.loads(path.read_text())]
    return iter({(row["platform"], row["workload"], row["peer"]): row for row in rows}.values())


def main() -> None:
    options = parse_arguments()
    failures: list[str] = []
    if options.load:
        source = load(options.load)
    else:
        plan = make_plan(options)
        if not plan:
            sys.exit("No workload passes these filters: see --help")
        build(plan)
        if options.build_only:
            return
        source = measure(plan, options.rounds, failures)

    print(report.HEADING)
    rows = []
    for row in source:
        print(report.line(row), flush=True)
        rows.append(row)
        if not options.load:  # after each row, so that an interrupted run leaves what it has
            options.json.write_text(json.dumps(rows, indent=1) + "\n")
    if failures:
        sys.exit("\n".join(failures))
    if options.docs:
        page.update_docs(rows)


if __name__ == "__main__":
    main()
