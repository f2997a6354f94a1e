# Included by bindings/python/CMakeLists.txt. The extensions are written for POSIX, and each gets
# the part of it that they use from this folder.

set(posix_headers ${CMAKE_CURRENT_BINARY_DIR}/posix)
foreach(name IN ITEMS arpa/inet netinet/in netinet/tcp poll sys/ioctl sys/socket)
  file(CONFIGURE OUTPUT ${posix_headers}/${name}.h
       CONTENT "#include \"${CMAKE_CURRENT_LIST_DIR}/sockets.h\"\n")
endforeach()

add_library(python_posix STATIC ${CMAKE_CURRENT_LIST_DIR}/posix.c ${CMAKE_CURRENT_LIST_DIR}/sockets.c)
target_compile_definitions(python_posix PUBLIC MS_WIN64= _WIN32_WINNT=0x0A00 WIN32_LEAN_AND_MEAN)
target_compile_options(python_posix PUBLIC -include${CMAKE_CURRENT_LIST_DIR}/posix.h)
target_include_directories(python_posix PUBLIC ${posix_headers})
target_link_libraries(python_posix PUBLIC wakeful::wakeful Python::Module ws2_32)

# Windows looks for an extension's DLLs beside it, and among those that are loaded already. So the
# package gets a copy of each DLL that is named, in `folder`.
function(wakeful_python_bundle folder)
  foreach(dll IN LISTS ARGN)
    file(COPY ${dll} DESTINATION ${PROJECT_BINARY_DIR}/python/wakeful/${folder})
    install(PROGRAMS ${dll} DESTINATION wakeful/${folder} COMPONENT python EXCLUDE_FROM_ALL)
  endforeach()
endfunction()
