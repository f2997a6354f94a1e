# The hosts that are written in C. Each is built if what it needs is found.

if(TARGET wakeful::lua AND NOT WAKEFUL_LUA_INCLUDE_DIR)
  add_executable(game game/main.c game/entity.c game/workers.c)
  target_link_libraries(game PRIVATE wakeful::lua Threads::Threads)
endif()

pkg_check_modules(GLIB QUIET IMPORTED_TARGET glib-2.0)
if(GLIB_FOUND)
  add_executable(glib_host glib/main.c glib/source.c)
  target_link_libraries(glib_host PRIVATE wakeful::wakeful PkgConfig::GLIB)
endif()
