"""Gathers the pages of the manual in build/manual, for MkDocs.

The committed pages link to each other, and to source files, as they lie in the repository. This
copies them into one folder, fills in the references, and makes a page of each source file or folder
that is linked. A link to something that does not exist is left for MkDocs to refuse.
"""

import os
import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import reference
import reference_lua
import reference_python
from headers import PROJECT

DOCS = PROJECT / "docs"
OUTSIDE = {
    "README.md": "index.md",
    "CONTRIBUTING.md": "contributing.md",
    "CHANGELOG.md": "changelog.md",
}
# From this mark on, a committed reference only says where to find what the site has in its place.
GENERATED = "<!-- `make docs` replaces the rest of this page. -->"
LANGUAGES = {".h": "c", ".hpp": "cpp", ".rs": "rust", ".txt": "cmake", "": "text"}
SOURCES = ("*.[ch]", "*.[ch]pp", "*.lua", "*.py", "src/*.rs", "CMakeLists.txt", "Cargo.toml")

FENCE = r"^ *```.*\n(?s:.*?)^ *```$"
LINK = re.compile(r"(?<=\]\()(?!\w+:)([^)#\s]+)(?=[)#])")
# Inline code that starts with a name, outside headings, links, indented code and anchors.
NAMED = re.compile(
    r"^(?:#|    ).*|\[[^\]\n]*\]\(|`(?:await |<wakeful/)?([\w.]*)[^`]*`", re.MULTILINE
)


def outside_fences(change: Callable[[str], str], text: str) -> str:
    parts = re.split(f"({FENCE})", text, flags=re.MULTILINE)
    parts[::2] = map(change, parts[::2])
    return "".join(parts)


def source_page(path: Path) -> str:
    files = [path] if path.is_file() else sorted(f for glob in SOURCES for f in path.glob(glob))
    parts = ["---\nsearch:\n  exclude: true\n---", f"# {path.relative_to(PROJECT)}"]
    for file in files:
        if file != path:
            parts.append(f"## {file.relative_to(path)}")
        parts.append(f"````{LANGUAGES.get(file.suffix, file.suffix[1:])}\n{file.read_text()}````")
    folders = [each for each in path.glob("*/") if any(any(each.glob(glob)) for glob in SOURCES)]
    parts += [f"There is more in `{each.relative_to(PROJECT)}`." for each in sorted(folders)]
    return "\n\n".join(parts) + "\n"


def relink(page: Path, text: str, sources: dict[str, str]) -> str:
    """Makes the page's links those of the site, and adds the source pages that they need."""

    def target(link: re.Match[str]) -> str:
        path = Path(os.path.normpath(page.parent / link[1]))
        if not path.exists():
            return f"missing/{path.stem}.md"
        name = str(path.relative_to(PROJECT))
        if path.is_relative_to(DOCS):
            return str(path.relative_to(DOCS))
        if name in OUTSIDE:
            return OUTSIDE[name]
        if path in reference.public_headers():
            return f"c/{path.stem}.md"
        sources[f"source/{name}.md"] = source_page(path)
        return f"source/{name}.md"

    return outside_fences(lambda prose: LINK.sub(target, prose), text)


def symbols(pages: dict[str, str]) -> dict[str, str]:
    """The address of each name in the references."""
    found = {header.name: f"c/{header.stem}.md" for header in reference.public_headers()}
    for page, text in pages.items():
        for name in re.findall(r'(?:\{#|<a id=")([\w.]+)', text):
            found[name] = f"{page}#{name}"
            if page == "lua-reference.md" and name[0].isupper():
                found[f"wakeful.{name}@lua"] = found.pop(name)
    return found


def link_names(page: str, text: str, addresses: dict[str, str]) -> str:
    """Links each name that is set as code to its entry in a reference."""
    root = "../" * page.count("/")

    def link(code: re.Match[str]) -> str:
        name = code[1] or ""
        address = addresses.get(f"{name}@lua" if page == "lua-reference.md" else name)
        address = address or addresses.get(name)
        return f"[{code[0]}]({root}{address})" if address and name != "wakeful" else code[0]

    return outside_fences(lambda prose: NAMED.sub(link, prose), text)


def gather() -> dict[str, str]:
    generated = {
        "c-reference.md": reference.contents(),
        "lua-reference.md": reference_lua.page(),
        "python-reference.md": reference_python.page(),
    }
    faults: list[str] = []
    for header in reference.public_headers():
        generated[f"c/{header.stem}.md"] = reference.page(header, faults)
    if faults:
        sys.exit("\n".join(faults))

    pages, sources = dict(generated), dict[str, str]()
    for path in [*DOCS.glob("*.md"), *(PROJECT / name for name in OUTSIDE)]:
        name = OUTSIDE.get(path.name, path.name)
        own, mark, _ = relink(path, path.read_text(), sources).partition(GENERATED)
        pages[name] = own + generated[name] if mark else own
    addresses = symbols(generated)
    return sources | {name: link_names(name, text, addresses) for name, text in pages.items()}


def main(directory: Path) -> None:
    pages = gather()
    shutil.rmtree(directory, ignore_errors=True)
    shutil.copytree(DOCS, directory)
    for name, text in pages.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


if __name__ == "__main__":
    main(PROJECT / "build/manual")
