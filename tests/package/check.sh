#!/usr/bin/env bash
# Usage: check.sh TEST BUILD_DIRECTORY [LUA_VERSION LUA_PKG_CONFIG_NAME]
# Uses the C library from outside, in each way that a user would.
set -euxo pipefail

here=$(dirname "$(realpath "$0")")
project=$here/../..
build=$2
library=$build/csrc/libwakeful.so.1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

install_library() {
    for component in runtime development "$@"; do
        cmake --install "$build" --prefix "$scratch/prefix" --component $component
    done
}

run_consumer() {
    cmake -S "$here/consumer" -B consumer -G Ninja "$@"
    cmake --build consumer
    consumer/with_shared
    consumer/with_static
}

exported_names() {
    nm --dynamic --defined-only "$1" | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort
}

an_installed_copy_is_found_by_cmake() {
    install_library
    run_consumer -DCMAKE_PREFIX_PATH="$scratch/prefix"
}

an_installed_copy_is_found_by_pkg_config() {
    install_library
    PKG_CONFIG_PATH=$(dirname "$(find "$scratch" -name wakeful.pc)")
    export PKG_CONFIG_PATH
    libdir=$(pkg-config --variable=libdir wakeful)
    cc "$here/consumer/main.c" $(pkg-config --cflags --libs wakeful) -o with_shared
    LD_LIBRARY_PATH=$libdir ./with_shared
    rm "$libdir"/libwakeful.so*
    cc "$here/consumer/main.c" $(pkg-config --static --cflags --libs wakeful) -o with_static
    ./with_static
}

an_installed_copy_gives_cmake_the_lua_binding() {
    install_library
    cmake -S "$here/consumer" -B without -G Ninja -DCMAKE_PREFIX_PATH="$scratch/prefix" \
        -DWITH_LUA=ON 2>errors && exit 1
    grep 'There is no wakeful::lua' errors

    install_library lua_development
    run_consumer -DCMAKE_PREFIX_PATH="$scratch/prefix" -DWITH_LUA=ON -DWAKEFUL_LUA="$1"
    consumer/with_lua
}

an_installed_copy_gives_pkg_config_the_lua_binding() {
    install_library lua_development
    PKG_CONFIG_PATH=$(dirname "$(find "$scratch" -name wakeful.pc)")
    export PKG_CONFIG_PATH
    cc "$here/consumer/host.c" $(pkg-config --cflags --libs "wakeful-lua${1#lua}") -o with_lua
    LD_LIBRARY_PATH=$(pkg-config --variable=libdir wakeful) ./with_lua
}

the_cpp_game_builds_outside_the_checkout_and_plays() {
    install_library lua_development
    cp -r "$project/examples/hosts/arena" source
    cmake -S source -B arena -G Ninja -DCMAKE_PREFIX_PATH="$scratch/prefix" -DWAKEFUL_LUA="$1" \
        -DCMAKE_CXX_FLAGS="-Wall -Wextra -Werror"
    cmake --build arena
    arena/arena source/thief.lua source/guard.lua >output
    diff "$here/arena.txt" output

    echo 'arena.walk(..., -1)' >lost.lua
    arena/arena lost.lua source/thief.lua 2>errors && exit 1
    grep 'no path leads to -1' errors
}

# One test for all that concerns a subproject, since each would compile the library anew.
a_subproject_takes_its_parents_libraries_and_exports_the_same_names() {
    options=(-DWAKEFUL_SOURCE="$project" -DWAKEFUL_TLS=OFF -DWAKEFUL_URING=OFF)
    if (($#)); then
        options+=(-DWITH_LUA=ON -DLUA_MODULE="$2")
    fi
    run_consumer "${options[@]}"
    plain=consumer/wakeful/csrc/libwakeful.so.1
    test "$(readelf --dynamic $plain | grep -c -e libssl -e liburing)" = 0
    diff <(exported_names "$library") <(exported_names $plain)
    if (($#)); then
        consumer/with_lua
    fi

    ninja -C consumer -t commands >commands
    grep -e '-DPARENTS_LIBUV .*/csrc/runtime/runtime\.c$' commands
    ((! $#)) || grep -e '-DPARENTS_LUA .*/native/module\.c$' commands
    test "$(grep -c -e bindings/python -e wakeful_lua.dir commands)" = 0
    cmake --install consumer --prefix "$scratch/prefix"
    test "$(find prefix -type f)" = prefix/bin/with_shared

    cmake consumer -DCMAKE_BUILD_TYPE=Release
    test "$(ninja -C consumer -t commands | grep -c '/csrc/runtime/runtime\.c$')" = 1
}

the_library_exports_exactly_its_public_functions() {
    grep -ohP '^WK_API .*?\b\Kwk_\w+(?=\()' "$project"/csrc/include/wakeful/*.h | sort >declared
    test -s declared
    diff declared <(exported_names "$library")
}

the_library_can_be_loaded_late_and_is_never_unloaded() {
    readelf --dynamic --program-headers --wide "$library" >headers
    grep 'SONAME.*\[libwakeful\.so\.1\]' headers
    grep NODELETE headers
    # glibc sets about 1,600 bytes aside for all the libraries that a process loads with dlopen.
    thread_local_bytes=$(awk '$1 == "TLS" { print $6 }' headers)
    ((thread_local_bytes <= 512))
}

openssl_is_loaded_at_its_first_use_and_named_if_it_is_missing() {
    cc "$here/consumer/secure.c" -I "$project/csrc/include" "$library" -Wl,-rpath,"$build/csrc" -o secure
    test "$(./secure)" = 'absent loaded OK OK ETLS'
    # The loader stops at the first file with the right name, and these are empty.
    touch libssl.so.{3,4}
    LD_LIBRARY_PATH=$scratch ./secure >output
    grep -x 'absent absent ENOTSUP ENOTSUP ENOTSUP' output
    grep 'TLS needs OpenSSL .*install it.*libssl\.so' output
}

each_header_compiles_alone_as_c_and_cxx() {
    strict=(-fsyntax-only -Wall -Wextra -Wpedantic -Werror -I "$project/csrc/include")
    cc -x c -std=c11 "${strict[@]}" "$project"/csrc/include/wakeful/*.h
    c++ -x c++ -std=c++11 "${strict[@]}" "$project"/csrc/include/wakeful/*.h
}

a_missing_libuv_names_its_package() {
    PKG_CONFIG_LIBDIR=$scratch PKG_CONFIG_PATH='' cmake -S "$project" -B build -G Ninja 2>errors &&
        exit 1
    test "$(grep -c 'CMake Error' errors)" = 1
    grep libuv1-dev errors
}

"$1" "${@:3}"
