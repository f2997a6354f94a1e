rockspec_format = "3.0"
package = "wakeful"
version = "scm-1"

-- For `luarocks make` in a checkout, which fetches nothing.
source = { url = "file://." }

description = {
  summary = "Tasks, cancellation and I/O for Lua, on a single-threaded async runtime in C",
  license = "MIT",
}

supported_platforms = { "unix" }
dependencies = { "lua >= 5.1, < 5.6" }

build = {
  type = "command",
  build_command = [[
    cmake -S . -B build/rock -DCMAKE_BUILD_TYPE=Release -DWAKEFUL_TESTS=OFF \
      -DWAKEFUL_EXAMPLES=OFF -DCMAKE_DISABLE_FIND_PACKAGE_Python=ON \
      -DWAKEFUL_LUA_INCLUDE_DIR="$(LUA_INCDIR)" -DWAKEFUL_LUA_MODULE_DIR="$(LIBDIR)" \
      $CMAKE_ARGS &&
    cmake --build build/rock --target wakeful_lua --parallel 4]],
  install_command = "cmake --install build/rock --component lua",
}
