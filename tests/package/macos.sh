#!/usr/bin/env bash
# Usage: macos.sh BUILD_DIRECTORY
# Links the library and both bindings for macOS, and checks that CMake's install, the rock and pip
# would each let a module find the library. Nothing is run.
set -euo pipefail

project=$(dirname "$(realpath "$0")")/../..
build=$1
toolchain=$("$project/tools/cross.sh" macos)/toolchain.cmake
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Python is this machine's, and the headers are those of the same version for macOS.
python=$(command -v "${PYTHON:-python3}")
version=$("$python" -c 'import sysconfig; print(sysconfig.get_python_version())')
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/wakeful/cross/macos-python-$version
[[ -f $prefix/include/python$version/Python.h ]] ||
    flock "$project/tools/conda.sh" micromamba create --quiet --yes --prefix "$prefix" \
        --channel conda-forge --platform osx-arm64 --no-deps "python=$version"

# install_parts LUA_MODULE_DIR COMPONENT...
install_parts() {
    "$project/tools/build.sh" "$build" wakeful_lua python_package \
        -DCMAKE_TOOLCHAIN_FILE="$toolchain" -DCMAKE_BUILD_TYPE=None -DWAKEFUL_TESTS=OFF \
        -DWAKEFUL_EXAMPLES=OFF -DWAKEFUL_LUA_MODULE_DIR="$1" -DPython_EXECUTABLE="$python" \
        -DPython_INCLUDE_DIR="$prefix/include/python$version"
    for component in "${@:2}"; do
        cmake --install "$build" --prefix "$scratch" --component "$component" >/dev/null
    done
}

# Fails unless the file holds the whole string, as in a load command or its table of symbols.
expect() {
    grep --quiet --text --null-data --line-regexp --fixed-strings "$2" "$1" ||
        { echo "$1 lacks $2" >&2; exit 1; }
}

# check_module FILE SEARCH_PATH ENTRY_POINT
check_module() {
    expect "$1" @rpath/libwakeful.1.dylib
    expect "$1" "$2"
    expect "$1" "$3"
    expect "$(dirname "$1")${2#@loader_path}/libwakeful.1.dylib" _wk_runtime_new
}

install_parts "" runtime lua python
check_module "$scratch/lib/lua/5.4/wakeful.so" @loader_path/../../ _luaopen_wakeful
check_module "$scratch"/wakeful/_native*.so @loader_path/ _PyInit__native
check_module "$scratch"/wakeful/lua/_glue*.so @loader_path/../ _PyInit__glue

install_parts "$scratch/rock" lua
check_module "$scratch/rock/wakeful.so" @loader_path _luaopen_wakeful
