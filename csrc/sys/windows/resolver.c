/* Names of hosts and interfaces. Winsock's own functions need it started, and take no UTF-8. */
#define WK__CALLS_WINSOCK
#include "sys/windows/win32.h"

#include <iphlpapi.h>
#include <uv.h>

static bool is_ascii(const char *text) {
    while (*text > 0) {
        text++;
    }
    return *text == '\0';
}

static bool to_punycode(const char *host, char encoded[NI_MAXHOST]) {
    wchar_t ascii[NI_MAXHOST];
    wchar_t *wide = wk__win_widen(host);
    bool is_encoded = wide && IdnToAscii(0, wide, -1, ascii, NI_MAXHOST) > 0 &&
                      wk__win_narrow(ascii, -1, encoded, NI_MAXHOST) > 0;
    free(wide);
    return is_encoded;
}

int wk__posix_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                          struct addrinfo **found) {
    char encoded[NI_MAXHOST];
    if (host && !*host) {
        return EAI_NONAME; /* Winsock would answer with this machine's addresses */
    }
    if (host && !is_ascii(host)) {
        if (!to_punycode(host, encoded)) {
            return EAI_NONAME;
        }
        host = encoded;
    }
    wk__win_start_winsock();
    return getaddrinfo(host, service, hints, found);
}

int wk__posix_getnameinfo(const struct sockaddr *address, socklen_t length, char *host,
                          size_t host_size, char *service, size_t service_size, int flags) {
    wk__win_start_winsock();
    return getnameinfo(address, length, host, (DWORD)host_size, service, (DWORD)service_size,
                       flags);
}

/* Winsock's own has one buffer for all threads. */
const char *wk__posix_gai_strerror(int error) {
    switch (error) {
    case EAI_NONAME:
    case WSANO_DATA:
        return "Name or service not known";
    case EAI_AGAIN:
        return "Temporary failure in name resolution";
    case EAI_SERVICE:
        return "Service not known";
    default:
        return "Failure in name resolution";
    }
}

int wk__posix_gethostname(char *name, size_t size) {
    int error = uv_os_gethostname(name, &size);
    return error ? wk__win_fail_uv(error) : 0;
}

unsigned wk__posix_if_nametoindex(const char *name) {
    return if_nametoindex(name);
}
