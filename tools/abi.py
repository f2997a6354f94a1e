"""The ABI gate. Usage: abi.py check|update BUILD_DIRECTORY

`check` holds the library and the headers against what tests/abi records, and `update` rewrites that
record. A version 1 library may gain functions, constants, and fields at the end of a struct that
starts with `size`. Any other change is a break.

abidiff compares descriptions of a stub: the public headers, with an empty body for each function.
So it sees no private type, and it does see the constants and the bindings' tables, which the
library's own debug information lacks. The compiler holds the library to the same headers.
"""

import difflib
import re
import subprocess
import sys
import sysconfig
from pathlib import Path
from xml.etree import ElementTree

import headers

RECORD = headers.PROJECT / "tests/abi"
EXPORTS = RECORD / "exports.txt"
BASELINE = RECORD / "baseline.xml"
FROZEN_HEADER = RECORD / "version1/wakeful/wakeful.h"
BINDING_HEADERS = (headers.LUA_HEADER, headers.PYTHON_HEADER)

STRICT = ("-Wall", "-Wextra", "-Wpedantic", "-Werror")
ENUMERATOR = re.compile(r"\b(WK_\w+)[^,]*")
NUMBER_MACRO = re.compile(r"^#define (WK_\w+) +(?:\d|\(|U?INT\d+_|SIZE_MAX)", re.MULTILINE)
NEEDS_THE_LANGUAGE = re.compile(r"^#include [^\n]*|^static inline .*?^}", re.MULTILINE | re.DOTALL)


class GateError(Exception):
    """Says what differs from the record."""


