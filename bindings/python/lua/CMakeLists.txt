include(${PROJECT_SOURCE_DIR}/bindings/lua/binding.cmake)

wakeful_find_lua(lua 5.4)
if(NOT lua)
  message(STATUS "No headers of Lua 5.4 (liblua5.4-dev): leaving out wakeful.lua")
  return()
endif()

set(modules modules.c)
if(WIN32)
  set(modules ../windows/modules.c)
  get_target_property(prefix ${lua} WAKEFUL_PREFIX)
  file(GLOB dll ${prefix}/bin/lua54.dll)
  wakeful_python_bundle(lua ${dll})
endif()

wakeful_add_lua_binding(python_lua_binding ${lua})
wakeful_python_module(lua/_glue allocator.c arguments.c calls.c collector.c cycles.c errors.c
                      graph.c heap.c interpreter.c links.c loops.c ${modules} objects.c references.c
                      requests.c survey.c tables.c weak.c)
target_include_directories(python_glue PRIVATE ../include)
target_link_libraries(python_glue PRIVATE python_lua_binding ${lua} ${CMAKE_DL_LIBS})

# The binding stays private, so that calls to it are direct and no other copy can answer them.
# Other formats bind each name to its library as they link.
if(WAKEFUL_IS_ELF)
  target_link_options(python_glue PRIVATE LINKER:--exclude-libs,ALL)
endif()
