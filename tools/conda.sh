#!/usr/bin/env bash
# Usage: conda.sh NAME VERSION [PLATFORM]
# Installs a package from conda-forge into the user's cache, and prints its prefix.
# A Python version such as 3.14t stands for the free-threaded build. For another PLATFORM, such as
# win-64, it installs that package alone, unless that is Python.
set -euo pipefail

prefix=${XDG_CACHE_HOME:-$HOME/.cache}/wakeful/$1-$2${3:+-$3}
spec=$1=$2
[[ $1 != python || $2 != *t ]] || spec="python=${2%t}.*=*_cp${2/./}"
alone=--no-deps
[[ $1 != python ]] || alone=

# CI's jobs run at once, and must not see a prefix that is half installed.
exec {lock}<"$0"
flock "$lock"
if ! compgen -G "$prefix/conda-meta/$1-[0-9]*.json" >/dev/null; then
    if ! command -v micromamba >/dev/null; then
        echo "$1 $2 comes from conda-forge: install micromamba and try again" >&2
        exit 1
    fi
    micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge \
        ${3:+--platform "$3" $alone} "$spec" >&2 ||
        { echo "micromamba could not install $spec from conda-forge" >&2; exit 1; }
fi
echo "$prefix"
