# A project of its own. It uses an installed Wakeful, or the checkout that WAKEFUL_SOURCE names.
cmake_minimum_required(VERSION 3.21)
project(arena LANGUAGES C CXX)

if(WAKEFUL_SOURCE)
  add_subdirectory(${WAKEFUL_SOURCE} wakeful)
else()
  find_package(wakeful 1.1 REQUIRED COMPONENTS lua)
endif()

add_executable(arena main.cpp scripts.cpp unit.cpp)
target_compile_features(arena PRIVATE cxx_std_20)
target_link_libraries(arena PRIVATE wakeful::lua)

# Windows looks for a program's libraries beside it.
if(WIN32)
  add_custom_command(TARGET arena POST_BUILD COMMAND_EXPAND_LISTS
    COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_RUNTIME_DLLS:arena> $<TARGET_FILE_DIR:arena>)
endif()
