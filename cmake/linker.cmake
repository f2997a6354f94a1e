# What differs between the linkers of ELF and of macOS.

set(WAKEFUL_IS_ELF OFF)
if(UNIX AND NOT APPLE)
  set(WAKEFUL_IS_ELF ON)
endif()

# In a run-time search path: the folder of the file that holds the path.
set(WAKEFUL_ORIGIN $ORIGIN)
if(APPLE)
  set(WAKEFUL_ORIGIN @loader_path)
endif()

# Keeps a shared library or a module loaded after dlclose, and has it call its own functions.
# macOS needs no flag: a name is bound to its library as it is linked, and dyld never unloads a
# library that has thread-local variables.
function(wakeful_keep_loaded target)
  if(WAKEFUL_IS_ELF)
    target_link_options(${target} PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions)
  elseif(WIN32)
    target_sources(${target} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../csrc/sys/windows/pin.c)
  endif()
endfunction()

# What is built here needs no DLL of MinGW's beside it.
if(MINGW)
  add_link_options($<$<LINK_LANGUAGE:C>:-static-libgcc>)
  string(APPEND CMAKE_C_STANDARD_LIBRARIES " -Wl,-Bstatic -lgcc_eh -lwinpthread -Wl,-Bdynamic")
endif()
