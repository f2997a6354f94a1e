# How everything in this project is compiled.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options(-Wall -Wextra -Wshadow)
if(WAKEFUL_WERROR)
  add_compile_options(-Werror)
endif()

include(CheckCCompilerFlag)

# Calls within a library go straight to their target, and calls out of it skip the PLT.
check_c_compiler_flag("-Werror -fno-semantic-interposition -fno-plt" WAKEFUL_HAS_DIRECT_CALLS)
if(WAKEFUL_HAS_DIRECT_CALLS)
  add_compile_options(-fno-semantic-interposition -fno-plt)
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
