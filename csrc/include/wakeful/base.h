/* Version, status codes and the allocator.
 *
 * Conventions of every Wakeful header:
 * - "Takes" means that ownership passes to the callee, also when the call fails.
 * - A struct that starts with `size` may grow at its end. Set `size` to its sizeof and leave the
 *   fields you do not need zero. Every other public struct is frozen.
 * - Times are nanoseconds in a uint64_t.
 * - A constructor that fails leaves NULL, and every function accepts that in place of the object.
 *   One that can fail does so with WK_E_INVALID, a query answers as for an object that is closed
 *   and empty, and the others do nothing. A NULL handle or LocalSet means the current one.
 * - A constructor with no `out` fails with WK_E_INVALID. Any other pointer may be NULL only where
 *   its function says so.
 */
#ifndef WAKEFUL_BASE_H
#define WAKEFUL_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Marks a function that a shared library of your own exports. */
#if defined(_WIN32)
#define WK_EXPORT __declspec(dllexport)
#elif defined(__GNUC__)
#define WK_EXPORT __attribute__((visibility("default")))
#else
#define WK_EXPORT
#endif

/* On Windows, define WK_STATIC if you link the static library. Its CMake target does so. */
#if !defined(_WIN32) || defined(WK__BUILDING)
#define WK__LINKAGE WK_EXPORT
#elif defined(WK_STATIC)
#define WK__LINKAGE
#else
#define WK__LINKAGE __declspec(dllimport)
#define WK__IMPORTS
#endif
#define WK_API WK__LINKAGE

#ifdef __cplusplus
#define WK_BEGIN_DECLS extern "C" {
#define WK_END_DECLS }
#else
#define WK_BEGIN_DECLS
#define WK_END_DECLS
#endif

WK_BEGIN_DECLS

/* The version of these headers. WK_VERSION is all three parts in one number, as wk_version is. */
#define WK_VERSION_MAJOR 1
#define WK_VERSION_MINOR 1
#define WK_VERSION_PATCH 0
#define WK_VERSION (WK_VERSION_MAJOR << 16 | WK_VERSION_MINOR << 8 | WK_VERSION_PATCH)

/* Units of time, in nanoseconds. WK_FOREVER is a delay or a deadline that never ends. */
#define WK_MICROSECOND UINT64_C(1000)
#define WK_MILLISECOND UINT64_C(1000000)
#define WK_SECOND UINT64_C(1000000000)
#define WK_FOREVER UINT64_MAX

#ifdef _WIN32
#define WK__FD intptr_t
#define WK__FD_OF _get_osfhandle
#else
#define WK__FD int32_t
#define WK__FD_OF
#endif

/* A file descriptor, or -1: an int32_t. On Windows it is an intptr_t that holds a HANDLE or a
 * SOCKET, never an fd of the C runtime, and 0, 1 and 2 stand for the standard streams. */
typedef WK__FD wk_fd;

/* The wk_fd behind an fd of the C runtime, such as fileno returns. On Windows, include <io.h>. */
#define WK_FD_OF(descriptor) WK__FD_OF(descriptor)

/* WK_OK, or one of the negative codes below. The numbers are the same on every platform. */
typedef int32_t wk_status;

/* The status codes. wk_status_message has a sentence for each. */
enum {
    WK_OK = 0,

