cmake_minimum_required(VERSION 3.20)
project(consumer C)

if(WAKEFUL_SOURCE)
  add_subdirectory(${WAKEFUL_SOURCE} wakeful)
else()
  find_package(wakeful 1.0 REQUIRED)
endif()

add_executable(with_shared main.c)
target_link_libraries(with_shared wakeful::wakeful)

add_executable(with_static main.c)
target_link_libraries(with_static wakeful::static)
