/* Multicast groups. A socket that serves both families may join groups of either. */
#include "io/net/socket.h"

#include <arpa/inet.h>
#include <limits.h>
#include <net/if.h>
#include <stdlib.h>
#include <wakeful/udp.h>

/* Sets the address or the index of `request`, or neither for the system's choice. */
static wk_status find_interface(const char *text, struct ip_mreqn *request) {
    if (!text || inet_pton(AF_INET, text, &request->imr_address) == 1) {
        return WK_OK;
    }
    char *end = NULL;
    unsigned long index = strtoul(text, &end, 10);
    if ((end == text || *end) && (index = if_nametoindex(text)) == 0) {
        return WK_E_NODEV;
    }
    request->imr_ifindex = (int)index;
    return index <= INT_MAX ? WK_OK : WK_E_NODEV;
}

static wk_status set_option(wk_udp *socket, int level, int name, const void *value,
                            socklen_t length) {
    wk_status status = wk__resource_enter(socket);
    if (status == WK_OK) {
        if (setsockopt(((wk__resource *)socket)->fd, level, name, value, length) != 0) {
            status = wk__errno_status();
        }
        wk__resource_leave(socket);
    }
    return status;
}

static wk_status change_membership(wk_udp *socket, const char *group, const char *network_interface,
                                   bool joins) {
    wk__endpoint address;
    struct ip_mreqn request = {0};
    if (wk__endpoint_numeric(group, 0, &address) != WK_OK) {
        return WK_E_INVALID;
    }
    wk_status status = find_interface(network_interface, &request);
    if (status != WK_OK) {
        return status;
    }
    if (address.as.any.sa_family == AF_INET) {
        request.imr_multiaddr = address.as.ipv4.sin_addr;
        return set_option(socket, IPPROTO_IP, joins ? IP_ADD_MEMBERSHIP : IP_DROP_MEMBERSHIP,
                          &request, sizeof request);
    }
    if (request.imr_address.s_addr) {
        return WK_E_NODEV;
    }
    struct ipv6_mreq ipv6_request = {.ipv6mr_multiaddr = address.as.ipv6.sin6_addr,
                                     .ipv6mr_interface = network_interface
                                                             ? (unsigned)request.imr_ifindex
                                                             : address.as.ipv6.sin6_scope_id};
    return set_option(socket, IPPROTO_IPV6, joins ? IPV6_JOIN_GROUP : IPV6_LEAVE_GROUP,
                      &ipv6_request, sizeof ipv6_request);
}

wk_status wk_udp_join(wk_udp *socket, const char *group, const char *network_interface) {
    return change_membership(socket, group, network_interface, true);
}

wk_status wk_udp_leave(wk_udp *socket, const char *group, const char *network_interface) {
    return change_membership(socket, group, network_interface, false);
}

wk_status wk_udp_set_multicast_interface(wk_udp *socket, const char *network_interface) {
    struct ip_mreqn request = {0};
    wk_address local;
    wk_status status = find_interface(network_interface, &request);
    if (status != WK_OK || (status = wk_udp_address(socket, &local)) != WK_OK) {
        return status;
    }
    status = set_option(socket, IPPROTO_IP, IP_MULTICAST_IF, &request, sizeof request);
    if (local.family != WK_FAMILY_IPV6 || request.imr_address.s_addr) {
        return status;
    }
    return set_option(socket, IPPROTO_IPV6, IPV6_MULTICAST_IF, &request.imr_ifindex,
                      sizeof request.imr_ifindex);
}
