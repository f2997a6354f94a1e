#!/usr/bin/env bash
# Usage: lint.sh VIRTUAL_ENVIRONMENT
# Runs every check, also after one has failed. clang-tidy reports the compiler's warnings as errors.
set -uo pipefail

bin=$(realpath "$1")/bin
cd "$(dirname "$0")/.." || exit
failed=()

check() {
    echo "== $1"
    "${@:2}" || failed+=("$1")
}

files() {
    git ls-files -z --cached --others --exclude-standard "$@"
}

format_c() {
    files '*.[ch]' '*.[ch]pp' | xargs -0 clang-format --dry-run --Werror
}

# Given a folder, luacheck would walk the build trees, and follow Wine's link to the root.
check_lua() {
    files '*.lua' | xargs -0 luacheck --quiet --no-color
}

tidy_c() {
    cmake -S . -B build/lint -G Ninja --log-level=WARNING -DCMAKE_C_COMPILER=clang \
        -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_BUILD_TYPE=Debug -DWAKEFUL_BENCH=ON \
        -DPython_EXECUTABLE="$bin/python" &&
        files '*.c' '*.cpp' ':!*windows*' | xargs -0 "$bin/python" tools/tidy.py build/lint
}

check clang-format format_c
check "ruff format" "$bin/ruff" format --check --quiet
check "ruff check" "$bin/ruff" check --quiet
check mypy "$bin/mypy"
check references "$bin/python" tools/reference.py check
check includes "$bin/python" tools/includes.py
check luacheck check_lua
check clang-tidy tidy_c

if ((${#failed[@]})); then
    printf 'failed: %s\n' "${failed[@]}" >&2
    exit 1
fi
