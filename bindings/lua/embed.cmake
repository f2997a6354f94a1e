# A script that writes the Lua files in DIRECTORY into the C file OUTPUT, as `wkl_sources`.

file(GLOB files ${DIRECTORY}/*.lua)
set(arrays "")
set(entries "")
foreach(file IN LISTS files)
  get_filename_component(name ${file} NAME_WE)
  file(READ ${file} hex HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
  string(APPEND arrays "static const unsigned char ${name}_lua[] = {${bytes}};\n")
  string(APPEND entries "    {\"${name}\", ${name}_lua, sizeof ${name}_lua},\n")
endforeach()
file(WRITE ${OUTPUT}
     "#include \"module.h\"\n${arrays}const wkl_source wkl_sources[] = {\n${entries}    {0}};\n")
