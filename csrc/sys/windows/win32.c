/* Errors, text and handles, between their POSIX and their Windows forms. */
#include "sys/windows/win32.h"

#include <uv.h>

/* No status has this errno, so it becomes WK_E_SYSTEM. */
enum { UNKNOWN_ERROR = 255 };

int wk__win_refuse(int number) {
    errno = number;
    return -1;
}

#define SAME(name)                                                                                 \
    { UV_E##name, E##name }

int wk__win_fail_uv(int error) {
    /* libuv's EPERM is Windows' "access denied". */
    static const struct {
        int libuv;
        int number;
    } errors[] = {
        SAME(AGAIN),       {UV_EPERM, EACCES}, {UV_EOF, EPIPE},   {UV_ECHARSET, EILSEQ},
        SAME(2BIG),        SAME(ACCES),        SAME(ADDRINUSE),   SAME(ADDRNOTAVAIL),
        SAME(AFNOSUPPORT), SAME(ALREADY),      SAME(BADF),        SAME(BUSY),
        SAME(CANCELED),    SAME(CONNABORTED),  SAME(CONNREFUSED), SAME(CONNRESET),
        SAME(EXIST),       SAME(FAULT),        SAME(HOSTUNREACH), SAME(INVAL),
        SAME(IO),          SAME(ISCONN),       SAME(ISDIR),       SAME(LOOP),
        SAME(MFILE),       SAME(MSGSIZE),      SAME(NAMETOOLONG), SAME(NETUNREACH),
        SAME(NOBUFS),      SAME(NOENT),        SAME(NOMEM),       SAME(NOSPC),
        SAME(NOSYS),       SAME(NOTCONN),      SAME(NOTDIR),      SAME(NOTEMPTY),
        SAME(NOTSOCK),     SAME(NOTSUP),       SAME(PIPE),        SAME(PROTONOSUPPORT),
        SAME(ROFS),        SAME(TIMEDOUT),     SAME(XDEV),        SAME(SOCKTNOSUPPORT),
    };
    for (size_t index = 0; index < sizeof errors / sizeof *errors; index++) {
        if (errors[index].libuv == error) {
            return wk__win_refuse(errors[index].number);
        }
    }
    return wk__win_refuse(UNKNOWN_ERROR);
}

/* libuv knows the rest. */
int wk__win_fail(DWORD error) {
    switch (error) {
    case WSAEWOULDBLOCK:
        return wk__win_refuse(EAGAIN);
    case WSAEDESTADDRREQ:
        return wk__win_refuse(EDESTADDRREQ);
    case WSAEHOSTDOWN:
        return wk__win_refuse(EHOSTDOWN);
    case WSAENETDOWN:
        return wk__win_refuse(ENETDOWN);
    case WSAENETRESET:
        return wk__win_refuse(ENETRESET);
    case WSAENOPROTOOPT:
        return wk__win_refuse(ENOPROTOOPT);
    case WSAEOPNOTSUPP:
        return wk__win_refuse(ENOTSUP);
    case ERROR_BAD_EXE_FORMAT:
        return wk__win_refuse(ENOEXEC);
    case ERROR_DIRECTORY:
        return wk__win_refuse(ENOTDIR);
    case ERROR_NEGATIVE_SEEK:
        return wk__win_refuse(EINVAL);
    default:
        return wk__win_fail_uv(uv_translate_sys_error((int)error));
    }
}

wchar_t *wk__win_widen(const char *text) {
    int count = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, NULL, 0);
    wchar_t *wide = count > 0 ? malloc((size_t)count * sizeof *wide) : NULL;
    if (!wide) {
        errno = count > 0 ? ENOMEM : EILSEQ;
        return NULL;
    }
    MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, count);
    return wide;
}

int wk__win_narrow(const wchar_t *text, int count, char *into, size_t size) {
    count = count < 0 ? (int)wcslen(text) : count;
    int length = WideCharToMultiByte(CP_UTF8, 0, text, count, into, (int)size - 1, NULL, NULL);
    if (length == 0 && count > 0) {
        return wk__win_refuse(ENAMETOOLONG);
    }
    into[length] = '\0';
    return length;
}

char *getenv(const char *name) {
    static _Thread_local char value[PATH_MAX];
    return uv_os_getenv(name, value, &(size_t){sizeof value}) == 0 ? value : NULL;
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

static bool is_socket(int fd) {
    int type = 0;
    return getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0;
}

wk__win_kind wk__win_kind_of(int fd) {
    HANDLE handle = wk__win_handle(fd);
    DWORD mode = 0;
    switch (GetFileType(handle)) {
    case FILE_TYPE_DISK:
        return WK__WIN_FILE;
    case FILE_TYPE_CHAR:
        return GetConsoleMode(handle, &mode) ? WK__WIN_CONSOLE : WK__WIN_DEVICE;
    case FILE_TYPE_PIPE:
        wk__win_start_winsock();
        return is_socket(fd) ? WK__WIN_SOCKET : WK__WIN_PIPE;
    default:
        return GetProcessId(handle) != 0 ? WK__WIN_PROCESS : WK__WIN_INVALID;
    }
}

HANDLE wk__win_duplicate(HANDLE handle, bool is_inheritable) {
    HANDLE self = GetCurrentProcess();
    HANDLE copy = NULL;
    BOOL is_made =
        DuplicateHandle(self, handle, self, &copy, 0, is_inheritable, DUPLICATE_SAME_ACCESS);
    return wk__win_check(is_made) == 0 ? copy : NULL;
}

/* MinGW has no import library for CompareObjectHandles. */
bool wk__win_is_same_object(HANDLE first, HANDLE second) {
    typedef BOOL(WINAPI * comparison)(HANDLE, HANDLE);
    comparison compare = (comparison)(void (*)(void))GetProcAddress(
        GetModuleHandleW(L"kernelbase.dll"), "CompareObjectHandles");
    DWORD flags = 0;
    return compare ? compare(first, second) : GetHandleInformation(first, &flags);
}
