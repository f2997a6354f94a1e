"""Usage: notices.py UNPACKED_WHEEL

Adds the licence of each library that the wheel bundles to its files and metadata. The notices are
those of the Debian packages that the libraries, or their sources, came from.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

# The SPDX names of the licences under which each library is passed on.
LICENCES = {
    "libcrypto": ["Apache-2.0"],
    "liblua": ["MIT"],
    "libssl": ["Apache-2.0"],
    "liburing": ["MIT"],
    "libuv": ["MIT", "BSD-2-Clause", "ISC"],
    "libwinpthread": ["MIT", "BSD-3-Clause", "ZPL-2.1"],  # with the rest of MinGW's runtime
}

# What each DLL of a wheel for Windows contains, by the names that those libraries have on Debian.
IN_DLLS = {
    "libwakeful.dll": ["libuv.so.1", "libwinpthread.a"],
    "lua54.dll": ["liblua5.4.so.0"],
}


def bundled_in(wheel: Path) -> list[str]:
    """The file name of each library, as it was before auditwheel or the linker took it in."""
    names = [re.sub(r"-[0-9a-f]{8}(?=\.)", "", path.name) for path in wheel.glob("*.libs/*")]
    for dll in wheel.rglob("*.dll"):
        names += IN_DLLS.get(dll.name, [dll.name])
    return sorted(names)


def notice_of(file_name: str) -> Path | None:
    """The copyright file of the package that has a library of this name."""
    if not shutil.which("dpkg-query"):
        return None
    command = ["dpkg-query", "--search", f"*/{file_name}"]
    found = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    notice = Path("/usr/share/doc", found.partition(":")[0], "copyright")
    return notice if found and notice.is_file() else None


def main(wheel: Path) -> None:
    (info,) = wheel.glob("*.dist-info")
    names: list[str] = []
    files: dict[str, Path] = {}
    for original in bundled_in(wheel):
        library = re.split(r"[^a-z]", original)[0]
        if library not in LICENCES:
            sys.exit(f"The wheel bundles {original}. Add its licence to tools/notices.py.")
        names += LICENCES[library]
        if notice := notice_of(original):
            files[f"LICENSE.{library}"] = notice
        else:
            print(f"warning: add {library}'s notice to the wheel to publish it", file=sys.stderr)
    # Debian's notices only point to the text of a common licence.
    for name in names:
        if (text := Path("/usr/share/common-licenses", name)).is_file():
            files[f"LICENSE.{name}"] = text

    for name, source in files.items():
        shutil.copyfile(source, info / "licenses" / name)

    def extend(own: re.Match[str]) -> str:
        expression = " AND ".join(dict.fromkeys([own[1], *names]))
        return "\n".join(
            [f"License-Expression: {expression}", *map("License-File: {}".format, files)]
        )

    metadata = (info / "METADATA").read_text(encoding="utf-8")
    metadata = re.sub(r"^License-Expression: (.*)", extend, metadata, count=1, flags=re.MULTILINE)
    (info / "METADATA").write_text(metadata, encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
