#!/usr/bin/env bash
# Installs zig from PyPI into the user's cache, once, and prints the path of the program.
set -euo pipefail

version=0.17.1
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/wakeful/zig-$version

# CI's jobs run at once, and must not see a prefix that is half installed.
exec {lock}<"$0"
flock "$lock"
if [[ ! -f $prefix/complete ]]; then
    "$(dirname "$0")/venv.sh" "$prefix" "${PYTHON:-python3}" --no-compile "ziglang==$version" >&2
    touch "$prefix/complete"
fi
echo "$prefix"/lib/python*/site-packages/ziglang/zig
