"""Writes the C source of wakeful.abi's CFFI module from the public headers.

Usage: generate.py INCLUDE_DIRECTORY OUTPUT_FILE
"""

import re
import sys
from pathlib import Path

import cffi

COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
INCLUDE = re.compile(r"^#include <(wakeful/\w+\.h)>$", re.MULTILINE)
DIRECTIVE = re.compile(r"^#(?:.*\\\n)*.*$", re.MULTILINE)
NUMBER_MACRO = re.compile(r"^#define (WK_\w+) +(?:\d|\(|U?INT\d+_)", re.MULTILINE)
DECORATION = re.compile(r"\bWK_(?:API|BEGIN_DECLS|END_DECLS)\b")


def declarations(include_directory: Path, header: str, seen: set[str]) -> str:
    """What `header` declares, after what it includes, in the plain C that CFFI reads."""
    if header in seen:
        return ""
    seen.add(header)
    text = COMMENT.sub("", (include_directory / header).read_text(encoding="utf-8"))
    included = [declarations(include_directory, name, seen) for name in INCLUDE.findall(text)]
    constants = [f"#define {name} ..." for name in NUMBER_MACRO.findall(text)]
    code = DECORATION.sub("", DIRECTIVE.sub("", text))
    code = code.replace("typedef WK__FD", "typedef int...")  # the compiler fills its size in
    return "\n".join([*included, *constants, code])


def main() -> None:
    include_directory, output = sys.argv[1:]
    builder = cffi.FFI()
    bodies = "wakeful/inline.h"  # of functions that the other headers declare
    builder.cdef(declarations(Path(include_directory), "wakeful/wakeful.h", {bodies}))
    builder.set_source("wakeful.abi._cffi", "#include <wakeful/wakeful.h>")
    builder.emit_c_code(output)


if __name__ == "__main__":
    main()
