"""Checks that the folders of C code use each other one way only. Usage: includes.py [PROJECT]

In each tree of LAYERS a folder uses only itself and those before it. That goes for includes, and
for the functions and variables that a file names, wherever those are declared. No headers include
each other in a circle. Bindings, examples and benchmarks see only the public headers of csrc, and
only csrc/sys and the public base.h test for an operating system.
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# "" stands for the headers that lie directly in the tree.
LAYERS = {
    "csrc": (
        *("include", "sys", "base", "future", "sync", "task", "time", "driver", "runtime", "ops"),
        *("io", "io/stream", "io/net", "io/tls", "io/fs", "io/process", "inspect"),
    ),
    "bindings/lua/native": ("", "base", "task", "safe", "convert", "api", "io", "module.c"),
    "bindings/python/native": (
        *("", "cpython", "asyncio", "bridge", "threads", "transport", "module.c"),
    ),
}
USERS = ("bindings", "examples", "bench")

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(["<])([^">]+)', re.MULTILINE)
NOT_CODE = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\])'""", re.DOTALL)
NAME = re.compile(r"\bwk\w+")
DEFINITION = re.compile(
    r"^(?!static|typedef|extern)\w[^;(){}=#]*?\b(wk\w+)(?:\([^;{]*\) \{|(?:\[\w*\])? ?[=;])",
    re.MULTILINE,
)
SYSTEM_TEST = re.compile(
    r"^[ \t]*#[ \t]*(?:el)?if.*(__linux|__APPLE|BSD__|__GLIBC|_WIN32|__sun|_PORTABLE)", re.MULTILINE
)


class Project:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.sources = {
            path.relative_to(root): path.read_text()
            for folder in ("csrc", *USERS)
            for path in sorted((root / folder).rglob("*.[ch]*"))
            if path.suffix in (".c", ".h", ".cpp", ".hpp")
            and "target" not in path.relative_to(root).parts  # Cargo's output
        }

    def included(self, source: Path) -> Iterator[Path]:
        """The project's files that `source` includes, wherever a compiler might look for them."""
        for quote, name in INCLUDE.findall(self.sources[source]):
            nearby = [source.parent, tree_of(source)] if quote == '"' else []
            for folder in (*filter(None, nearby), "csrc", "csrc/include"):
                if (place := (self.root / folder / name).resolve()).is_file():
                    yield place.relative_to(self.root)
                    break

    def named(self) -> Iterator[tuple[Path, str, Path]]:
        """Each file, with each name in it that a file of its tree defines, and that file."""
        code = {source: NOT_CODE.sub("", text) for source, text in self.sources.items()}
        homes = {
            (tree_of(source), name): source
            for source, text in code.items()
            if source.suffix == ".c"
            for name in DEFINITION.findall(text)
        }
        for source, text in code.items():
            if tree_of(source) and not is_public(source):
                for name in sorted(set(NAME.findall(text))):
                    if home := homes.get((tree_of(source), name)):
                        yield source, name, home


def tree_of(path: Path) -> str | None:
    return next((tree for tree in LAYERS if path.is_relative_to(tree)), None)


def is_public(path: Path) -> bool:
    return path.is_relative_to("csrc/include")


def layer_of(path: Path, tree: str) -> str | None:
    inside = path.relative_to(tree)
    places = (inside, *inside.parents[:-1]) if len(inside.parts) > 1 else (inside, "")
    return next((str(place) for place in places if str(place) in LAYERS[tree]), None)


def fault(source: Path, used: Path) -> str | None:
    tree = tree_of(source)
    if tree == "csrc" and tree_of(used) != tree:
        return "which is outside csrc"
    if tree != "csrc" and tree_of(used) == "csrc":
        return None if is_public(used) else "which is not public"
    if tree is None or tree_of(used) != tree:
        return None
    ours, theirs = layer_of(source, tree), layer_of(used, tree)
    if ours is None or theirs is None:
        return "but tools/includes.py does not list both folders"
    is_upward = LAYERS[tree].index(ours) < LAYERS[tree].index(theirs)
    return f"but {ours or tree} is below {theirs}" if is_upward else None


def faults(project: Project) -> Iterator[str]:
    graph = {source: list(project.included(source)) for source in project.sources}
    for source, headers in graph.items():
        for header in headers:
            if reason := fault(source, header):
                yield f"{source} includes {header}, {reason}"
    for source, name, home in project.named():
        if reason := fault(source, home):
            yield f"{source} uses {name} of {home}, {reason}"
    for source, text in project.sources.items():
        is_portable = tree_of(source) == "csrc" and not source.is_relative_to("csrc/sys")
        is_portable = is_portable and source != Path("csrc/include/wakeful/base.h")
        if is_portable and (test := SYSTEM_TEST.search(text)):
            yield f"{source} tests for {test[1]}, which belongs in csrc/sys"
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield f"these include each other: {', '.join(map(str, error.args[1][1:]))}"


if __name__ == "__main__":
    root = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1]
    sys.exit("\n".join(faults(Project(root.resolve()))) or None)
