# Installs the module as the component "lua", and what a host builds against as "lua_development".

if(WAKEFUL_LUA_MODULE_DIR)
  # A rock has nowhere else to put the library.
  set_target_properties(wakeful_lua PROPERTIES INSTALL_RPATH ${WAKEFUL_ORIGIN})
  install(FILES $<TARGET_FILE:wakeful> DESTINATION ${WAKEFUL_LUA_MODULE_DIR} COMPONENT lua)
  install(TARGETS wakeful_lua LIBRARY DESTINATION ${WAKEFUL_LUA_MODULE_DIR} COMPONENT lua)
  return()
endif()

set(module_dir lib/lua/${language_version})
file(RELATIVE_PATH to_library ${CMAKE_INSTALL_PREFIX}/${module_dir} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(wakeful_lua PROPERTIES INSTALL_RPATH ${WAKEFUL_ORIGIN}/${to_library})
install(TARGETS wakeful_lua LIBRARY DESTINATION ${module_dir} COMPONENT lua)
install(DIRECTORY types/ DESTINATION share/lua/${language_version}/wakeful/types COMPONENT lua)

# The archive holds machine code, so that any compiler can link it.
set(archive wakeful_lua_binding)
if(CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  set(archive wakeful_lua_archive)
  wakeful_add_lua_binding(${archive} ${lua})
  set_target_properties(${archive} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF
                                              ARCHIVE_OUTPUT_DIRECTORY plain)
endif()
set_target_properties(${archive} PROPERTIES OUTPUT_NAME wakeful-lua${version}
                                            EXPORT_NAME binding_${version})
install(TARGETS ${archive} EXPORT wakeful_lua ARCHIVE COMPONENT lua_development)
install(DIRECTORY include/wakeful TYPE INCLUDE COMPONENT lua_development)
install(EXPORT wakeful_lua NAMESPACE wakeful:: FILE wakeful-lua${version}.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/wakeful COMPONENT lua_development)

string(REPLACE "lualuajit" "luajit" pc_name wakeful-lua${version})
set(pc_requires wakeful)
get_target_property(lua_module ${lua} WAKEFUL_MODULE)
if(lua_module)
  string(APPEND pc_requires ", ${lua_module}")
endif()
set(pc_libraries "-pthread -lm")
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  string(APPEND pc_libraries " -lrt")
endif()
configure_file(wakeful-lua.pc.in ${pc_name}.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${pc_name}.pc
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT lua_development)
