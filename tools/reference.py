"""The C reference, from the public headers. Usage: reference.py check

`make docs` writes the pages, and they are not committed. `check` fails if a declaration in a header
or a function in Lua's type files has no comment, or if a C function's comment leaves its ownership
or its threads unsaid. The patterns below are the wording that counts.
"""

import re
import sys
from pathlib import Path

import headers
import reference_lua
from headers import Entry, Function

THREAD_RULES = {
    "the future's": r"On the future's thread",
    "one at a time": r"One thread at a time|Any thread, one at a time|one thread and one wait",
    "owner, or any if the future is Send": r"A Send future may come from any thread",
    "the worker's": r"Inside `run`",
    "owner": r"Owner thread|runs? on the (?:owner thread|thread that owns)",
    "any": r"Any thread|(?:runs?|work) on any thread|See waiter\.h",
}
OWNED_TYPES = ("wk_future", "wk_value", "wk_factory")
RELEASES = re.compile(r"_(?:free|release|release_sender|release_receiver|drop|detach)$")
TAKEN = re.compile(r"\b[Tt]akes? (?:one reference to |the `count` values in )?`\*?(\w+)`")
GIVEN = re.compile(r"Gives (?:the caller|a new)|Returns a new|[Tt]he caller owns")
LENT = re.compile(r"\b(?:[Bb]orrowed|static|Lends)\b")
OUTPUTS = ("out", "guard", "receiver")


class UnsaidError(Exception):
    """A comment lacks a rule."""


def thread_rule(function: Function, introduction: str) -> str:
    for text in (function.comment, " ".join(introduction.split())):
        for rule, wording in THREAD_RULES.items():
            if re.search(wording, text):
                return rule
        if "wk_context *cx" in function.parameters:
            return "polling"
    raise UnsaidError("neither it nor its header says on which threads it runs")


def parameters(function: Function) -> list[tuple[str, str]]:
    """The type and the name of each parameter that is no callback."""
    plain = re.sub(r"[^,]*\(\*\w+\)\([^)]*\)", "", function.parameters)
    return [(kind.strip(), name) for kind, name in re.findall(r"([^,]*[ *])(\w+)(?:,|$)", plain)]


def argument_rule(function: Function, kind: str, name: str) -> str | None:
    comment = function.comment
    is_named = name in TAKEN.findall(comment)
    if f"Borrows `{name}`" in comment:
        return None
    if kind == "wk_value *" and "on success" in comment and name not in OUTPUTS:
        return f"takes `*{name}` on success"
    if is_named and (flag := re.search(rf"takes `{name}` (with \w+)", comment)):
        return f"takes `{name}` {markdown(flag[1])}"
    if is_named or kind in OWNED_TYPES:
        return f"takes `{name}`"
    is_output = name in OUTPUTS or re.search(
        rf"(?:Gives the caller|caller owns) `\*{name}`", comment
    )
    if kind.endswith("**") or (kind in ("wk_value *", "wk_future *") and is_output):
        return f"`*{name}` is borrowed" if "Lends" in comment else f"you own `*{name}`"
    if kind in ("wk_value *", "wk_future *", "wk_join *"):
        if re.search(rf"(?:Gives the caller|Returns the \w+ in) [^.]*`{name}`", comment):
            return None
        raise UnsaidError(f"it does not say whether it takes or borrows `{name}`")
    return None


def result_rule(function: Function) -> str | None:
    kind = function.result.strip()
    if kind in OWNED_TYPES:
        return f"you own the {kind.removeprefix('wk_')}"
    if not kind.endswith("*") and kind != "wk_waker":
        return None
    if "_retain" in function.name:
        return "you own the new reference"
    if GIVEN.search(function.comment):
        return "you own the result"
    if LENT.search(function.comment):
        return "the result is borrowed"
    raise UnsaidError("it does not say who owns its result")


def ownership(function: Function) -> str:
    if RELEASES.search(function.name):
        return f"takes `{parameters(function)[0][1]}`"
    rules = [argument_rule(function, kind, name) for kind, name in parameters(function)]
    return "; ".join(filter(None, [*rules, result_rule(function)])) or "nothing changes hands"


def markdown(text: str) -> str:
    """Sets the C names in a comment as code, outside what is code already."""
    parts = re.split(r"(`[^`]*`|^    .*$)", text, flags=re.MULTILINE)
    name = r"<wakeful/\w+\.h>|\b\w+\.h\b|\b(?:wk|WK|lua|LUA)_\w*"
    parts[::2] = [re.sub(name, r"`\g<0>`", part) for part in parts[::2]]
    return re.sub(r":\n(?=- )", ":\n\n", "".join(parts))


def shown(declaration: str) -> str:
    """A declaration without WK_API, and a macro with parameters without its body."""
    if declaration.startswith("WK_API "):
        return declaration.removeprefix("WK_API ").replace("\n" + " " * len("WK_API "), "\n")
    return re.sub(r"(?s)^(#define \w+\([^)]*\)).*", r"\1", declaration)


def rules(functions: list[Function], introduction: str) -> str:
    """One line for functions that share their rules, and else a line for each."""
    lines = {
        each.name: f"**Ownership:** {ownership(each)}. "
        f"**Thread:** {thread_rule(each, introduction)}."
        for each in functions
    }
    if len(set(lines.values())) > 1:
        return "<br>".join(f"`{name}` &ndash; {line}" for name, line in lines.items())
    return next(iter(lines.values()), "")


def section(entry: Entry, functions: dict[str, Function], introduction: str) -> str:
    if not entry.declarations:
        return markdown(entry.comment)
    if not entry.comment:
        raise UnsaidError("it has no comment")
    names = [name for code in entry.declarations for name in headers.names(code)]
    title = ", ".join(names) if len(names) <= 4 else f"{names[0]} and others"
    anchors = "".join(f'<a id="{name}"></a>' for name in names[1:])
    code = "\n".join(map(shown, entry.declarations))
    said = rules([functions[name] for name in names if name in functions], introduction)
    parts = [f"## {title} {{#{names[0]}}}", anchors, f"```c\n{code}\n```", markdown(entry.comment)]
    return "\n\n".join(filter(None, [*parts, said]))


def page(header: Path, faults: list[str]) -> str:
    introduction = headers.introduction(header)
    functions = {function.name: function for function in headers.functions(header)}
    parts = [
        f"# {header.name}",
        f"`#include <wakeful/{header.name}>`, from the [C reference](../c-reference.md).",
        markdown(introduction),
    ]
    for entry in headers.entries(header):
        try:
            parts.append(section(entry, functions, introduction))
        except UnsaidError as error:
            faults.append(f"{header.name}: {headers.names(entry.declarations[0])[0]}: {error}")
    return "\n\n".join(parts) + "\n"


def public_headers() -> list[Path]:
    steps = headers.INCLUDE / "wakeful/steps.h"
    return sorted(
        [*headers.library_headers(), steps, headers.LUA_HEADER, headers.PYTHON_HEADER],
        key=lambda header: header.name,
    )


def contents() -> str:
    """A table of the headers, each with the first sentence of its introduction."""
    rows = ["| Header | Holds |", "|---|---|"]
    for header in public_headers():
        summary = re.split(r"(?<=\.) ", " ".join(headers.introduction(header).split()))[0]
        rows.append(f"| [{header.name}](c/{header.stem}.md) | {markdown(summary)} |")
    return "\n".join(rows)


def check() -> str | None:
    faults = reference_lua.faults()
    for header in public_headers():
        page(header, faults)
    return "\n".join(faults) or None


if __name__ == "__main__":
    sys.exit(check() if sys.argv[1:] == ["check"] else __doc__)
