#!/usr/bin/env bash
# Usage: packages.sh demo|test|abi|hosts|lint|dist|bench|windows|musl|aarch64|ci
# Installs the system packages that the job needs and this machine lacks. Without apt, names them.
set -euo pipefail

python=${PYTHON:-python3}
missing=()

# need PACKAGE PROBE...: a probe, unlike dpkg, also sees what was installed in another way.
need() {
    [[ " ${missing[*]} " == *" $1 "* ]] || "${@:2}" >/dev/null 2>&1 || missing+=("$1")
}
program() { command -v "$1"; }
library() { pkg-config --exists "$1"; }
lua_module() { lua5.4 -e "require '$1'"; }
python_headers() {
    test -f "$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h"
}
python_version() { "$python" -c 'import sysconfig; print(sysconfig.get_python_version())'; }
is_debians_python() {
    [[ -f /etc/debian_version ]] && "$python" -c 'import sys; sys.exit(sys.base_prefix != "/usr")'
}

for_demo() {
    need build-essential program cc
    need cmake program cmake
    need ninja-build program ninja
    need pkg-config program pkg-config
    need libuv1-dev library libuv
    need liburing-dev library liburing
    need libssl-dev library openssl
    need liblua5.4-dev library lua5.4
    need python3-dev python_headers
    need python3-venv "$python" -c 'import ensurepip'
}

for_test() {
    for_demo
    need g++ program c++
    need libcmocka-dev library cmocka
    need lua5.4 program lua5.4
    need lua-busted program busted
    need lua-cjson lua_module cjson
    need lua-lpeg lua_module lpeg
    need python3-tk "$python" -c 'import tkinter'
    if is_debians_python; then
        need "libpython$(python_version)-testsuite" "$python" -c 'import test.test_asyncio'
    fi
    need redis-server program redis-server
    need openssl program openssl
    need curl program curl
    need valgrind program valgrind
}

for_abi() {
    for_test
    need abigail-tools program abidiff
}

for_lint() {
    for_test
    need libglib2.0-dev library glib-2.0
    need git program git
    need clang program clang
    need clang-format program clang-format
    need clang-tidy program clang-tidy
    need lua-check program luacheck
}

for_dist() {
    for_demo
    need patchelf program patchelf
    need ccache program ccache
    need git program git
    need lua5.4 program lua5.4
    need luarocks program luarocks
    need unzip program unzip
}

for_luajit() {
    need luajit program luajit
    need libluajit-5.1-dev library luajit
}

for_hosts() {
    for_test
    for_luajit
    need neovim program nvim
    need libglib2.0-dev library glib-2.0
    need xvfb program Xvfb
    need cargo program cargo
    need lua-socket lua_module socket
    need lua-sec lua_module ssl
    need lua-rex-pcre2 lua_module rex_pcre2
    need lua-redis test -f /usr/share/lua/5.1/redis.lua
}

for_bench() {
    for_demo
    for_luajit
    need lua5.4 program lua5.4
    need lua-cqueues lua_module cqueues
    need lua-luv lua_module luv
    need cargo program cargo
    need openssl program openssl
    need wrk program wrk
    need redis-server program redis-server
}

for_windows() {
    for_test
    need gcc-mingw-w64-x86-64-posix program x86_64-w64-mingw32-gcc-posix
    need g++-mingw-w64-x86-64-posix program x86_64-w64-mingw32-g++-posix
    need wine64 program wine
    need wine program wine
}

for_musl() {
    for_test
    need musl-tools program musl-gcc
}

for_aarch64() {
    for_test
    need gcc-aarch64-linux-gnu program aarch64-linux-gnu-gcc
    need libc6-dev-arm64-cross test -f /usr/aarch64-linux-gnu/include/stdio.h
    need qemu-user program qemu-aarch64
}

for_ci() {
    for_lint
    for_abi
    for_dist
    for_hosts
    for_windows
    for_musl
    for_aarch64
    need nodejs program node
    for version in 5.1 5.2 5.3; do
        need "lua$version" program "lua$version"
        need "liblua$version-dev" library "lua$version"
    done
}

"for_$1"

if ((${#missing[@]})); then
    as_root=()
    ((EUID == 0)) || as_root=(sudo)
    if ! program apt-get >/dev/null || ! program "${as_root[0]:-true}" >/dev/null; then
        echo "Install these packages, or your system's equivalents, and try again:" >&2
        echo "    ${missing[*]}" >&2
        exit 1
    fi
    echo "Installing ${missing[*]}"
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}"
fi
