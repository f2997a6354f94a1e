#!/usr/bin/env bash
# Usage: cross.sh TARGET
# Builds libuv, Lua 5.4 and cmocka for another platform into the user's cache, once, and prints
# their prefix. They come from Debian's source packages. To build Wakeful for that platform:
#
#     tools/build.sh build/TARGET -DCMAKE_TOOLCHAIN_FILE="$(tools/cross.sh TARGET)/toolchain.cmake"
set -euo pipefail

# A target is a function that prints the start of its toolchain file. It may shorten `parts`.
parts="libuv;lua;cmocka"

target_windows() {
    cat <<'END'
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc-posix)
set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++-posix)
set(CMAKE_RC_COMPILER x86_64-w64-mingw32-windres)
set(CMAKE_CROSSCOMPILING_EMULATOR wine)
END
}

target_aarch64() {
    cat <<'END'
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu)
END
}

# musl has no headers of the kernel's, so this machine's come after its own.
target_musl() {
    cat <<END
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR $(uname -m))
set(CMAKE_C_COMPILER musl-gcc)
set(CMAKE_C_FLAGS_INIT "-idirafter /usr/include -idirafter /usr/include/$(cc -print-multiarch)")
set(CMAKE_CROSSCOMPILING_EMULATOR env)
END
}

# It can only be linked. Building zig's own run-time libraries would take as long as all the rest.
target_macos() {
    local zig
    zig=$("$(dirname "$0")/zig.sh")
    parts="libuv;lua"
    echo "set(zig \"$zig\")"
    cat <<'END'
set(CMAKE_C_COMPILER ${zig} cc -target aarch64-macos -fno-sanitize=undefined -rtlib=none)
unset(ENV{CMAKE_C_COMPILER_LAUNCHER}) # zig has a cache of its own
set(CMAKE_AR ${zig} CACHE FILEPATH "")
set(CMAKE_C_CREATE_STATIC_LIBRARY "<CMAKE_AR> ar crs <TARGET> <OBJECTS>")
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(CMAKE_SYSTEM_VERSION 22)
# CMake asks the machine for its macOS, and without an answer takes it to have no search paths.
file(WRITE ${CMAKE_BINARY_DIR}/rpath.cmake "set(CMAKE_SHARED_LIBRARY_RUNTIME_C_FLAG -Wl,-rpath,)")
set(CMAKE_USER_MAKE_RULES_OVERRIDE ${CMAKE_BINARY_DIR}/rpath.cmake)
# zig makes no bundles, and dlopen takes a library as well.
set(CMAKE_MODULE_LINKER_FLAGS_INIT -shared)
# Apple's tool for changing search paths is not here, so they are final when a file is linked.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_NAME_TOOL false CACHE FILEPATH "")
END
}

# The rest of every toolchain file: libraries come from the prefix, and never from this machine.
search_rules() {
    cat <<'END'
list(APPEND CMAKE_FIND_ROOT_PATH ${CMAKE_CURRENT_LIST_DIR})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(ENV{PKG_CONFIG_LIBDIR} ${CMAKE_CURRENT_LIST_DIR}/lib/pkgconfig)
END
}

download() {
    local mirror archive name
    mkdir -p "$work/lists/partial" "$work/sources"
    ((EUID != 0)) || chown _apt "$work" # root's apt downloads as that user
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    if [[ -z $mirror ]]; then
        echo "The sources come from Debian, but apt knows no Debian mirror. Run apt-get update." >&2
        exit 1
    fi
    # The sources and lists are our own, so the machine's stay as they are.
    echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror bookworm main" \
        >"$work/sources.list"
    local apt=(apt-get -qq -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=-
        -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work" -o Acquire::Languages=none
        -o Acquire::Retries=3)
    "${apt[@]}" update --error-on=any
    (cd "$work" && "${apt[@]}" source --download-only libuv1 lua5.4 cmocka)
    for name in libuv lua cmocka; do
        archive=("$work/$name"*.orig.tar.?z)
        mkdir "$work/sources/$name"
        tar --extract --file "${archive[0]}" --directory "$work/sources/$name" --strip-components=1
    done
    mv "$work/sources" "$cache/sources.part"
    mv "$cache/sources.part" "$cache/sources"
}

build() {
    rm -rf "$prefix"
    mkdir -p "$prefix"
    cp "$work/toolchain.cmake" "$prefix"
    cmake -S "$recipe" -B "$work/build" -G Ninja -DCMAKE_TOOLCHAIN_FILE="$prefix/toolchain.cmake" \
        -DCMAKE_INSTALL_PREFIX="$prefix" -DSOURCES="$cache/sources" -DPARTS="$parts"
    cmake --build "$work/build"
    cmake --install "$work/build"
    touch "$prefix/complete"
}

if ! declare -F "target_${1:-}" >/dev/null; then
    echo "Usage: cross.sh $(compgen -A function target_ | sed 's/^target_//' | paste -sd '|')" >&2
    exit 2
fi

recipe=$(dirname "$0")/cross
cache=${XDG_CACHE_HOME:-$HOME/.cache}/wakeful/cross
work=$(mktemp --directory)
trap 'rm -rf "$work"' EXIT
{ "target_$1" && search_rules; } >"$work/toolchain.cmake"
# A change to the target or to the recipe makes a new prefix.
prefix=$cache/$1-$(cat "$work/toolchain.cmake" "$recipe/CMakeLists.txt" <(echo "$parts") |
    sha256sum | cut -c1-8)

# CI's jobs run at once, and must not see a prefix that is half built.
mkdir -p "$cache"
exec {lock}<"$cache"
flock "$lock"
[[ -d $cache/sources ]] || { rm -rf "$cache/sources.part"; download >&2; }
if [[ ! -f $prefix/complete ]]; then
    echo "Building ${parts//;/, } for $1" >&2
    build >"$work/log" 2>&1 &
    wait $! || { cat "$work/log" >&2; exit 1; }
fi
echo "$prefix"
