"""The Lua reference, from the annotations in bindings/lua/types."""

import re
from dataclasses import dataclass, field

import headers

TYPES = headers.PROJECT / "bindings/lua/types"
# The local tables that stand for a module other than `wakeful`.
MODULES = {"luasocket": "wakeful.luasocket", "adapter": "wakeful.ngx"}

ANNOTATED = re.compile(
    r"((?:^---.*\n)*)^(function .*|wk\.[\w.]+ = (?!\{\}).*|(?:local .*)?)$", re.M
)


@dataclass
class Item:
    """A function, a value, a class or an alias."""

    name: str
    group: str
    prose: str
    signature: str = ""
    tags: list[tuple[str, str]] = field(default_factory=list)


def parse(comment: str, code: str) -> list[Item]:
    lines = re.sub(r"\n---\|", "|", comment).splitlines()
    prose = "\n".join(line[3:].strip() for line in lines if not line.startswith("---@"))
    tags = re.findall(r"^---@(\w+) *(.*)", "\n".join(lines), re.M)
    if function := re.fullmatch(r"function ([\w.]+)([.:]\w+)(\(.*\)) end", code):
        owner, member, parameters = function.groups()
        owner = MODULES.get(owner, owner)
        return [Item(owner + member, owner, prose, owner + member + parameters, tags)]
    if value := re.match(r"(wk[\w.]*)\.\w+(?= =)", code):
        return [Item(value[0], value[1], prose, "", tags)]
    items = []
    for tag, text in tags:
        name, _, rest = text.removeprefix("wakeful.").partition(" ")
        if tag == "alias":
            items.append(Item(name, "Types", prose, "", [("type", rest)]))
        elif tag == "class" and name == "wakeful":
            fields = [text.split(" ", 1) for tag, text in tags if tag == "field"]
            for member, kind in fields:
                kind, description = split_type(kind)
                items.append(Item(f"wk.{member}", "wk", description, "", [("type", kind)]))
        elif tag == "class":
            name = name.removesuffix(":")
            bases = [("base", base) for base in rest.split(", ") if base]
            items.append(Item(name, name if code else "Types", prose, "", bases + tags))
    return items


def items() -> list[Item]:
    sources = [path.read_text() for path in sorted(TYPES.rglob("*.lua"), key=str)]
    return [item for text in sources for each in ANNOTATED.findall(text) for item in parse(*each)]


def split_type(text: str) -> tuple[str, str]:
    """A type, and what follows it. A space ends the type only outside its brackets."""
    depth = 0
    for index, character in enumerate(text):
        depth += (character in "({[<") - (character in ")}]>")
        if character == " " and depth == 0 and not text[:index].endswith((":", "async")):
            return text[:index], text[index + 1 :]
    return text, ""


def bullet(label: str, text: str) -> str:
    kind, description = split_type(text)
    return f"- {label} `{kind}`" + (description and f": {description}")


def returned(text: str) -> str:
    """A @return line has one result with its name and description, or several with their names."""
    if re.fullmatch(r"(?:\S+ [\w.]+, )+\S+ [\w.]+", text):
        return f"- Returns `{text}`"
    kind, rest = split_type(text)
    name, _, description = rest.partition(" ")
    return f"- Returns `{f'{kind} {name}'.strip()}`" + (description and f": {description}")


def section(item: Item) -> str:
    lines = []
    for tag, text in item.tags:
        if tag in ("param", "field"):
            name, _, rest = text.partition(" ")
            lines.append(bullet(f"**{name}**", rest))
        elif tag == "return":
            lines.append(returned(text))
        elif tag in ("type", "overload"):
            lines.append(f"- {'Its type is' if tag == 'type' else 'Can be called as'} `{text}`")
        elif tag == "base":
            lines.append(f"- Has all that `{text}` has")
    waits = "  -- may wait" if ("async", "") in item.tags else ""
    parts = [
        f"{'##' if item.name == item.group else '###'} {item.name} {{#{anchor(item.name)}}}",
        item.signature and f"```lua\n{item.signature}{waits}\n```",
        item.prose,
        "\n".join(lines),
    ]
    return "\n\n".join(filter(None, parts))


def anchor(name: str) -> str:
    return name.replace(":", ".")


def page() -> str:
    """The module's tables first, then the classes, and last the types that have no methods."""
    groups: dict[str, list[Item]] = {}
    for item in items():
        groups.setdefault(item.group, []).append(item)
    parts = []
    for group in sorted(groups, key=lambda name: (name == "Types", name[0].isupper())):
        if groups[group][0].name != group:
            parts.append(f"## {group}")
        parts += map(section, groups[group])
    return "\n\n".join(parts)


def faults() -> list[str]:
    lacking = [item.name for item in items() if item.signature and not item.prose]
    return [f"bindings/lua/types: {name}: it has no description" for name in lacking]
