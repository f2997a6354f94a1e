/* Values: what futures resolve to, channels carry and languages exchange.
 *
 * A value has one owner, who passes it on or drops it. Read its fields directly, and make it with
 * the functions here. What it points to never changes, so a clone shares it. A zeroed value is nil.
 * Every function here runs on any thread, but a value that is not Send stays on the one that made
 * it. */
#ifndef WAKEFUL_VALUE_H
#define WAKEFUL_VALUE_H

#include <wakeful/base.h>

WK_BEGIN_DECLS

/* The kinds of value. */
enum {
    WK_NIL,
    WK_BOOL,
    WK_INTEGER,
    WK_FLOAT,
    WK_TEXT,
    WK_BYTES,
    WK_LIST,
    WK_MAP,
    WK_ERROR,
    WK_HOST
};

/* Lists, maps and causes nest at most this deep. */
#define WK_MAX_DEPTH 200

/* A flag of host types and futures: may be used and dropped on any thread, one at a time. */
#define WK_SEND 1U

/* Describes a kind of host object. Its address identifies the kind, and outlives the objects. */
typedef struct wk_host_type {
    uint32_t size;
    uint32_t flags; /* WK_SEND, or 0 */
    const char *name;
    void (*release)(void *object);
    void (*retain)(void *object); /* optional: without it the value cannot be cloned */
} wk_host_type;

/* A value. `kind` says which member of `as` holds it. */
typedef struct wk_value {
    uint32_t kind;
    uint32_t traits; /* private */
    union {
        bool boolean;
        int64_t integer;
        double number;
        struct {
            const char *data; /* followed by a zero byte */
            size_t length;
        } string; /* WK_TEXT, which is UTF-8, and WK_BYTES */
        struct {
            const struct wk_value *items;
            size_t count;
        } list; /* WK_LIST; and WK_MAP, whose `count` items are key, value, key, value... */
        struct {
            struct wk_error_detail *detail; /* private */
            wk_status status;
        } error;
        struct {
            void *object;
            const wk_host_type *type;
        } host;
    } as;
} wk_value;

/* Make values that hold no memory, and so need no drop. */
WK_API wk_value wk_nil(void);
WK_API wk_value wk_bool(bool boolean);
WK_API wk_value wk_integer(int64_t integer);
WK_API wk_value wk_float(double number);

/* Makes a value of a host's own object. Takes one reference to `object`. */
WK_API wk_value wk_host(const wk_host_type *type, void *object);

/* Make text or bytes from a copy of `data`. On failure `out` is nil. */
WK_API wk_status wk_text(const char *data, size_t length, wk_value *out);
WK_API wk_status wk_bytes(const void *data, size_t length, wk_value *out);

/* Take the `count` values in `items`; the array stays the caller's. A map's count is even.
 * Fail with WK_E_LIMIT past WK_MAX_DEPTH. On failure `out` is nil. */
WK_API wk_status wk_list(wk_value *items, size_t count, wk_value *out);
WK_API wk_status wk_map(wk_value *items, size_t count, wk_value *out);

/* An error whose message is wk_status_message(status). Allocates nothing. */
WK_API wk_value wk_error(wk_status status);

/* An error with a copy of `message`, which may be NULL. Takes `cause`: nil, or what was raised in
 * the language of origin. Short of memory, or past WK_MAX_DEPTH, it returns wk_error(status). */
WK_API wk_value wk_error_new(wk_status status, const char *message, wk_value cause);

/* The parts of an error, borrowed from it. Any other value counts as WK_E_FAILED with itself as
 * the cause. An error with no cause has a nil one. */
WK_API wk_status wk_error_status(const wk_value *error);
WK_API const char *wk_error_message(const wk_value *error);
WK_API const wk_value *wk_error_cause(const wk_value *error);

/* False if the value is, or holds, a host object whose type lacks WK_SEND. Constant time. */
WK_API bool wk_value_is_send(const wk_value *value);

/* A tag tells apart types that share a kind, so that a value returns to its language as the type
 * that it was. Whoever has no use for the difference ignores it. */
enum { WK_TAG_NONE, WK_TAG_TUPLE /* a fixed list */, WK_TAG_BUFFER /* bytes that may change */ };

/* Get and set the tag. Borrows `value`. Only lists, maps and bytes can have a tag, which their
 * clones have too. */
WK_API uint8_t wk_value_tag(const wk_value *value);
WK_API void wk_value_set_tag(wk_value *value, uint8_t tag);

/* Stores a clone, in constant time. Fails with WK_E_UNSUPPORTED for a host object whose type lacks
 * `retain`. */
WK_API wk_status wk_value_clone(const wk_value *value, wk_value *out);

/* Returns the object in `value`, which the caller owns, and leaves nil; or NULL if it is not of
 * `type`. */
WK_API void *wk_value_take_host(wk_value *value, const wk_host_type *type);

/* Releases what the value holds and leaves nil. */
WK_API void wk_value_drop(wk_value *value);

WK_END_DECLS

#endif
