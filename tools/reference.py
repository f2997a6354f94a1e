"""Writes docs/c-reference.md from the public headers. Usage: reference.py check|update

Both fail if a function's comment leaves its ownership or its threads unsaid. The patterns below are
the wording that counts.
"""

import re
import sys
from pathlib import Path

import headers
from headers import Function

PAGE = headers.PROJECT / "docs/c-reference.md"
PREFACE = """\
# C reference

Every function of the library and of the header for Lua hosts. `python3 tools/reference.py update`
writes this page from the headers, which also describe the types and constants. Start with the
[C guide](c.md) or [Embedding](embedding.md).

| Ownership | Meaning |
|---|---|
| takes | The argument is no longer yours, even if the call fails, unless it says "on success". |
| gives | You own the result, and have to pass it on, or drop, release or free it. |
| lends | The result is not yours. The description says how long it lasts. |
| none | Nothing changes hands. |

An argument that is not taken is borrowed: for the call, unless the description says for how long.

| Thread | Meaning |
|---|---|
| any | Any thread. Calls may overlap, except where the text says that something has one owner. |
| one at a time | Any thread, but calls on one object must not overlap. |
| the future's | The thread that the future is bound to; or, if it is Send, any one at a time. |
| polling | The thread that is polling, inside that poll. |
| owner | The thread that owns the LocalSet. |
"""

THREAD_RULES = {
    "the future's": r"On the future's thread",
    "one at a time": r"One thread at a time|Any thread, one at a time|one thread and one wait",
    "owner, or any if the future is Send": r"A Send future may come from any thread",
    "the worker's": r"Inside `run`",
    "owner": r"Owner thread|runs? on the (?:owner thread|thread that owns)",
    "any": r"Any thread|(?:runs?|work) on any thread|See waiter\.h",
}
OWNED_TYPES = ("wk_future", "wk_value", "wk_factory")
RELEASES = re.compile(r"_(?:free|release|release_sender|drop|detach)$")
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
        return f"{'lends' if 'Lends' in comment else 'gives'} `*{name}`"
    if kind in ("wk_value *", "wk_future *", "wk_join *"):
        if re.search(rf"(?:Gives the caller|Returns the \w+ in) [^.]*`{name}`", comment):
            return None
        raise UnsaidError(f"it does not say whether it takes or borrows `{name}`")
    return None


def result_rule(function: Function) -> str | None:
    kind = function.result.strip()
    if kind in OWNED_TYPES:
        return f"gives the {kind.removeprefix('wk_')}"
    if not kind.endswith("*") and kind != "wk_waker":
        return None
    if "_retain" in function.name:
        return "gives a reference"
    if GIVEN.search(function.comment):
        return "gives the result"
    if LENT.search(function.comment):
        return "lends the result"
    raise UnsaidError("it does not say who owns its result")


def ownership(function: Function) -> str:
    if RELEASES.search(function.name):
        return f"takes `{parameters(function)[0][1]}`"
    rules = [argument_rule(function, kind, name) for kind, name in parameters(function)]
    return "; ".join(filter(None, [*rules, result_rule(function)])) or "none"


def markdown(text: str) -> str:
    """Sets the C names in a comment as code, outside what is code already."""
    parts = re.split(r"(`[^`]*`|^    .*$)", text, flags=re.MULTILINE)
    parts[::2] = [re.sub(r"\b(?:wk|WK|lua|LUA)_\w*", r"`\g<0>`", part) for part in parts[::2]]
    return "".join(parts)


def section(header: Path, faults: list[str]) -> str:
    introduction = headers.introduction(header)
    rows, previous = [], None
    for function in headers.functions(header):
        try:
            rules = f"{ownership(function)} | {thread_rule(function, introduction)}"
        except UnsaidError as error:
            faults.append(f"{header.name}: {function.name}: {error}")
            continue
        description = "As above." if previous == function.comment != "" else function.comment
        previous = function.comment
        rows.append(f"| `{function}` | {markdown(description)} | {rules} |\n")
    table = "\n| Function | Description | Ownership | Thread |\n|---|---|---|---|\n" if rows else ""
    title = f"[{header.name}](../{header.relative_to(headers.PROJECT)})"
    return f"\n## {title}\n\n{markdown(introduction)}\n{table}{''.join(rows)}"


def main(action: str) -> str | None:
    faults: list[str] = []
    public = (*headers.library_headers(), headers.LUA_HEADER)
    page = PREFACE + "".join(section(header, faults) for header in public)
    if faults:
        return "\n".join(faults)
    if action == "update":
        PAGE.write_text(page)
    elif PAGE.read_text() != page:
        return "docs/c-reference.md is stale: run python3 tools/reference.py update"
    return None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if sys.argv[1:] in (["check"], ["update"]) else __doc__)
