#!/usr/bin/env bash
# Usage: tools/wine.sh BUILD_DIRECTORY windows.sh BUILD_DIRECTORY
# Installs a build for Windows, builds the C++ game against it outside the checkout, and plays it.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
project=$here/../..
build=$(realpath "$1")
cross=$("$project/tools/cross.sh" windows)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

for component in runtime development lua_development; do
    cmake --install "$build" --prefix prefix --component $component >/dev/null
done
cp -r "$project/examples/hosts/arena" source
cmake -S source -B arena -G Ninja --log-level=NOTICE -DCMAKE_TOOLCHAIN_FILE="$cross/toolchain.cmake" \
    -DCMAKE_PREFIX_PATH="$scratch/prefix" -DCMAKE_CXX_FLAGS="-Wall -Wextra -Werror"
cmake --build arena

# On Windows itself, MinGW's own libraries would be in the PATH.
for library in libstdc++-6.dll libgcc_s_seh-1.dll libwinpthread-1.dll; do
    cp "$(x86_64-w64-mingw32-g++-posix -print-file-name=$library)" arena
done
test -f arena/libwakeful.dll
timeout 300 wine arena/arena.exe source/thief.lua source/guard.lua >output
diff --strip-trailing-cr "$here/arena.txt" output
