/* The file that a trace is written to. */
#ifndef WK_SYS_OUTPUT_H
#define WK_SYS_OUTPUT_H

#include <wakeful/base.h>

/* Creates or empties the file, and locks it. Fails with WK_E_BUSY, and leaves the file as it is, if
 * it is locked already. */
wk_status wk__output_open(const char *path, int *fd);

wk_status wk__output_write(int fd, const char *bytes, size_t length, uint64_t offset);
void wk__output_cut(int fd, uint64_t length);
void wk__output_close(int fd);

/* An environment variable, or NULL. A program with more rights than its caller sees none. */
const char *wk__output_setting(const char *name);

int wk__process_id(void);

#endif