def run(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    if result.returncode != 0:
        raise GateError(f"{command[0]} gave {result.returncode}:\n{result.stdout}{result.stderr}")
    return result.stdout


def exports(build: Path) -> str:
    table = run("nm", "--dynamic", "--defined-only", build / "csrc/libwakeful.so.1")
    return "".join(sorted(f"{row.split()[2]}\n" for row in table.splitlines() if " A " not in row))


def stub_source() -> str:
    everything = [*headers.library_headers(), *BINDING_HEADERS]
    code = "".join(map(headers.code, everything))
    enumerators = ",".join(re.findall(r"\benum \{(.*?)\}", code, re.DOTALL))
    constants = [*ENUMERATOR.findall(enumerators), *NUMBER_MACRO.findall(code)]
    values = [f"value_of_{name} = (int64_t){name}" for name in constants if "VERSION" not in name]
    return "\n".join(
        [
            "#define WK_NO_INLINE",
            "#include <wakeful/wakeful.h>",
            "typedef struct lua_State lua_State; typedef struct PyObject PyObject;",
            "typedef int (*lua_CFunction)(lua_State *);",
            *(NEEDS_THE_LANGUAGE.sub("", headers.code(header)) for header in BINDING_HEADERS),
            *(f"{function} {{}}" for each in everything for function in headers.functions(each)),
            f"enum constants {{ {', '.join(values)} }};",
            "void uses_constants(enum constants any) {}",
            *(f"void uses_{name}({name} *any) {{}}" for name in re.findall(r"\n} (wk_\w+);", code)),
        ]
    )


def describe(build: Path) -> ElementTree.Element:
    source, stub = build / "stub.c", build / "stub.so"
    source.write_text(stub_source())
    run("cc", "-std=c11", "-g", "-w", "-shared", "-fPIC", "-I", headers.INCLUDE, source, "-o", stub)
    omitted = ("corpus-path", "comp-dir-path", "show-locs", "parameter-names", "elf-needed")
    options = [f"--no-{part}" for part in (*omitted, "architecture", "write-default-sizes")]
    corpus = ElementTree.fromstring(
        run("abidw", "--short-locs", *options, stub).replace("type-id-", "t")
    )
    for element in corpus.iter():
        for constant in ("access", "binding", "mangled-name", "visibility"):
            element.attrib.pop(constant, None)
    return corpus


def growable_structs(corpus: ElementTree.Element) -> dict[str, ElementTree.Element]:
    return {
        struct.attrib["name"]: struct
        for struct in corpus.iter("class-decl")
        if struct.find("data-member[1]/var-decl[@name='size']") is not None
    }


def forget_growth(corpus: ElementTree.Element) -> None:
    """Cuts off the fields that lie past a struct's old end, which no old caller sends.

    abidiff has a suppression for this, which hides the struct's other changes too.
    """
    structs = growable_structs(corpus)
    for name, old in growable_structs(ElementTree.parse(BASELINE).getroot()).items():
        size, new = int(old.attrib["size-in-bits"]), structs.get(name)
        if new is not None and int(new.attrib["size-in-bits"]) > size:
            new.set("size-in-bits", str(size))
            for field in new.findall("data-member"):
                if int(field.attrib["layout-offset-in-bits"]) >= size:
                    new.remove(field)


def save(corpus: ElementTree.Element, path: Path) -> None:
    ElementTree.indent(corpus, "")
    path.write_text(ElementTree.tostring(corpus, encoding="unicode") + "\n")


def the_library_exports_what_is_listed(build: Path) -> None:
    listed, found = EXPORTS.read_text().splitlines(True), exports(build).splitlines(True)
    if listed != found:
        raise GateError("".join(difflib.unified_diff(listed, found, "exports.txt", "library", n=0)))


def abidiff_finds_no_break(build: Path) -> None:
    corpus = describe(build)
    forget_growth(corpus)
    save(corpus, build / "current.xml")
    options = ("--no-default-suppression", "--no-added-syms", "--leaf-changes-only")
    run("abidiff", *options, BASELINE, build / "current.xml")


def a_plugin_built_on_the_frozen_headers_runs(build: Path) -> None:
    run(build / "tests/abi/abi_loader", build / "tests/abi/libabi_plugin.so")


def that_plugin_still_runs_once_every_struct_has_grown(_: Path) -> None:
    run(RECORD / "grown.sh")


def each_header_compiles_alone_as_c99_and_cxx17(_: Path) -> None:
    search = (f"-I{headers.INCLUDE}", *run("pkg-config", "--cflags", "lua5.4").split())
    python = f"-isystem{sysconfig.get_path('include')}"
    public = (*headers.INCLUDE.glob("wakeful/*.h"), *BINDING_HEADERS)
    for compiler in (("cc", "-xc", "-std=c99"), ("c++", "-xc++", "-std=c++17")):
        run(*compiler, "-fsyntax-only", *STRICT, *search, python, *public)


def check(build: Path) -> int:
    failures = 0
    for step in (
        the_library_exports_what_is_listed,
        abidiff_finds_no_break,
        a_plugin_built_on_the_frozen_headers_runs,
        that_plugin_still_runs_once_every_struct_has_grown,
        each_header_compiles_alone_as_c99_and_cxx17,
    ):
        try:
            step(build)
            print(f"ok      {step.__name__}")
        except GateError as error:
            print(f"FAILED  {step.__name__}\n{error}")
            failures += 1
    if failures:
        print("See the ABI section of CONTRIBUTING.md for what may change, and how.")
    return failures


def update(build: Path) -> int:
    EXPORTS.write_text(exports(build))
    save(describe(build), BASELINE)
    notice = "/* The version 1 headers, without their comments. Written by tools/abi.py. */\n"
    code = notice + "".join(map(headers.code, headers.library_headers()))
    FROZEN_HEADER.parent.mkdir(parents=True, exist_ok=True)
    FROZEN_HEADER.write_text(re.sub(r"\s*\n", "\n", code))
    return 0


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in ("check", "update"):
        sys.exit(__doc__)
    sys.exit({"check": check, "update": update}[sys.argv[1]](Path(sys.argv[2]).resolve()))
