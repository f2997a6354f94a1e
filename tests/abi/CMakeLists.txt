# tools/abi.py runs these, and writes the other files in this folder.

add_executable(abi_loader loader.c)
target_link_libraries(abi_loader PRIVATE wakeful::wakeful ${CMAKE_DL_LIBS})

add_library(abi_plugin MODULE plugin.c)
target_include_directories(abi_plugin PRIVATE version1)
target_link_libraries(abi_plugin PRIVATE $<TARGET_FILE:wakeful>)
add_dependencies(abi_plugin wakeful)
