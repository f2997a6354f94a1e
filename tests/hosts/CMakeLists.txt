# The tests in this folder are pytest's: see conftest.py.

# Neovim and OpenResty's libraries need the module for LuaJIT, whichever Lua the build is for.
if(COMMAND wakeful_add_lua_binding AND NOT WAKEFUL_SANITIZE)
  wakeful_find_lua(luajit luajit)
endif()
if(luajit)
  wakeful_add_lua_binding(neovim_binding ${luajit})
  get_target_property(entry wakeful_lua SOURCES)
  get_target_property(options wakeful_lua LINK_OPTIONS)
  add_library(neovim_module MODULE ${entry})
  target_link_libraries(neovim_module PRIVATE neovim_binding)
  target_link_options(neovim_module PRIVATE ${options})
  set_target_properties(neovim_module PROPERTIES PREFIX "" OUTPUT_NAME wakeful SUFFIX .so)
  set_target_properties(neovim_binding neovim_module PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endif()
