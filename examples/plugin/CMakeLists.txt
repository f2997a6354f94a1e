# A project of its own, which knows only an installed Wakeful. It builds a module for each language
# whose Wakeful it finds: `pip install` gives Python's, and `cmake --install` gives Lua's.
cmake_minimum_required(VERSION 3.20)
project(primes LANGUAGES C)

set(CMAKE_C_STANDARD 11)
find_package(Threads REQUIRED)

find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import wakeful as w; print(w.get_include(), w.get_library(), sep=';')"
    OUTPUT_VARIABLE paths OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(paths)
  list(POP_FRONT paths include library)
  Python_add_library(for_python MODULE WITH_SOABI for_python.c primes.c)
  target_include_directories(for_python PRIVATE ${include})
  target_link_libraries(for_python PRIVATE ${library} Threads::Threads)
  set_target_properties(for_python PROPERTIES OUTPUT_NAME primes LIBRARY_OUTPUT_DIRECTORY python)
endif()

find_package(wakeful QUIET)
find_package(Lua QUIET)
if(wakeful_FOUND AND LUA_FOUND)
  add_library(for_lua MODULE for_lua.c primes.c)
  target_include_directories(for_lua PRIVATE ${LUA_INCLUDE_DIR})
  target_link_libraries(for_lua PRIVATE wakeful::wakeful Threads::Threads)
  set_target_properties(for_lua PROPERTIES PREFIX "" OUTPUT_NAME primes LIBRARY_OUTPUT_DIRECTORY lua)
endif()

if(NOT TARGET for_python AND NOT TARGET for_lua)
  message(FATAL_ERROR "No installed Wakeful was found. Set Python_EXECUTABLE or CMAKE_PREFIX_PATH.")
endif()
