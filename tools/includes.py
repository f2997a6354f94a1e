"""Checks that includes run one way only. Usage: includes.py [PROJECT_DIRECTORY]

A folder of csrc includes only from itself and from those before it in LAYERS, and no headers
include each other in a circle. Bindings, examples and benchmarks see only the public headers.
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = ("include", "base", "future", "sync", "task", "time", "driver", "runtime", "ops", "io")
USERS = ("bindings", "examples", "bench")
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(["<])([^">]+)', re.MULTILINE)


def included(source: Path, csrc: Path) -> Iterator[Path]:
    """The project's files that `source` includes, wherever a compiler might look for them."""
    for quote, name in INCLUDE.findall(source.read_text()):
        nearby = [source.parent] if quote == '"' else []
        places = (folder / name for folder in (*nearby, csrc, csrc / "include"))
        if header := next((place for place in places if place.is_file()), None):
            yield header.resolve()


def fault(source: Path, header: Path, csrc: Path) -> str | None:
    if not header.is_relative_to(csrc):
        return "which is outside csrc" if source.is_relative_to(csrc) else None
    theirs = header.relative_to(csrc).parts[0]
    if not source.is_relative_to(csrc):
        return None if theirs == "include" else "which is not public"
    ours = source.relative_to(csrc).parts[0]
    if not {ours, theirs} <= set(LAYERS):
        return "but tools/includes.py does not list both folders"
    return f"but {ours} is below {theirs}" if LAYERS.index(ours) < LAYERS.index(theirs) else None


def faults(project: Path) -> Iterator[str]:
    csrc = project / "csrc"
    graph = {
        source: list(included(source, csrc))
        for folder in ("csrc", *USERS)
        for source in sorted((project / folder).rglob("*.[ch]"))
        if "target" not in source.relative_to(project).parts  # Cargo's output
    }
    for source, headers in graph.items():
        for header in headers:
            if reason := fault(source, header, csrc):
                yield f"{source} includes {header}, {reason}"
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield f"these include each other: {', '.join(map(str, error.args[1][1:]))}"


if __name__ == "__main__":
    root = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1]
    sys.exit("\n".join(faults(root.resolve())) or None)