    WK_E_FAILED = -1,          /* a task's own error: see its message and cause */
    WK_E_CANCELLED = -2,       /* the task or the future was cancelled */
    WK_E_TIMEOUT = -3,         /* a time limit of Wakeful's ran out: see also WK_E_TIMEDOUT */
    WK_E_CLOSED = -4,          /* the object, or its runtime, is closed */
    WK_E_NO_MEMORY = -5,       /* an allocation failed */
    WK_E_INVALID = -6,         /* an argument is wrong */
    WK_E_UNSUPPORTED = -7,     /* this build, platform or object lacks the feature */
    WK_E_LIMIT = -8,           /* a size or a count is past its limit */
    WK_E_NOT_SEND = -9,        /* the future or the value may not leave its thread */
    WK_E_WRONG_THREAD = -10,   /* the object belongs to another thread */
    WK_E_THREAD_ENDED = -11,   /* the thread that owned the object has ended */
    WK_E_NESTED = -12,         /* the call would block or drive a runtime from inside a poll */
    WK_E_CORE_HELD = -13,      /* another thread is driving the runtime */
    WK_E_NO_RUNTIME = -14,     /* the handle is NULL, and this thread has entered none */
    WK_E_NO_LOCAL_SET = -15,   /* this thread has no current LocalSet */
    WK_E_NO_IO_DRIVER = -16,   /* the runtime has WK_RUNTIME_NO_IO */
    WK_E_NO_TIME_DRIVER = -17, /* the runtime has WK_RUNTIME_NO_TIME */
    WK_E_FORKED = -18,         /* the object belongs to the parent of this process */
    WK_E_FULL = -19,           /* a send would have to wait */
    WK_E_EMPTY = -20,          /* there is nothing to receive */
    WK_E_LAGGED = -21,         /* a subscriber has missed values */
    WK_E_EOF = -22,            /* the stream ended before the delimiter */
    WK_E_DNS = -23,            /* a name could not be looked up */
    WK_E_TLS = -24,            /* a handshake, a certificate or a record was refused */
    WK_E_NOT_DRIVEN = -25,     /* a timer is overdue, since nobody drives its runtime */

    /* Errors of the operating system, named after errno. */
    WK_E_SYSTEM = -100, /* one that is not listed here */
    WK_E_2BIG = -101,
    WK_E_ACCES = -102,
    WK_E_ADDRINUSE = -103,
    WK_E_ADDRNOTAVAIL = -104,
    WK_E_AFNOSUPPORT = -105,
    WK_E_AGAIN = -106,
    WK_E_ALREADY = -107,
    WK_E_BADF = -108,
    WK_E_BUSY = -109,
    WK_E_CHILD = -110,
    WK_E_CONNABORTED = -111,
    WK_E_CONNREFUSED = -112,
    WK_E_CONNRESET = -113,
    WK_E_DESTADDRREQ = -114,
    WK_E_DQUOT = -115,
    WK_E_EXIST = -116,
    WK_E_FBIG = -117,
    WK_E_HOSTUNREACH = -118,
    WK_E_INTR = -119,
    WK_E_IO = -120,
    WK_E_ISCONN = -121,
    WK_E_ISDIR = -122,
    WK_E_LOOP = -123,
    WK_E_MFILE = -124,
    WK_E_MSGSIZE = -125,
    WK_E_NAMETOOLONG = -126,
    WK_E_NETDOWN = -127,
    WK_E_NETUNREACH = -128,
    WK_E_NFILE = -129,
    WK_E_NOBUFS = -130,
    WK_E_NODEV = -131,
    WK_E_NOENT = -132,
    WK_E_NOEXEC = -133,
    WK_E_NOPROTOOPT = -134,
    WK_E_NOSPC = -135,
    WK_E_NOTCONN = -136,
    WK_E_NOTDIR = -137,
    WK_E_NOTEMPTY = -138,
    WK_E_NOTSOCK = -139,
    WK_E_NXIO = -140,
    WK_E_PERM = -141,
    WK_E_PIPE = -142,
    WK_E_PROTOTYPE = -143,
    WK_E_ROFS = -144,
    WK_E_SPIPE = -145,
    WK_E_SRCH = -146,
    WK_E_TIMEDOUT = -147,
    WK_E_TXTBSY = -148,
    WK_E_XDEV = -149,
    WK_E_BADMSG = -150,
    WK_E_SYSTEM_CANCELED = -151, /* ECANCELED, which is not a task's cancellation */
    WK_E_DEADLK = -152,
    WK_E_DOM = -153,
    WK_E_FAULT = -154,
    WK_E_HOSTDOWN = -155,
    WK_E_IDRM = -156,
    WK_E_ILSEQ = -157,
    WK_E_INPROGRESS = -158,
    WK_E_MLINK = -159,
    WK_E_MULTIHOP = -160,
    WK_E_NETRESET = -161,
    WK_E_NOLCK = -162,
    WK_E_NOLINK = -163,
    WK_E_NOMSG = -164,
    WK_E_NOSYS = -165,
    WK_E_NOTBLK = -166,
    WK_E_NOTRECOVERABLE = -167,
    WK_E_NOTTY = -168,
    WK_E_OVERFLOW = -169,
    WK_E_OWNERDEAD = -170,
    WK_E_PFNOSUPPORT = -171,
    WK_E_PROTO = -172,
    WK_E_PROTONOSUPPORT = -173,
    WK_E_RANGE = -174,
    WK_E_REMOTE = -175,
    WK_E_SHUTDOWN = -176,
    WK_E_SOCKTNOSUPPORT = -177,
    WK_E_STALE = -178,
    WK_E_TOOMANYREFS = -179,
    WK_E_USERS = -180,

