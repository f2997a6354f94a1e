#include "base/sized.h"

#include <string.h>

static size_t size_of(const void *sized) {
    return *(const uint32_t *)sized;
}

wk_status wk__sized_read(void *ours, size_t our_size, const void *theirs) {
    memset(ours, 0, our_size);
    if (!theirs) {
        return WK_OK;
    }
    size_t their_size = size_of(theirs);
    if (their_size < sizeof(uint32_t)) {
        return WK_E_INVALID;
    }
    for (size_t index = our_size; index < their_size; index++) {
        if (((const char *)theirs)[index] != 0) {
            return WK_E_UNSUPPORTED;
        }
    }
    memcpy(ours, theirs, their_size < our_size ? their_size : our_size);
    return WK_OK;
}

wk_status wk__sized_write(void *theirs, const void *ours, size_t our_size) {
    if (!theirs || size_of(theirs) < sizeof(uint32_t)) {
        return WK_E_INVALID;
    }
    size_t shared = size_of(theirs) < our_size ? size_of(theirs) : our_size;
    memcpy((char *)theirs + sizeof(uint32_t), (const char *)ours + sizeof(uint32_t),
           shared - sizeof(uint32_t));
    return WK_OK;
}
