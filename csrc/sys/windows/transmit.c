/* Whether the peer has all that TCP accepted. Windows does not count what it has yet to send, so
 * the answer is either nothing or no telling. */
#define WK__CALLS_WINSOCK
#include "sys/clock.h"
#include "sys/fd.h"
#include "sys/windows/win32.h"

#include <iphlpapi.h>

/* SIO_TCP_INFO and TCP_INFO_v0, of Windows 10 1703, which MinGW does not declare. */
#define ASK_FOR_FACTS _WSAIORW(IOC_VENDOR, 39)

typedef struct tcp_facts {
    ULONG state;
    ULONG segment_size;
    ULONG64 milliseconds_connected;
    BOOLEAN has_timestamps;
    ULONG round_trip;
    ULONG shortest_round_trip;
    ULONG bytes_in_flight;
    ULONG congestion_window;
    ULONG send_window;
    ULONG64 rest[6];
} tcp_facts;

/* The system's table of connections for one family, which the caller frees; or NULL. */
static void *list_connections(ULONG family) {
    void *table = NULL;
    DWORD result = ERROR_INSUFFICIENT_BUFFER;
    for (DWORD size = 16384; result == ERROR_INSUFFICIENT_BUFFER;) {
        free(table);
        if (!(table = malloc(size))) {
            return NULL;
        }
        result = family == AF_INET ? GetTcpTable(table, &size, false)
                                   : GetTcp6Table(table, &size, false);
    }
    if (result != NO_ERROR) {
        free(table);
        return NULL;
    }
    return table;
}

/* True if the table has connections between these ports, and each has had its FIN acknowledged. */
static bool is_fin_acknowledged(ULONG family, u_short own_port, u_short peer_port) {
    void *table = list_connections(family);
    const MIB_TCPTABLE *ipv4 = family == AF_INET ? table : NULL;
    const MIB_TCP6TABLE *ipv6 = family == AF_INET ? NULL : table;
    DWORD count = ipv4 ? ipv4->dwNumEntries : ipv6 ? ipv6->dwNumEntries : 0;
    bool is_found = false;
    bool is_any_open = false;
    for (DWORD index = 0; index < count; index++) {
        DWORD own = ipv4 ? ipv4->table[index].dwLocalPort : ipv6->table[index].dwLocalPort;
        DWORD peer = ipv4 ? ipv4->table[index].dwRemotePort : ipv6->table[index].dwRemotePort;
        DWORD state = ipv4 ? ipv4->table[index].dwState : (DWORD)ipv6->table[index].State;
        if ((u_short)own == own_port && (u_short)peer == peer_port) {
            is_found = true;
            is_any_open |= state != MIB_TCP_STATE_FIN_WAIT2 && state != MIB_TCP_STATE_TIME_WAIT;
        }
    }
    free(table);
    return is_found && !is_any_open;
}

/* The table can take long to make, so it gets a small share of the time. A closing asks again. */
static bool check_fin_sparingly(ULONG family, u_short own_port, u_short peer_port) {
    enum { REST_PER_WORK = 20 };
    static WK__ATOMIC(uint64_t) rests_until;
    uint64_t start = wk__monotonic();
    if (start < wk__load(&rests_until)) {
        return false;
    }
    bool is_acknowledged = is_fin_acknowledged(family, own_port, peer_port);
    uint64_t end = wk__monotonic();
    wk__store(&rests_until, end + wk__min(REST_PER_WORK * (end - start), WK_SECOND));
    return is_acknowledged;
}

size_t wk__count_unacknowledged(int fd, bool has_shut_down) {
    SOCKET socket = wk__win_socket(fd);
    tcp_facts facts;
    if (WSAIoctl(socket, ASK_FOR_FACTS, &(DWORD){0}, sizeof(DWORD), &facts, sizeof facts,
                 &(DWORD){0}, NULL, NULL) == 0) {
        /* With nothing in flight and room at the peer, nothing can be waiting to go. */
        return facts.bytes_in_flight == 0 && facts.send_window > 0 ? 0 : INT_MAX;
    }
    /* Wine, and older Windows, tell only the state. The port has the same place in both families.
     */
    SOCKADDR_INET own;
    SOCKADDR_INET peer;
    bool has_all = has_shut_down &&
                   getsockname(socket, (struct sockaddr *)&own, &(int){sizeof own}) == 0 &&
                   getpeername(socket, (struct sockaddr *)&peer, &(int){sizeof peer}) == 0 &&
                   check_fin_sparingly(own.si_family, own.Ipv4.sin_port, peer.Ipv4.sin_port);
    return has_all ? 0 : INT_MAX;
}
