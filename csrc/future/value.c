/* Values. Strings, lists and error details live in counted blocks that never change. */
#include "future/value.h"

#include "base/alloc.h"
#include "sys/atomic.h"

/* A value's traits: whether it holds an object that is not Send, how deep it nests, and its tag. */
enum { HOLDS_LOCAL = 1, ONE_LEVEL = 2, ONE_TAG = 1 << 16 };

/* Comes just before the characters, the items or the detail that a value points to. */
typedef struct block {
    wk__refs refs;
    size_t bytes;
} block;

struct wk_error_detail {
    wk_value cause;
    char message[]; /* empty for the status's own */
};

static const wk_value nil;

static void *block_new(size_t count, size_t item_bytes, size_t extra_bytes) {
    if (count > (SIZE_MAX / 2) / item_bytes) {
        return NULL;
    }
    size_t bytes = sizeof(block) + count * item_bytes + extra_bytes;
    block *header = wk_alloc(bytes);
    if (!header) {
        return NULL;
    }
    *header = (block){1, bytes};
    return header + 1;
}

static block *block_of(const wk_value *value) {
    const void *contents = NULL;
    if (value->kind == WK_TEXT || value->kind == WK_BYTES) {
        contents = value->as.string.data;
    } else if (value->kind == WK_LIST || value->kind == WK_MAP) {
        contents = value->as.list.items;
    } else if (value->kind == WK_ERROR) {
        contents = value->as.error.detail;
    }
    return contents ? (block *)contents - 1 : NULL;
}

static uint32_t depth_of(uint32_t traits) {
    return traits % ONE_TAG / ONE_LEVEL;
}

static uint32_t traits_around(const wk_value *items, size_t count) {
    uint32_t depth = 0;
    uint32_t local = 0;
    for (size_t index = 0; index < count; index++) {
        local |= items[index].traits & HOLDS_LOCAL;
        if (depth_of(items[index].traits) > depth) {
            depth = depth_of(items[index].traits);
        }
    }
    return (depth + 1) * ONE_LEVEL | local;
}

/* NOLINTNEXTLINE(misc-no-recursion): WK_MAX_DEPTH bounds it */
static void drop_items(wk_value *items, size_t count) {
    for (size_t index = 0; index < count; index++) {
        wk_value_drop(&items[index]);
    }
}

wk_value wk_host(const wk_host_type *type, void *object) {
    if (!type) {
        return wk_error(WK_E_INVALID);
    }
    uint32_t traits = type->flags & WK_SEND ? 0 : HOLDS_LOCAL;
    return (wk_value){.kind = WK_HOST, .traits = traits, .as.host = {object, type}};
}

static wk_status make_string(uint32_t kind, const void *data, size_t length, wk_value *out) {
    *out = nil;
    if (!data && length > 0) {
        return WK_E_INVALID;
    }
    char *copy = block_new(length, 1, 1);
    if (!copy) {
        return WK_E_NO_MEMORY;
    }
    if (length > 0) {
        memcpy(copy, data, length);
    }
    copy[length] = '\0';
    *out = (wk_value){.kind = kind, .as.string = {copy, length}};
    return WK_OK;
}

wk_status wk_text(const char *data, size_t length, wk_value *out) {
    return make_string(WK_TEXT, data, length, out);
}

wk_status wk_bytes(const void *data, size_t length, wk_value *out) {
    return make_string(WK_BYTES, data, length, out);
}

void wk__string_retain(const char *data) {
    wk__refs_retain(&((block *)data - 1)->refs);
}

void wk__string_release(const char *data) {
    block *header = (block *)data - 1;
    if (wk__refs_release(&header->refs)) {
        wk_free(header, header->bytes);
    }
}

/* Leaves nil in `items`. `out` may be one of them. */
static wk_status make_list(uint32_t kind, wk_value *items, size_t count, wk_value *out) {
    if (!items && count > 0) {
        *out = nil;
        return WK_E_INVALID;
    }
    uint32_t traits = traits_around(items, count);
    wk_value *moved = NULL;
    wk_status status = WK_OK;
    if (kind == WK_MAP && count % 2 != 0) {
        status = WK_E_INVALID;
    } else if (depth_of(traits) > WK_MAX_DEPTH) {
        status = WK_E_LIMIT;
    } else if (count > 0) {
        moved = block_new(count, sizeof *moved, 0);
        status = moved ? WK_OK : WK_E_NO_MEMORY;
    }
    if (status != WK_OK) {
        drop_items(items, count);
        *out = nil;
        return status;
    }
    for (size_t index = 0; index < count; index++) {
        moved[index] = items[index];
        items[index] = nil;
    }
    *out = (wk_value){.kind = kind, .traits = traits, .as.list = {moved, count}};
    return WK_OK;
}

