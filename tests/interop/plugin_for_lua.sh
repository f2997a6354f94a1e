#!/usr/bin/env bash
# Usage: plugin_for_lua.sh BUILD_DIRECTORY
# Builds examples/plugin outside the tree against an installed Wakeful, and awaits it from Lua.
set -euxo pipefail

build=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -r "$(dirname "$0")/../../examples/plugin" "$scratch"
cd "$scratch"

for component in runtime development lua lua_development; do
    cmake --install "$build" --prefix "$scratch/prefix" --component $component
done
cmake -S plugin -B build -G Ninja -DCMAKE_PREFIX_PATH="$scratch/prefix" \
    -DCMAKE_DISABLE_FIND_PACKAGE_Python=ON
cmake --build build

LUA_CPATH="build/lua/?.so;prefix/lib/lua/5.4/?.so" lua5.4 plugin/use.lua >output
diff output <(printf 'Lua: 168\nstopped by a timeout\n')
