# A script that writes the Lua files in DIRECTORY into the C file OUTPUT, as `wkl_sources`.

file(GLOB_RECURSE files RELATIVE ${DIRECTORY} ${DIRECTORY}/*.lua)
set(entries "")
foreach(file IN LISTS files)
  cmake_path(REMOVE_EXTENSION file OUTPUT_VARIABLE name)
  file(READ ${DIRECTORY}/${file} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${hex}")
  string(APPEND entries "    \"${name}\", \"${bytes}\",\n")
endforeach()
file(WRITE ${OUTPUT} "const char *const wkl_sources[] = {\n${entries}    0};\n")
