#include "sockets.h"

#undef wk_status_to_errno
#undef wk_status_from_errno
#undef clock_gettime

/* Python gives these names the numbers of Winsock. */
#define BOTH(name)                                                                                 \
    { WK_E_##name, WSAE##name }

static const struct {
    wk_status status;
    int32_t number;
} socket_errors[] = {
    BOTH(ADDRINUSE),   BOTH(ADDRNOTAVAIL), BOTH(AFNOSUPPORT), BOTH(ALREADY),
    BOTH(CONNABORTED), BOTH(CONNREFUSED),  BOTH(CONNRESET),   BOTH(DESTADDRREQ),
    BOTH(DQUOT),       BOTH(HOSTDOWN),     BOTH(HOSTUNREACH), BOTH(INPROGRESS),
    BOTH(ISCONN),      BOTH(LOOP),         BOTH(MSGSIZE),     BOTH(NETDOWN),
    BOTH(NETRESET),    BOTH(NETUNREACH),   BOTH(NOBUFS),      BOTH(NOPROTOOPT),
    BOTH(NOTCONN),     BOTH(NOTSOCK),      BOTH(PFNOSUPPORT), BOTH(PROTONOSUPPORT),
    BOTH(PROTOTYPE),   BOTH(REMOTE),       BOTH(SHUTDOWN),    BOTH(SOCKTNOSUPPORT),
    BOTH(STALE),       BOTH(TIMEDOUT),     BOTH(TOOMANYREFS), BOTH(USERS),
};

int32_t wkpy_status_to_errno(wk_status status) {
    for (size_t index = 0; index < Py_ARRAY_LENGTH(socket_errors); index++) {
        if (socket_errors[index].status == status) {
            return socket_errors[index].number;
        }
    }
    return wk_status_to_errno(status);
}

wk_status wkpy_status_from_errno(int32_t number) {
    for (size_t index = 0; index < Py_ARRAY_LENGTH(socket_errors); index++) {
        if (socket_errors[index].number == number) {
            return socket_errors[index].status;
        }
    }
    return wk_status_from_errno(number);
}

PyObject *wkpy_raise_errno(PyObject *type, PyObject *filename) {
    int number = errno;
    if (number >= WSABASEERR) {
        return PyErr_SetExcFromWindowsErrWithFilenameObject(type, number, filename);
    }
    PyObject *exception =
        PyObject_CallFunction(type, filename ? "isO" : "is", number, strerror(number), filename);
    if (exception != NULL) {
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
        Py_DECREF(exception);
    }
    return NULL;
}

void *memmem(const void *text, size_t length, const void *wanted, size_t wanted_length) {
    const char *end = (const char *)text + length;
    for (const char *at = text; at && (size_t)(end - at) >= wanted_length;) {
        if (memcmp(at, wanted, wanted_length) == 0) {
            return (void *)at;
        }
        at = memchr(at + 1, *(const char *)wanted, (size_t)(end - at - 1));
    }
    return NULL;
}

int wkpy_clock_gettime(clockid_t clock, struct timespec *now) {
    if (clock != CLOCK_MONOTONIC_COARSE) {
        return clock_gettime(clock, now);
    }
    uint64_t time = GetTickCount64() * WK_MILLISECOND;
    *now = (struct timespec){(time_t)(time / WK_SECOND), (long)(time % WK_SECOND)};
    return 0;
}
