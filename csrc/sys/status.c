/* The name, message and errno of each status. */
#include "sys/status.h"

#include <errno.h>

typedef struct description {
    const char *name;
    int number; /* errno, or 0 */
    const char *message;
} description;

#define SYSTEM(code, message) [-WK_E_##code] = {"E" #code, E##code, message}

#ifdef __linux__
#define LINUX(code, message) [-WK_E_##code] = {"E" #code, E##code, message}
#else
#define LINUX(code, message) [-WK_E_##code] = {"E" #code, 0, message}
#endif

#ifdef __wasi__
enum { EHOSTDOWN, ENOTBLK = 0, EPFNOSUPPORT = 0, EREMOTE = 0, ESHUTDOWN = 0 };
enum { ESOCKTNOSUPPORT, ETOOMANYREFS = 0, EUSERS = 0 };
#endif

static const description descriptions[] = {
    [WK_OK] = {"OK", 0, "success"},
    [-WK_E_FAILED] = {"EFAILED", 0, "the task failed"},
    [-WK_E_CANCELLED] = {"ECANCELLED", 0, "the task was cancelled"},
    [-WK_E_TIMEOUT] = {"ETIMEOUT", 0, "the time limit passed"},
    [-WK_E_CLOSED] = {"ECLOSED", 0, "it is closed or shut down"},
    [-WK_E_NO_MEMORY] = {"ENOMEM", ENOMEM, "out of memory"},
    [-WK_E_INVALID] = {"EINVAL", EINVAL, "invalid argument"},
    [-WK_E_UNSUPPORTED] = {"ENOTSUP", ENOTSUP, "not supported by this build or this object"},
    [-WK_E_LIMIT] = {"ELIMIT", 0, "the input is past a stated limit"},
    [-WK_E_NOT_SEND] = {"ENOTSEND", 0,
                        "the future or value is bound to its thread; keep it there, on a LocalSet, "
                        "with wk_spawn_local"},
    [-WK_E_WRONG_THREAD] = {"EWRONGTHREAD", 0,
                            "the object belongs to another thread; send the work to its LocalSet"},
    [-WK_E_THREAD_ENDED] = {"ETHREADENDED", 0, "the thread that owned the LocalSet has ended"},
    [-WK_E_NESTED] = {"ENESTED", 0,
                      "called from inside a task or block_on, where it would stall the thread; "
                      "await the future instead"},
    [-WK_E_CORE_HELD] = {"ECOREHELD", 0,
                         "another thread is driving the runtime; spawn a task to do this there"},
    [-WK_E_NO_RUNTIME] =
        {"ENORUNTIME", 0,
         "no runtime is current on this thread; pass a handle, or enter one with wk_handle_enter"},
    [-WK_E_NO_LOCAL_SET] =
        {"ENOLOCALSET", 0,
         "no LocalSet is current on this thread; enter one, or use wk_local_set_spawn"},
    [-WK_E_NO_IO_DRIVER] = {"ENOIODRIVER", 0, "the runtime was built with WK_RUNTIME_NO_IO"},
    [-WK_E_NO_TIME_DRIVER] = {"ENOTIMEDRIVER", 0, "the runtime was built with WK_RUNTIME_NO_TIME"},
    [-WK_E_FORKED] = {"EFORKED", 0,
                      "the runtime belongs to the parent process; build a new one after fork"},
    [-WK_E_FULL] = {"EFULL", 0, "there is no room now"},
    [-WK_E_EMPTY] = {"EEMPTY", 0, "there is nothing to take now"},
    [-WK_E_LAGGED] = {"ELAGGED", 0, "the receiver fell behind and missed values"},
    [-WK_E_EOF] = {"EEOF", 0, "the stream ended"},
    [-WK_E_DNS] = {"EDNS", 0, "the host name could not be resolved"},
    [-WK_E_TLS] = {"ETLS", 0, "the TLS exchange failed"},
    [-WK_E_NOT_DRIVEN] = {"ENOTDRIVEN", 0,
                          "the timer is overdue, because no thread drives its runtime; await it "
                          "with wk_runtime_block_on on that runtime"},
    [-WK_E_SYSTEM] = {"ESYSTEM", 0, "the operating system reported an error"},
    SYSTEM(2BIG, "argument list too long"),
    SYSTEM(ACCES, "permission denied"),
    SYSTEM(ADDRINUSE, "address already in use"),
    SYSTEM(ADDRNOTAVAIL, "address not available"),
    SYSTEM(AFNOSUPPORT, "address family not supported"),
    SYSTEM(AGAIN, "not ready yet"),
    SYSTEM(ALREADY, "already in progress"),
    SYSTEM(BADF, "bad file descriptor"),
    SYSTEM(BUSY, "resource busy"),
    SYSTEM(CHILD, "no such child process"),
    SYSTEM(CONNABORTED, "connection aborted"),
    SYSTEM(CONNREFUSED, "connection refused"),
    SYSTEM(CONNRESET, "connection reset by peer"),
    SYSTEM(DESTADDRREQ, "destination address required"),
    SYSTEM(DQUOT, "disk quota exceeded"),
    SYSTEM(EXIST, "already exists"),
    SYSTEM(FBIG, "file too large"),
    SYSTEM(HOSTUNREACH, "host unreachable"),
    SYSTEM(INTR, "interrupted by a signal"),
    SYSTEM(IO, "input/output error"),
    SYSTEM(ISCONN, "socket already connected"),
    SYSTEM(ISDIR, "is a directory"),
    SYSTEM(LOOP, "too many symbolic links"),
    SYSTEM(MFILE, "too many open files"),
    SYSTEM(MSGSIZE, "message too long"),
    SYSTEM(NAMETOOLONG, "name too long"),
    SYSTEM(NETDOWN, "network is down"),
    SYSTEM(NETUNREACH, "network unreachable"),
    SYSTEM(NFILE, "too many open files in the system"),
    SYSTEM(NOBUFS, "no buffer space"),
    SYSTEM(NODEV, "no such device"),
    SYSTEM(NOENT, "no such file or directory"),
    SYSTEM(NOEXEC, "not an executable format"),
    SYSTEM(NOPROTOOPT, "option not available for this protocol"),
    SYSTEM(NOSPC, "no space left on device"),
    SYSTEM(NOTCONN, "socket not connected"),
    SYSTEM(NOTDIR, "not a directory"),
    SYSTEM(NOTEMPTY, "directory not empty"),
    SYSTEM(NOTSOCK, "not a socket"),
    SYSTEM(NXIO, "no such device or address"),
    SYSTEM(PERM, "operation not permitted"),
    SYSTEM(PIPE, "broken pipe"),
    SYSTEM(PROTOTYPE, "wrong protocol for this socket"),
    SYSTEM(ROFS, "read-only file system"),
    SYSTEM(SPIPE, "cannot seek"),
    SYSTEM(SRCH, "no such process"),
    SYSTEM(TIMEDOUT, "connection timed out"),
    SYSTEM(TXTBSY, "executable file busy"),
    SYSTEM(XDEV, "cannot link across devices"),
    SYSTEM(BADMSG, "bad message"),
    [-WK_E_SYSTEM_CANCELED] = {"ECANCELED", ECANCELED, "the system cancelled the operation"},
    SYSTEM(DEADLK, "it would deadlock"),
    SYSTEM(DOM, "argument out of domain"),
    SYSTEM(FAULT, "bad address"),
    SYSTEM(HOSTDOWN, "host is down"),
    SYSTEM(IDRM, "identifier removed"),
    SYSTEM(ILSEQ, "invalid byte sequence"),
    SYSTEM(INPROGRESS, "now in progress"),
    SYSTEM(MLINK, "too many links"),
    SYSTEM(MULTIHOP, "multihop attempted"),
    SYSTEM(NETRESET, "connection reset by the network"),
    SYSTEM(NOLCK, "no locks available"),
    SYSTEM(NOLINK, "link has been severed"),
    SYSTEM(NOMSG, "no message of that type"),
    SYSTEM(NOSYS, "not implemented by the system"),
    SYSTEM(NOTBLK, "not a block device"),
    SYSTEM(NOTRECOVERABLE, "state not recoverable"),
    SYSTEM(NOTTY, "not a terminal, or not a request for this device"),
    SYSTEM(OVERFLOW, "value too large for its type"),
    SYSTEM(OWNERDEAD, "owner died"),
    SYSTEM(PFNOSUPPORT, "protocol family not supported"),
    SYSTEM(PROTO, "protocol error"),
    SYSTEM(PROTONOSUPPORT, "protocol not supported"),
    SYSTEM(RANGE, "result out of range"),
    SYSTEM(REMOTE, "object is remote"),
    SYSTEM(SHUTDOWN, "the socket has been shut down"),
    SYSTEM(SOCKTNOSUPPORT, "socket type not supported"),
    SYSTEM(STALE, "stale file handle"),
    SYSTEM(TOOMANYREFS, "too many references"),
    SYSTEM(USERS, "too many users"),
    LINUX(ADV, "advertise error"),
    LINUX(BADE, "invalid exchange"),
    LINUX(BADFD, "file descriptor in bad state"),
    LINUX(BADR, "invalid request descriptor"),
    LINUX(BADRQC, "invalid request code"),
    LINUX(BADSLT, "invalid slot"),
    LINUX(BFONT, "bad font file format"),
    LINUX(CHRNG, "channel number out of range"),
    LINUX(COMM, "communication error on send"),
    LINUX(DOTDOT, "RFS specific error"),
    LINUX(HWPOISON, "memory page has hardware error"),
    LINUX(ISNAM, "is a named type file"),
    LINUX(KEYEXPIRED, "key has expired"),
    LINUX(KEYREJECTED, "key was rejected by service"),
    LINUX(KEYREVOKED, "key has been revoked"),
    LINUX(L2HLT, "level 2 halted"),
    LINUX(L2NSYNC, "level 2 not synchronized"),
    LINUX(L3HLT, "level 3 halted"),
    LINUX(L3RST, "level 3 reset"),
    LINUX(LIBACC, "can not access a needed shared library"),
    LINUX(LIBBAD, "accessing a corrupted shared library"),
    LINUX(LIBEXEC, "cannot exec a shared library directly"),
    LINUX(LIBMAX, "attempting to link in too many shared libraries"),
    LINUX(LIBSCN, ".lib section in a.out corrupted"),
    LINUX(LNRNG, "link number out of range"),
    LINUX(MEDIUMTYPE, "wrong medium type"),
    LINUX(NAVAIL, "no XENIX semaphores available"),
    LINUX(NOANO, "no anode"),
    LINUX(NOCSI, "no CSI structure available"),
    LINUX(NODATA, "no data available"),
    LINUX(NOKEY, "required key not available"),
    LINUX(NOMEDIUM, "no medium found"),
    LINUX(NONET, "machine is not on the network"),
    LINUX(NOPKG, "package not installed"),
    LINUX(NOSR, "out of streams resources"),
    LINUX(NOSTR, "device not a stream"),
    LINUX(NOTNAM, "not a XENIX named type file"),
    LINUX(NOTUNIQ, "name not unique on network"),
    LINUX(REMCHG, "remote address changed"),
    LINUX(REMOTEIO, "remote I/O error"),
    LINUX(RESTART, "interrupted system call should be restarted"),
    LINUX(RFKILL, "operation not possible due to RF-kill"),
    LINUX(SRMNT, "srmount error"),
    LINUX(STRPIPE, "streams pipe error"),
    LINUX(TIME, "timer expired"),
    LINUX(UCLEAN, "structure needs cleaning"),
    LINUX(UNATCH, "protocol driver not attached"),
    LINUX(XFULL, "exchange full"),
};

enum { COUNT = sizeof descriptions / sizeof descriptions[0] };

static const description *describe(wk_status status) {
    static const description unknown = {"EUNKNOWN", 0, "unknown status"};
    bool is_known = status <= 0 && status > -COUNT && descriptions[-status].name;
    return is_known ? &descriptions[-status] : &unknown;
}

uint32_t wk_version(void) {
    return WK_VERSION;
}

const char *wk_status_name(wk_status status) {
    return describe(status)->name;
}

const char *wk_status_message(wk_status status) {
    return describe(status)->message;
}

wk_status wk_status_from_errno(int32_t number) {
    for (wk_status index = 0; index < COUNT; index++) {
        if (descriptions[index].number == number) {
            return -index;
        }
    }
    /* On Linux it is ENOTSUP, and elsewhere a number of its own. */
    return number == EOPNOTSUPP ? WK_E_UNSUPPORTED : WK_E_SYSTEM;
}

wk_status wk__errno_status(void) {
    wk_status status = wk_status_from_errno(errno);
    return status == WK_OK ? WK_E_SYSTEM : status;
}

int32_t wk_status_to_errno(wk_status status) {
    return describe(status)->number;
}
