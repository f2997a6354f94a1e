execute_process(COMMAND ${Python_EXECUTABLE} -c "import cffi" RESULT_VARIABLE lacks_cffi ERROR_QUIET)
if(lacks_cffi)
  message(STATUS "${Python_EXECUTABLE} has no cffi: leaving out wakeful.abi")
  return()
endif()

set(include_dir ${PROJECT_SOURCE_DIR}/csrc/include)
file(GLOB headers CONFIGURE_DEPENDS ${include_dir}/wakeful/*.h)
add_custom_command(OUTPUT cffi.c DEPENDS generate.py ${headers} COMMENT "Generating wakeful.abi"
  COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/generate.py ${include_dir} cffi.c)

wakeful_python_module(abi/_cffi cffi.c)
# The code is generated, long and cold: optimising it would take much of the build's time.
target_compile_options(python_cffi PRIVATE -w -O0)
set_target_properties(python_cffi PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)

wakeful_python_module(abi/_bridge bridge.c)
target_include_directories(python_bridge PRIVATE ../include)
