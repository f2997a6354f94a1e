# Builds the package in <build>/python, with links to its Python sources: put that on PYTHONPATH.
# setup.py installs the component "python" into a wheel. -DPython_EXECUTABLE chooses the Python.
# In a cross build for Windows that one only generates code, and -DPython_INCLUDE_DIR and
# -DPython_LIBRARY name the target's.
if(WIN32 AND CMAKE_CROSSCOMPILING)
  find_package(Python 3.11 COMPONENTS Development.Module)
else()
  find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
endif()
if(NOT Python_FOUND)
  message(STATUS "No headers of Python 3.11 or newer: leaving out the Python binding")
  return()
endif()

if(WIN32)
  include(windows/windows.cmake)
endif()

add_custom_target(python_package)
set(package_source ${CMAKE_CURRENT_SOURCE_DIR}/wakeful)
set(package_build ${PROJECT_BINARY_DIR}/python/wakeful)

function(wakeful_python_link source name)
  get_filename_component(folder ${package_build}/${name} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK ${source} ${package_build}/${name} SYMBOLIC)
endfunction()

# An extension module such as lua/_state, as the target python_state. Once it is installed, it finds
# libwakeful at the top of the package.
function(wakeful_python_module path)
  get_filename_component(name ${path} NAME)
  get_filename_component(folder ${path} DIRECTORY)
  file(RELATIVE_PATH to_top ${package_build}/${folder} ${package_build})
  Python_add_library(python${name} MODULE WITH_SOABI ${ARGN})
  target_link_libraries(python${name} PRIVATE wakeful::wakeful $<TARGET_NAME_IF_EXISTS:python_posix>)
  add_dependencies(python_package python${name})
  set_target_properties(python${name} PROPERTIES OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY ${package_build}/${folder} INSTALL_RPATH ${WAKEFUL_ORIGIN}/${to_top})
  install(TARGETS python${name} LIBRARY DESTINATION wakeful/${folder}
    COMPONENT python EXCLUDE_FROM_ALL)
endfunction()

file(GLOB_RECURSE package_files CONFIGURE_DEPENDS RELATIVE ${package_source}
  wakeful/*.py wakeful/*.pyi wakeful/*.lua wakeful/py.typed)
foreach(name IN LISTS package_files)
  wakeful_python_link(${package_source}/${name} ${name})
endforeach()

# What a plugin builds against: see wakeful.get_include and wakeful.get_library.
file(GLOB headers CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/csrc/include/wakeful/*.h*
  ${PROJECT_SOURCE_DIR}/bindings/*/include/wakeful/*.h)
file(REMOVE_RECURSE ${package_build}/include)
foreach(header IN LISTS headers)
  get_filename_component(name ${header} NAME)
  wakeful_python_link(${header} include/wakeful/${name})
endforeach()
set(library libwakeful.so.1)
if(APPLE)
  set(library libwakeful.1.dylib)
elseif(WIN32)
  set(library libwakeful.dll)
endif()
wakeful_python_link(${PROJECT_BINARY_DIR}/csrc/${library} ${library})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS native/*.c)
wakeful_python_module(_native ${sources})
target_include_directories(python_native PRIVATE native include)
target_link_libraries(python_native PRIVATE m)

if(WAKEFUL_TESTS)
  # The tests build this against the installed package. The target gives clang-tidy its flags.
  add_library(python_probe OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/tests/python/threads/probe.c)
  target_include_directories(python_probe PRIVATE include)
  target_link_libraries(python_probe PRIVATE wakeful::wakeful Python::Module)
endif()

install(PROGRAMS $<TARGET_FILE:wakeful> DESTINATION wakeful
  RENAME ${library} COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${headers} DESTINATION wakeful/include/wakeful COMPONENT python EXCLUDE_FROM_ALL)

file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(part IN LISTS parts)
  get_filename_component(folder ${part} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
