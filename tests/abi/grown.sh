#!/usr/bin/env bash
# Builds the library as a later release, in which each struct that starts with `size` has one more
# field, and runs the plugin from the time of version 1 on it.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

mkdir wakeful
for header in "$root"/csrc/include/wakeful/*.h; do
    awk '/^    uint32_t size;/ { is_sized = 1 }
         is_sized && /^}/ { print "    void *added_later;"; is_sized = 0 }
         { print }' "$header" >"wakeful/${header##*/}"
done
grep -q added_later wakeful/future.h

# The portable build without TLS.
sources=("$root"/csrc/*/*.c "$root"/csrc/sys/posix/*.c "$root"/csrc/io/{stream,net,fs,process}/*.c
    "$root/csrc/io/tls/absent.c")
mapfile -t sources < <(printf '%s\n' "${sources[@]}" | grep -v /blocking_absent.c)
read -ra libuv <<<"$(pkg-config --cflags --libs libuv)"
cc -w -D_GNU_SOURCE -DWK__LINUX=0 -I. -I"$root/csrc" -rdynamic -pthread -o loader \
    "${sources[@]}" "$root/tests/abi/loader.c" "${libuv[@]}" -lm -ldl
cc -w -shared -fPIC -I"$root/tests/abi/version1" -o plugin.so "$root/tests/abi/plugin.c"
./loader ./plugin.so
