#!/usr/bin/env bash
# Usage: tools/wine.sh DIRECTORY windows-python.sh VIRTUAL_ENVIRONMENT VERSION DIRECTORY [ARGUMENT]...
# Installs DIRECTORY's wheel for Windows, and runs pytest on it with conda-forge's Python VERSION.
# Without ARGUMENTs that runs the Python and interop suites, in four parts at once.
set -euo pipefail

pip=("$(realpath "$1")/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile
    --root-user-action ignore --only-binary :all: --platform win_amd64 --python-version "$2")
build=$(realpath "$3")
cd "$(dirname "$0")/../.."
python=$(tools/conda.sh python "$2" win-64)

if ! cmp --silent tools/windows-requirements.txt "$build/site/requirements.txt"; then
    rm -rf "$build/site"
    "${pip[@]}" --target "$build/site" -r tools/windows-requirements.txt
    cp tools/windows-requirements.txt "$build/site/requirements.txt"
fi
rm -rf "$build/installed"
"${pip[@]}" --target "$build/installed" --no-deps "$build"/*.whl

# What the tests would compile themselves, if Wine had a compiler.
mkdir -p "$build/libraries"
for source in tests/interop/link.c tests/python/threads/{busy,probe}.c; do
    x86_64-w64-mingw32-gcc-posix -shared -static -DMS_WIN64= -I"$python/include" \
        -I"$build/installed/wakeful/include" "$source" "$build/installed/wakeful/libwakeful.dll" \
        "$python/libs/python${2/./}.lib" -o "$build/libraries/$(basename "$source" .c).pyd"
done

# The package has to find its DLLs with no help. Python's `platform` would call a function that
# Wine 8's propsys lacks.
export WINEPATH=$python/Library/bin WINEDLLOVERRIDES=propsys,$WINEDLLOVERRIDES
export PYTHONPATH="Z:$build/installed;Z:$build/site" PYTHONUTF8=1
export WAKEFUL_TEST_LIBRARIES=Z:$build/libraries
unset PYTHONDONTWRITEBYTECODE
wine winecfg -v win10

# Under Wine, Python cannot start with a file for its output.
pytest() {
    wine "$python/python.exe" -m pytest -q -p no:cacheprovider --basetemp "C:/pytest-$1" "${@:2}" \
        </dev/null 2>&1 | cat
}

if (($# > 3)); then
    pytest chosen "${@:4}"
    exit
fi

# Each spends most of its time waiting for Wine's server.
declare -A parts=(
    [io]="tests/python -o python_files=test_io_*.py"
    [loop]="tests/python --ignore=tests/python/threads --ignore-glob=*/test_io_*"
    [threads]=tests/python/threads
    [interop]=tests/interop
)
declare -A processes
for part in "${!parts[@]}"; do
    read -ra arguments <<<"${parts[$part]}"
    pytest "$part" "${arguments[@]}" >"$build/$part.log" &
    processes[$part]=$!
done
status=0
for part in "${!parts[@]}"; do
    wait "${processes[$part]}" || status=$?
    cat "$build/$part.log"
done
exit "$status"
