/* The system's resolver, which blocks, run on the blocking pool. A lookup has no effect, so it
 * never commits and a cancel does not wait for it. */
#include "base/alloc.h"
#include "io/items.h"
#include "io/net/endpoint.h"
#include "io/offload.h"
#include "io/resource.h"
#include "io/secret.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

/* A name has at most 253 characters and a final dot. */
enum { LONGEST_NAME = 254 };

typedef struct query {
    int family;
    char host[LONGEST_NAME + 1]; /* or a service */
} query;

static void drop_query(void *data) {
    wk_free(data, sizeof(query));
}

static wk_status fail_lookup(const query *self, int error, wk_value *out) {
    const char *host = wk__without_key_text(self->host);
    if (error == EAI_MEMORY) {
        return WK_E_NO_MEMORY;
    }
    if (error == EAI_SYSTEM) {
        return wk__fail_about(out, wk__errno_status(), host);
    }
    char message[2 * LONGEST_NAME];
    (void)snprintf(message, sizeof message, "%s: %s", host, gai_strerror(error));
    *out = wk_error_new(WK_E_DNS, message, wk_nil());
    return WK_E_DNS;
}

/* A hosts file that lists an address twice makes it appear twice. */
static bool came_before(const struct addrinfo *first, const struct addrinfo *entry) {
    for (; first != entry; first = first->ai_next) {
        if (first->ai_addrlen == entry->ai_addrlen &&
            memcmp(first->ai_addr, entry->ai_addr, entry->ai_addrlen) == 0) {
            return true;
        }
    }
    return false;
}

/* musl minds the case of a name in the hosts file, and would ask a name server for this one. */
static const char *spelled_for_resolver(const char *host) {
    return strcasecmp(host, "localhost") == 0 ? "localhost" : host;
}

static wk_status look_up(wk__call *call, void *data, wk_value *out) {
    (void)call;
    const query *self = data;
    struct addrinfo hints = {.ai_family = self->family, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    int error = getaddrinfo(spelled_for_resolver(self->host), NULL, &hints, &found);
    if (error) {
        return fail_lookup(self, error, out);
    }
    wk__items addresses = {0};
    for (const struct addrinfo *entry = found; entry; entry = entry->ai_next) {
        char text[NI_MAXHOST];
        if (!came_before(found, entry) && getnameinfo(entry->ai_addr, entry->ai_addrlen, text,
                                                      sizeof text, NULL, 0, NI_NUMERICHOST) == 0) {
            wk__items_add_text(&addresses, text);
        }
    }
    freeaddrinfo(found);
    return wk__items_list(&addresses, out);
}

static wk_status look_up_name(wk__call *call, void *data, wk_value *out) {
    (void)call;
    const query *self = data;
    wk__endpoint endpoint;
    wk_status status = wk__endpoint_numeric(self->host, 0, &endpoint);
    if (status != WK_OK) {
        return wk__fail_about(out, status == WK_E_DNS ? WK_E_INVALID : status, self->host);
    }
    char name[NI_MAXHOST];
    int error =
        getnameinfo(&endpoint.as.any, endpoint.length, name, sizeof name, NULL, 0, NI_NAMEREQD);
    return error ? fail_lookup(self, error, out) : wk_text(name, strlen(name), out);
}

static wk_status look_up_canonical_name(wk__call *call, void *data, wk_value *out) {
    (void)call;
    const query *self = data;
    struct addrinfo hints = {.ai_flags = AI_CANONNAME, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    int error = getaddrinfo(spelled_for_resolver(self->host), NULL, &hints, &found);
    if (error) {
        return fail_lookup(self, error, out);
    }
    const char *name = found->ai_canonname ? found->ai_canonname : self->host;
    wk_status status = wk_text(name, strlen(name), out);
    freeaddrinfo(found);
    return status;
}

/* Returns the resolver's error, or 0. */
static int find_service(const char *service, struct sockaddr_in *address) {
    struct addrinfo *found = NULL;
    int error = getaddrinfo(NULL, service, &(struct addrinfo){.ai_family = AF_INET}, &found);
    if (!error) {
        memcpy(address, found->ai_addr, sizeof *address);
        freeaddrinfo(found);
    }
    return error;
}

static wk_status look_up_port(wk__call *call, void *data, wk_value *out) {
    (void)call;
    const query *self = data;
    struct sockaddr_in address;
    /* The resolver would take a larger number modulo 65,536. */
    int error = strtoul(self->host, NULL, 10) > UINT16_MAX ? EAI_SERVICE
                                                           : find_service(self->host, &address);
    if (error) {
        return fail_lookup(self, error, out);
    }
    *out = wk_integer(ntohs(address.sin_port));
    return WK_OK;
}

static wk_status look_up_service(wk__call *call, void *data, wk_value *out) {
    (void)call;
    const query *self = data;
    struct sockaddr_in address;
    char name[NI_MAXSERV];
    int error = find_service(self->host, &address);
    if (!error) {
        error =
            getnameinfo((struct sockaddr *)&address, sizeof address, NULL, 0, name, sizeof name, 0);
    }
    return error ? fail_lookup(self, error, out) : wk_text(name, strlen(name), out);
}

static wk_future ask(wk_handle *handle, wk__work work, const char *host, int family) {
    if (!host || !*host) {
        return wk_failed(wk_error_new(WK_E_INVALID, "the host name is empty", wk_nil()));
    }
    size_t length = strlen(host);
    if (length > LONGEST_NAME) {
        return wk_fail(WK_E_NAMETOOLONG);
    }
    query *self = wk__new(query);
    if (!self) {
        return wk_fail(WK_E_NO_MEMORY);
    }
    self->family = family;
    memcpy(self->host, host, length + 1);
    return wk__offload(handle, (wk__title){"lookup", host}, work, self, drop_query);
}

wk_future wk_dns_resolve(wk_handle *handle, const char *host, uint32_t family) {
    if (family > WK_FAMILY_IPV6) {
        return wk_fail(WK_E_INVALID);
    }
    return ask(handle, look_up, host, wk__system_family(family));
}

wk_future wk_dns_reverse(wk_handle *handle, const char *address) {
    return ask(handle, look_up_name, address, AF_UNSPEC);
}

wk_future wk_dns_canonical_name(wk_handle *handle, const char *host) {
    return ask(handle, look_up_canonical_name, host, AF_UNSPEC);
}

wk_future wk_dns_service_port(wk_handle *handle, const char *service) {
    return service && *service ? ask(handle, look_up_port, service, AF_UNSPEC)
                               : wk_fail(WK_E_INVALID);
}

wk_future wk_dns_service_name(wk_handle *handle, uint16_t port) {
    char digits[sizeof "65535"];
    (void)snprintf(digits, sizeof digits, "%u", port);
    return ask(handle, look_up_service, digits, AF_UNSPEC);
}

wk_status wk_host_name(wk_value *out) {
    char name[LONGEST_NAME + 2] = {0};
    *out = wk_nil();
    return gethostname(name, sizeof name - 1) == 0 ? wk_text(name, strlen(name), out)
                                                   : wk__errno_status();
}
