# What the C library needs from the system.

include(${CMAKE_CURRENT_LIST_DIR}/libraries.cmake)

find_package(Threads REQUIRED)
find_package(PkgConfig QUIET)

wakeful_find_libuv()
if(NOT TARGET wakeful::libuv AND NOT PKG_CONFIG_FOUND)
  message(FATAL_ERROR "Wakeful finds libuv with pkg-config. Install the package pkg-config, or name "
                      "a target of your own in WAKEFUL_LIBUV_TARGET.")
elseif(NOT TARGET wakeful::libuv)
  message(FATAL_ERROR "Wakeful needs libuv 1.44 or newer, with its headers. Install libuv1-dev "
                      "(Debian, Ubuntu), libuv-devel (Fedora) or libuv (Arch, Homebrew).")
endif()

# A parent's static libuv becomes part of the shared library, so it must be position-independent.
get_target_property(libuv wakeful::libuv INTERFACE_LINK_LIBRARIES)
if(TARGET ${libuv})
  get_target_property(aliased ${libuv} ALIASED_TARGET)
  if(aliased)
    set(libuv ${aliased})
  endif()
  set_target_properties(${libuv} PROPERTIES POSITION_INDEPENDENT_CODE ON)
endif()

set(WAKEFUL_WITH_TLS OFF)
if(WAKEFUL_TLS)
  find_package(OpenSSL 1.1.1 QUIET)
  if(OPENSSL_FOUND)
    set(WAKEFUL_WITH_TLS ON)
  else()
    message(STATUS "wakeful: no TLS, because OpenSSL is missing (libssl-dev)")
  endif()
endif()

set(WAKEFUL_WITH_URING OFF)
if(WAKEFUL_URING AND CMAKE_SYSTEM_NAME STREQUAL Linux AND NOT WAKEFUL_PORTABLE)
  wakeful_find_module(liburing 2.2)
  if(TARGET wakeful::liburing)
    set(WAKEFUL_WITH_URING ON)
  else()
    message(STATUS "wakeful: files use only the blocking pool, because liburing 2.2 is missing "
                   "(liburing-dev)")
  endif()
endif()
