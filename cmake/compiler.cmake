# How everything in this project is compiled.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(top_level)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

add_compile_options(-Wall -Wextra -Wshadow)
# A vtable grows at its end, and the slots that an initializer leaves out are meant to be NULL.
add_compile_options(-Wno-missing-field-initializers)
if(WAKEFUL_WERROR)
  add_compile_options(-Werror)
endif()

include(CheckCCompilerFlag)

# Calls within a library go straight to their target, and calls out of it skip the PLT.
check_c_compiler_flag("-Werror -fno-semantic-interposition -fno-plt" WAKEFUL_HAS_DIRECT_CALLS)
if(WAKEFUL_HAS_DIRECT_CALLS AND NOT WIN32)
  add_compile_options(-fno-semantic-interposition -fno-plt)
endif()

# gcc would copy a waker or a value in wide loads just after narrow stores, which stalls. That is a
# seventh of a spawn, and of a channel round trip.
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  add_compile_options(-fno-tree-slp-vectorize)
endif()

if(WAKEFUL_SANITIZE)
  add_compile_options(-fsanitize=${WAKEFUL_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -g)
  add_link_options(-fsanitize=${WAKEFUL_SANITIZE})
elseif(WAKEFUL_LTO AND CMAKE_BUILD_TYPE MATCHES "Rel")
  include(CheckIPOSupported)
  if(NOT DEFINED WAKEFUL_HAS_LTO)
    check_ipo_supported(RESULT supported)
    set(WAKEFUL_HAS_LTO ${supported} CACHE INTERNAL "")
  endif()
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ${WAKEFUL_HAS_LTO})
endif()

# The library reads its one thread-local variable on every wake, so the default call into the
# dynamic linker is too dear. A TLS descriptor is nearly free and always loads, but before 2.40
# glibc's slow path for it spoils vector registers. There the variable goes in the static space that
# glibc sets aside for dlopen, of which it needs under a third.
include(CheckCSourceCompiles)
check_c_source_compiles([[
#include <limits.h>
#if !defined(__GLIBC__) || __GLIBC_MINOR__ >= 40
#error
#endif
int main(void) { return 0; }]] WAKEFUL_HAS_OLD_GLIBC)
check_c_compiler_flag("-Werror -mtls-dialect=gnu2" WAKEFUL_HAS_TLS_DESCRIPTORS)
if(WAKEFUL_FAST_THREAD_LOCALS AND WAKEFUL_HAS_OLD_GLIBC)
  add_compile_options(-ftls-model=initial-exec)
elseif(WAKEFUL_FAST_THREAD_LOCALS AND WAKEFUL_HAS_TLS_DESCRIPTORS AND NOT WIN32)
  add_compile_options(-mtls-dialect=gnu2)
endif()
