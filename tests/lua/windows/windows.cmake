# What the specs need on Windows. tools/wine.sh puts these programs in the PATH.

add_library(lua_test_helper MODULE ${CMAKE_CURRENT_LIST_DIR}/helper.c)
target_link_libraries(lua_test_helper PRIVATE ${lua})
set_target_properties(lua_test_helper PROPERTIES PREFIX "" OUTPUT_NAME helper)
add_dependencies(wakeful_lua lua_test_helper)

foreach(tool IN ITEMS cat echo sleep true yes)
  add_executable(lua_test_${tool} ${CMAKE_CURRENT_LIST_DIR}/tool.c)
  target_compile_definitions(lua_test_${tool} PRIVATE TOOL="${tool}")
  set_target_properties(lua_test_${tool} PROPERTIES OUTPUT_NAME ${tool})
  add_dependencies(wakeful_lua lua_test_${tool})
endforeach()
