#!/usr/bin/env bash
# Usage: wine.sh BUILD_DIRECTORY COMMAND...
# Runs a command, such as ctest or wine, with Wine set up for a build for Windows: its own prefix in
# that directory, and the build's DLLs in its PATH. Ends that prefix's processes afterwards.
set -euo pipefail

build=$(realpath "$1")
export WINEPREFIX=$build/wine WINEDEBUG=-all LC_ALL=C.UTF-8
# Wine would fetch Mono and Gecko, add to the desktop's menus, and debug a crash in a window.
export WINEDLLOVERRIDES="mscoree,mshtml,winemenubuilder.exe,winedbg.exe="
tools=$(dirname "$0")
openssl=$("$tools/conda.sh" openssl 3 win-64)/Library
WINEPATH="$build/csrc;$build/tests/lua;$("$tools/cross.sh" windows)/bin;$openssl/bin"
export WINEPATH OPENSSL_CONF=/etc/ssl/openssl.cnf # the package has none
unset DISPLAY WAYLAND_DISPLAY

# Debian's Wine has no preloader to keep its fixed pages at 0x7ffe0000 free. A heap that is placed
# at random lands there in one process of 8,000, which then fails. Some containers refuse setarch.
fixed_addresses=(setarch --addr-no-randomize)
"${fixed_addresses[@]}" true || fixed_addresses=()

# Wine's services start with its first program. They would hold a test's output open, and start
# anew for each test.
mkdir -p "$WINEPREFIX"
trap 'wineserver --kill || true' EXIT
wineserver --persistent >/dev/null 2>&1 || true # it may be running already
"${fixed_addresses[@]}" wine cmd /c exit >"$build/wine.log" 2>&1 </dev/null ||
    { cat "$build/wine.log" >&2; exit 1; }
"${fixed_addresses[@]}" "${@:2}"
