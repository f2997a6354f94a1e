/* Opening, reading and writing a path, as work of wk__offload. Each function commits
 * the call if it has an effect. `flags` and `permissions` are those of open(). */
#ifndef WK_IO_FS_CONTENTS_H
#define WK_IO_FS_CONTENTS_H

#include "io/offload.h"

#include <sys/types.h>

typedef struct wk__opening {
    wk__call *call;
    const char *path;
    int flags;
    mode_t permissions;
} wk__opening;

wk_status wk__open_stream(const wk__opening *opening, uint64_t offset, wk_value *out);
wk_status wk__read_whole(const wk__opening *opening, size_t limit, wk_value *out);
wk_status wk__write_whole(const wk__opening *opening, const char *bytes, size_t length);

#endif
