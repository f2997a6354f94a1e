# wasm32-wasi, with the zig that the variable ZIG names.

set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_SYSTEM_PROCESSOR wasm32)
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ZIG)
# By default zig would compile its sanitizer's runtime, and use it.
set(CMAKE_C_COMPILER ${ZIG} cc --target=wasm32-wasi -fno-sanitize=all)
set(CMAKE_C_ARCHIVE_CREATE "${ZIG} ar qcs <TARGET> <OBJECTS>")
set(CMAKE_C_ARCHIVE_FINISH "")
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
