"""Reads the public headers, for the ABI gate and the C reference."""

import re
from dataclasses import dataclass
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
INCLUDE = PROJECT / "csrc/include"
LUA_HEADER = PROJECT / "bindings/lua/include/wakeful/lua.h"
PYTHON_HEADER = PROJECT / "bindings/python/include/wakeful/python.h"

COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
OWN_INCLUDE = re.compile(r"^#include <(wakeful/\w+\.h)>\n", re.MULTILINE)
DECLARATION = re.compile(r"^WK_API ([^;(]*?)\b(\w+)\(([^;]*)\);", re.MULTILINE)
# A comment describes the declarations between it and the next empty line.
GROUP = re.compile(r"^(/\*(?:(?!\*/).)*\*/\n)?((?:WK_API [^;]*;\n)+)", re.MULTILINE | re.DOTALL)

# The things that stand at the top level of a header, each from the start of a line.
PIECE = re.compile(
    r"""^(?: (?P<comment> /\*.*?\*/ )
           | (?P<macro> \#define (?:[^\n]*\\\n)* [^\n]* )
           | (?P<inline> static\ inline [^{]*? ) \ \{\n .*? ^\}
           | (?P<declaration> (?:typedef\ |enum\ ) [^;{]* \{ (?: [^\n]*\} | .*?^\} ) [^;]* ; [^\n]*
                            | (?:typedef|WK_API)\  [^;]* ; )
           | [^\n]* )\n""",
    re.MULTILINE | re.DOTALL | re.VERBOSE,
)
# Include guards, what only decorates declarations, and helpers, whose names end in an underscore.
UNLISTED = re.compile(r"WAKEFUL_\w+|WK_API|WK_EXPORT|WK_\w+_DECLS|\w+__\w+|\w+_")


@dataclass(frozen=True)
class Function:
    result: str
    name: str
    parameters: str
    comment: str

    def __str__(self) -> str:
        return f"{self.result}{self.name}({self.parameters})"


@dataclass
class Entry:
    """A comment and the declarations that it describes. A remark between entries has none."""

    comment: str
    declarations: list[str]


def prose(comment: str) -> str:
    """The text of a comment, with its line breaks."""
    return re.sub(r"^ \* ?", "", comment.strip()[2:-2].strip(), flags=re.MULTILINE)


def introduction(header: Path) -> str:
    return prose(COMMENT.findall(header.read_text())[0])


def functions(header: Path) -> list[Function]:
    return [
        Function(result, name, " ".join(parameters.split()), " ".join(prose(comment).split()))
        for comment, group in GROUP.findall(header.read_text())
        for result, name, parameters in DECLARATION.findall(group)
    ]


def names(declaration: str) -> list[str]:
    """What a declaration defines."""
    code = COMMENT.sub("", declaration).strip()
    if code.startswith("enum"):
        return re.findall(r"[{,]\s*(\w+)", code)
    if code.startswith("#define"):
        return re.findall(r"^#define (\w+)", code)
    if code.startswith("typedef"):
        return re.findall(r"(\w+);$", code) or re.findall(r"\(\*(\w+)\)", code)[:1]
    return re.findall(r"(\w+)\(", code)[:1]


def entries(header: Path) -> list[Entry]:
    """All that the header declares after its introduction. Inline functions lose their bodies."""
    found = [Entry("", [])]
    for piece in list(PIECE.finditer(header.read_text()))[1:]:
        code = piece["macro"] or piece["declaration"] or (piece["inline"] and f"{piece['inline']};")
        if not code:
            found.append(Entry(prose(piece["comment"] or ""), []))
        else:
            found[-1].declarations.append(code)
    kept = []
    for entry in found:
        listed = [code for code in entry.declarations if not UNLISTED.fullmatch(names(code)[0])]
        if listed or (entry.comment and not entry.declarations):
            kept.append(Entry(entry.comment, listed))
    return kept


def library_headers() -> list[Path]:
    """What wakeful.h gathers, each after those that it includes; inline.h declares nothing."""
    ordered: list[Path] = []

    def visit(header: Path) -> None:
        for name in OWN_INCLUDE.findall(header.read_text()):
            if INCLUDE / name not in ordered:
                visit(INCLUDE / name)
                ordered.append(INCLUDE / name)

    visit(INCLUDE / "wakeful/wakeful.h")
    return [header for header in ordered if header.name != "inline.h"]


def code(header: Path) -> str:
    """The header without its comments, and without its includes of other public headers."""
    return OWN_INCLUDE.sub("", COMMENT.sub("", header.read_text()))
