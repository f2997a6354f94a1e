#include "outbox.h"

#include <sys/socket.h>

enum {
    SEND_FLAGS = MSG_DONTWAIT | MSG_NOSIGNAL,
    KEPT_CHUNKS = 8 /* the most room that an idle transport keeps */
};

typedef struct wkpy_chunk {
    PyObject *owner;
    const char *data;
    Py_ssize_t size;
} chunk;

static int make_room(wkpy_outbox *outbox) {
    if (outbox->end < outbox->capacity) {
        return 0;
    }
    /* Sliding only when half is free keeps the cost per chunk constant. */
    if (outbox->first > outbox->capacity / 2) {
        outbox->end -= outbox->first;
        memmove(outbox->chunks, outbox->chunks + outbox->first,
                (size_t)outbox->end * sizeof(chunk));
        outbox->first = 0;
        return 0;
    }
    Py_ssize_t capacity = outbox->capacity == 0 ? 2 : 2 * outbox->capacity;
    chunk *chunks = PyMem_Realloc(outbox->chunks, (size_t)capacity * sizeof(chunk));
    if (chunks == NULL) {
        PyErr_NoMemory();
        return -1;
    }
    outbox->chunks = chunks;
    outbox->capacity = capacity;
    return 0;
}

int wkpy_outbox_add(wkpy_outbox *outbox, PyObject *source, const char *data, Py_ssize_t size) {
    if (size == 0) {
        return 0;
    }
    if (make_room(outbox) < 0) {
        return -1;
    }
    PyObject *owner = PyMemoryView_Check(source) ? PyMemoryView_GET_BASE(source) : source;
    if (owner != NULL && PyBytes_CheckExact(owner)) {
        Py_INCREF(owner);
    } else {
        owner = PyBytes_FromStringAndSize(data, size);
        if (owner == NULL) {
            return -1;
        }
        data = PyBytes_AS_STRING(owner);
    }
    outbox->chunks[outbox->end++] = (chunk){owner, data, size};
    outbox->size += size;
    return 0;
}

void wkpy_outbox_clear(wkpy_outbox *outbox) {
    for (Py_ssize_t i = outbox->first; i < outbox->end; i++) {
        Py_DECREF(outbox->chunks[i].owner);
    }
    PyMem_Free(outbox->chunks);
    *outbox = (wkpy_outbox){0};
}

static void consume(wkpy_outbox *outbox, Py_ssize_t count) {
    outbox->size -= count;
    while (count > 0) {
        chunk *head = &outbox->chunks[outbox->first];
        if (count < head->size) {
            head->data += count;
            head->size -= count;
            return;
        }
        count -= head->size;
        Py_DECREF(head->owner);
        outbox->first++;
    }
    if (outbox->size == 0) {
        outbox->first = outbox->end = 0;
        if (outbox->capacity > KEPT_CHUNKS) {
            wkpy_outbox_clear(outbox);
        }
    }
}

static Py_ssize_t count_sent(ssize_t result) {
    if (result >= 0) {
        return result;
    }
    if (errno == EAGAIN || errno == EINTR) {
        return 0;
    }
    PyErr_SetFromErrno(PyExc_OSError);
    return -1;
}

Py_ssize_t wkpy_send(int fd, const char *data, Py_ssize_t size) {
    return count_sent(send(fd, data, (size_t)size, SEND_FLAGS));
}

Py_ssize_t wkpy_send_views(int fd, const Py_buffer *views, Py_ssize_t count) {
    struct iovec vectors[IOV_MAX];
    Py_ssize_t total = 0;
    Py_ssize_t offered = 0;
    for (Py_ssize_t next = 0; next < count && total == offered;) {
        int used = 0;
        for (; next < count && used < IOV_MAX; next++) {
            vectors[used] = (struct iovec){views[next].buf, (size_t)views[next].len};
            used += views[next].len > 0;
            offered += views[next].len;
        }
        struct msghdr message = {.msg_iov = vectors, .msg_iovlen = used};
        Py_ssize_t sent = used == 0 ? 0 : count_sent(sendmsg(fd, &message, SEND_FLAGS));
        if (sent < 0) {
            return -1;
        }
        total += sent;
    }
    return total;
}

int wkpy_outbox_send(wkpy_outbox *outbox, int fd) {
    struct iovec vectors[IOV_MAX];
    while (outbox->size > 0) {
        int count = (int)Py_MIN(outbox->end - outbox->first, IOV_MAX);
        Py_ssize_t offered = 0;
        for (int i = 0; i < count; i++) {
            chunk *next = &outbox->chunks[outbox->first + i];
            vectors[i] = (struct iovec){(void *)next->data, (size_t)next->size};
            offered += next->size;
        }
        struct msghdr message = {.msg_iov = vectors, .msg_iovlen = count};
        Py_ssize_t sent = count_sent(sendmsg(fd, &message, SEND_FLAGS));
        if (sent < 0) {
            return -1;
        }
        consume(outbox, sent);
        if (sent < offered) {
            break;
        }
    }
    return 0;
}
