#ifndef WK_IO_NUMERAL_H
#define WK_IO_NUMERAL_H

#include <wakeful/base.h>

/* Gives how many of the bytes Lua 5.4's read("n") takes for a numeral, and whether they are one.
 * If that is all of them, further bytes may belong to it too. */
size_t wk__scan_numeral(const char *bytes, size_t length, bool *is_valid);

#endif
