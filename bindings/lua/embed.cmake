# A script that writes the Lua files in DIRECTORY into the C file OUTPUT, as `wkl_sources`.

file(GLOB files ${DIRECTORY}/*.lua)
set(entries "")
foreach(file IN LISTS files)
  get_filename_component(name ${file} NAME_WE)
  file(READ ${file} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${hex}")
  string(APPEND entries "    \"${name}\", \"${bytes}\",\n")
endforeach()
file(WRITE ${OUTPUT} "const char *const wkl_sources[] = {\n${entries}    0};\n")
