#!/usr/bin/env bash
# Usage: conda.sh NAME VERSION
# Installs a package from conda-forge into the user's cache, and prints its prefix.
set -euo pipefail

prefix=${XDG_CACHE_HOME:-$HOME/.cache}/wakeful/$1-$2

# CI's jobs run at once, and must not see a prefix that is half installed.
exec {lock}<"$0"
flock "$lock"
if ! compgen -G "$prefix/conda-meta/$1-[0-9]*.json" >/dev/null; then
    if ! command -v micromamba >/dev/null; then
        echo "$1 $2 comes from conda-forge: install micromamba and try again" >&2
        exit 1
    fi
    micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$1=$2" >&2
fi
echo "$prefix"