wk_status wk_list(wk_value *items, size_t count, wk_value *out) {
    return make_list(WK_LIST, items, count, out);
}

wk_status wk_map(wk_value *items, size_t count, wk_value *out) {
    return make_list(WK_MAP, items, count, out);
}

wk_value wk_error(wk_status status) {
    /* An error must never read as success. */
    return (wk_value){.kind = WK_ERROR, .as.error = {NULL, status == WK_OK ? WK_E_FAILED : status}};
}

wk_value wk_error_new(wk_status status, const char *message, wk_value cause) {
    wk_value error = wk_error(status);
    uint32_t traits = traits_around(&cause, 1);
    const char *text = message ? message : "";
    size_t text_bytes = strlen(text) + 1;
    struct wk_error_detail *detail =
        depth_of(traits) <= WK_MAX_DEPTH ? block_new(text_bytes, 1, sizeof *detail) : NULL;
    if (!detail) {
        wk_value_drop(&cause);
        return error;
    }
    detail->cause = cause;
    memcpy(detail->message, text, text_bytes);
    error.traits = traits;
    error.as.error.detail = detail;
    return error;
}

wk_status wk_error_status(const wk_value *error) {
    return error->kind == WK_ERROR ? error->as.error.status : WK_E_FAILED;
}

const char *wk_error_message(const wk_value *error) {
    const struct wk_error_detail *detail = error->kind == WK_ERROR ? error->as.error.detail : NULL;
    bool has_own = detail && detail->message[0] != '\0';
    return has_own ? detail->message : wk_status_message(wk_error_status(error));
}

const wk_value *wk_error_cause(const wk_value *error) {
    if (error->kind != WK_ERROR) {
        return error;
    }
    return error->as.error.detail ? &error->as.error.detail->cause : &nil;
}

bool wk_value_is_send(const wk_value *value) {
    return !(value->traits & HOLDS_LOCAL);
}

uint8_t wk_value_tag(const wk_value *value) {
    return (uint8_t)(value->traits / ONE_TAG);
}

void wk_value_set_tag(wk_value *value, uint8_t tag) {
    if (value->kind == WK_BYTES || value->kind == WK_LIST || value->kind == WK_MAP) {
        value->traits = value->traits % ONE_TAG + tag * (uint32_t)ONE_TAG;
    }
}

wk_status wk_value_clone(const wk_value *value, wk_value *out) {
    block *header = block_of(value);
    if (header) {
        wk__refs_retain(&header->refs);
    } else if (value->kind == WK_HOST) {
        if (!value->as.host.type->retain) {
            *out = nil;
            return WK_E_UNSUPPORTED;
        }
        value->as.host.type->retain(value->as.host.object);
    }
    *out = *value;
    return WK_OK;
}

void *wk_value_take_host(wk_value *value, const wk_host_type *type) {
    if (value->kind != WK_HOST || value->as.host.type != type) {
        return NULL;
    }
    void *object = value->as.host.object;
    *value = nil;
    return object;
}

/* NOLINTNEXTLINE(misc-no-recursion): WK_MAX_DEPTH bounds it */
int32_t wk__value_visit_objects(const wk_value *value,
                                int32_t (*visit)(void *data, const wk_value *object), void *data) {
    if (value->kind == WK_HOST) {
        return visit(data, value);
    }
    block *header = value->kind > WK_BYTES ? block_of(value) : NULL;
    if (!header || wk__load(&header->refs) != 1) {
        return 0;
    }
    if (value->kind == WK_ERROR) {
        return wk__value_visit_objects(&value->as.error.detail->cause, visit, data);
    }
    int32_t result = 0;
    for (size_t index = 0; index < value->as.list.count && result == 0; index++) {
        result = wk__value_visit_objects(&value->as.list.items[index], visit, data);
    }
    return result;
}

/* NOLINTNEXTLINE(misc-no-recursion): WK_MAX_DEPTH bounds it */
static void release(wk_value value) {
    if (value.kind == WK_HOST && value.as.host.type->release) {
        value.as.host.type->release(value.as.host.object);
    }
    block *header = block_of(&value);
    if (!header || !wk__refs_release(&header->refs)) {
        return;
    }
    if (value.kind == WK_ERROR) {
        wk_value_drop(&value.as.error.detail->cause);
    } else if (value.kind == WK_LIST || value.kind == WK_MAP) {
        drop_items((wk_value *)value.as.list.items, value.as.list.count);
    }
    wk_free(header, header->bytes);
}

/* NOLINTNEXTLINE(misc-no-recursion): WK_MAX_DEPTH bounds it */
void wk_value_drop(wk_value *value) {
    if (!value) {
        return;
    }
    /* Emptied first, in case a release function looks at it. */
    wk_value dropped = *value;
    *value = nil;
    if (dropped.kind >= WK_TEXT) {
        release(dropped);
    }
}