    /* Only Linux reports these. */
    WK_E_ADV = -181,
    WK_E_BADE = -182,
    WK_E_BADFD = -183,
    WK_E_BADR = -184,
    WK_E_BADRQC = -185,
    WK_E_BADSLT = -186,
    WK_E_BFONT = -187,
    WK_E_CHRNG = -188,
    WK_E_COMM = -189,
    WK_E_DOTDOT = -190,
    WK_E_HWPOISON = -191,
    WK_E_ISNAM = -192,
    WK_E_KEYEXPIRED = -193,
    WK_E_KEYREJECTED = -194,
    WK_E_KEYREVOKED = -195,
    WK_E_L2HLT = -196,
    WK_E_L2NSYNC = -197,
    WK_E_L3HLT = -198,
    WK_E_L3RST = -199,
    WK_E_LIBACC = -200,
    WK_E_LIBBAD = -201,
    WK_E_LIBEXEC = -202,
    WK_E_LIBMAX = -203,
    WK_E_LIBSCN = -204,
    WK_E_LNRNG = -205,
    WK_E_MEDIUMTYPE = -206,
    WK_E_NAVAIL = -207,
    WK_E_NOANO = -208,
    WK_E_NOCSI = -209,
    WK_E_NODATA = -210,
    WK_E_NOKEY = -211,
    WK_E_NOMEDIUM = -212,
    WK_E_NONET = -213,
    WK_E_NOPKG = -214,
    WK_E_NOSR = -215,
    WK_E_NOSTR = -216,
    WK_E_NOTNAM = -217,
    WK_E_NOTUNIQ = -218,
    WK_E_REMCHG = -219,
    WK_E_REMOTEIO = -220,
    WK_E_RESTART = -221,
    WK_E_RFKILL = -222,
    WK_E_SRMNT = -223,
    WK_E_STRPIPE = -224,
    WK_E_TIME = -225,
    WK_E_UCLEAN = -226,
    WK_E_UNATCH = -227,
    WK_E_XFULL = -228
};

/* The WK_VERSION of the library that is loaded. The first copy in a process serves everyone, so a
 * binding checks that the major is its own and the whole is no older. Any thread. */
WK_API uint32_t wk_version(void);

/* A short static name, such as "ECONNREFUSED" or "ENOTSEND". Any thread. */
WK_API const char *wk_status_name(wk_status status);

/* A static sentence that names the cause and, where there is one, the way out. Any thread. */
WK_API const char *wk_status_message(wk_status status);

/* Converts from and to this platform's errno. A status with no errno becomes 0. Any thread. */
WK_API wk_status wk_status_from_errno(int32_t number);
WK_API int32_t wk_status_to_errno(wk_status status);

/* An allocator for wk_set_allocator. Both functions are called from any thread. Memory is aligned
 * as malloc's is. */
typedef struct wk_allocator {
    uint32_t size;
    void *(*allocate)(size_t bytes);
    void (*release)(void *memory);
} wk_allocator;

/* Replaces malloc and free for the whole process; NULL restores them. libuv and OpenSSL keep their
 * own. Any thread, while nothing that Wakeful allocated is alive and no other thread uses
 * Wakeful. */
WK_API wk_status wk_set_allocator(const wk_allocator *allocator);

/* The caller owns the result, memory for a future's state: small blocks are recycled per thread,
 * which is cheaper than malloc, except under AddressSanitizer or valgrind. wk_alloc returns NULL if
 * there is none. Any thread. */
WK_API void *wk_alloc(size_t bytes);

/* Takes `memory`, with the `bytes` that were passed to wk_alloc. Any thread. */
WK_API void wk_free(void *memory, size_t bytes);

WK_END_DECLS

#endif
