#!/usr/bin/env bash
# Usage: run.sh VIRTUAL_ENVIRONMENT [PYTEST_ARGUMENT]...
# Builds the packages in a scratch directory and tests them.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The tree is built many times, so nothing is optimised and the builds share their object files.
export CMAKE_ARGS="${CMAKE_ARGS:-} -DCMAKE_BUILD_TYPE=None"
export CMAKE_GENERATOR=Ninja CMAKE_C_COMPILER_LAUNCHER=ccache
export TMPDIR=$scratch CCACHE_DIR=$scratch/ccache CCACHE_BASEDIR=$scratch
export WAKEFUL_DIST=$scratch/dist

"$here/../../tools/dist.sh" "$1" "$WAKEFUL_DIST"
"$1/bin/python" -m pytest -p no:cacheprovider -o timeout=900 "$here" "${@:2}"
