# What the C library needs from the system.

find_package(Threads REQUIRED)

find_package(PkgConfig QUIET)
if(NOT PKG_CONFIG_FOUND)
  message(FATAL_ERROR "Wakeful finds libuv with pkg-config. Install the package pkg-config.")
endif()

pkg_check_modules(LIBUV QUIET IMPORTED_TARGET GLOBAL libuv>=1.44)
if(NOT LIBUV_FOUND)
  message(FATAL_ERROR "Wakeful needs libuv 1.44 or newer, with its headers. Install libuv1-dev "
                      "(Debian, Ubuntu), libuv-devel (Fedora) or libuv (Arch, Homebrew).")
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
  pkg_check_modules(LIBURING QUIET IMPORTED_TARGET GLOBAL liburing>=2.2)
  if(LIBURING_FOUND)
    set(WAKEFUL_WITH_URING ON)
  else()
    message(STATUS "wakeful: files use only the blocking pool, because liburing 2.2 is missing "
                   "(liburing-dev)")
  endif()
endif()
