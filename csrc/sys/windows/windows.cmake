# Included by csrc/CMakeLists.txt, whose `sources`, `libraries` and `definitions` it changes.

if(NOT MINGW)
  message(FATAL_ERROR "On Windows, Wakeful is built with MinGW-w64.")
endif()

# Of sys/posix, Windows uses what posix.h is enough for, and what only says "not supported".
file(GLOB posix_sources CONFIGURE_DEPENDS sys/posix/*.c)
list(FILTER posix_sources EXCLUDE REGEX "/(file_syscall|handover|mounts|notifier|output|uring)\\.c$")
list(REMOVE_ITEM sources ${posix_sources} ${CMAKE_CURRENT_LIST_DIR}/pin.c)

set(headers ${CMAKE_CURRENT_BINARY_DIR}/posix)
foreach(name IN ITEMS arpa/inet net/if netdb netinet/in netinet/tcp poll sys/ioctl sys/socket sys/un)
  file(CONFIGURE OUTPUT ${headers}/${name}.h CONTENT "#include \"sys/windows/sockets.h\"\n")
endforeach()
foreach(name IN ITEMS dirent sys/resource)
  file(CONFIGURE OUTPUT ${headers}/${name}.h CONTENT "")
endforeach()

list(APPEND definitions _WIN32_WINNT=0x0A00 WIN32_LEAN_AND_MEAN)
list(APPEND libraries ws2_32 iphlpapi normaliz ntdll synchronization)
set(system_options -I${headers} -include${CMAKE_CURRENT_LIST_DIR}/posix.h)
