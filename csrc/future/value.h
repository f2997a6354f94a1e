/* Handling values on hot paths. */
#ifndef WK_FUTURE_VALUE_H
#define WK_FUTURE_VALUE_H

#include <wakeful/value.h>

/* `*to = *from` for a value that was only just made. A load that is wider than the stores before it
 * has to wait until they reach the cache, so this goes field by field. */
static inline void wk__value_copy(wk_value *to, const wk_value *from) {
    to->kind = from->kind;
    to->traits = from->traits;
    to->as.integer = from->as.integer;
    to->as.string.length = from->as.string.length;
}

/* Lends `visit` each host object that would be released with `value`, until it returns something
 * other than 0. It skips the parts that a clone shares. */
int32_t wk__value_visit_objects(const wk_value *value,
                                int32_t (*visit)(void *data, const wk_value *object), void *data);

/* Clone and drop a string of which only the `data` is kept. */
void wk__string_retain(const char *data);
void wk__string_release(const char *data);

#endif
