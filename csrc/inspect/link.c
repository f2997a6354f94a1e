/* Links from a runtime to those that its dumps also show. Its `announced_lock` guards the list. */
#include "base/alloc.h"
#include "inspect/dump.h"
#include "runtime/handle.h"

struct wk_dump_link {
    wk__link in_handle;
    wk_handle *handle;
    wk_handle *other;
};

wk_status wk_dump_link_new(wk_handle *handle, wk_handle *other, wk_dump_link **out) {
    if (!out) {
        return WK_E_INVALID;
    }
    *out = NULL;
    wk_status status = wk__handle_resolve(&handle);
    if (status != WK_OK || (status = wk__handle_resolve(&other)) != WK_OK) {
        return status;
    }
    if (handle == other) {
        return WK_E_INVALID;
    }
    wk_dump_link *link = wk_alloc(sizeof *link);
    if (!link) {
        return WK_E_NO_MEMORY;
    }
    *link = (wk_dump_link){.handle = wk_handle_retain(handle), .other = wk_handle_retain(other)};
    wk__mutex_lock(&handle->announced_lock);
    wk__list_push(&handle->dump_links, &link->in_handle);
    wk__mutex_unlock(&handle->announced_lock);
    *out = link;
    return WK_OK;
}

void wk_dump_link_free(wk_dump_link *link) {
    /* In a forked child, the lock may belong to a thread that is not there. */
    if (!link || wk__driver_is_forked(&link->handle->driver)) {
        return;
    }
    wk__mutex_lock(&link->handle->announced_lock);
    wk__list_remove(&link->in_handle);
    wk__mutex_unlock(&link->handle->announced_lock);
    wk_handle_release(link->handle);
    wk_handle_release(link->other);
    wk__delete(link);
}

wk_handle *wk__dump_linked(wk_handle *handle, size_t index) {
    wk_handle *other = NULL;
    wk__mutex_lock(&handle->announced_lock);
    wk__list_each (each, &handle->dump_links) {
        if (index-- == 0) {
            other = wk_handle_retain(wk__container_of(each, wk_dump_link, in_handle)->other);
            break;
        }
    }
    wk__mutex_unlock(&handle->announced_lock);
    return other;
}
