#!/usr/bin/env bash
# Usage: venv.sh DIRECTORY PYTHON PIP_ARGUMENT...
# Makes a virtual environment, unless it is there, and installs into it.
set -euo pipefail

directory=$1 python=$2
if ! "$python" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 16))'; then
    echo "Wakeful needs Python 3.11 to 3.15. Name one, as in: make PYTHON=python3.13" >&2
    exit 1
fi
[[ -x $directory/bin/pip ]] || "$python" -m venv "$directory"

export CMAKE_GENERATOR=Ninja

# setuptools writes into the checkout, so installs from it take turns.
flock "$0" "$directory/bin/python" -m pip install --quiet --disable-pip-version-check "${@:3}"
