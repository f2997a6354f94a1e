/* The version 1 headers, without their comments. Written by tools/abi.py. */
#ifndef WAKEFUL_BASE_H
#define WAKEFUL_BASE_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#define WK_API __attribute__((visibility("default")))
#ifdef __cplusplus
#define WK_BEGIN_DECLS extern "C" {
#define WK_END_DECLS }
#else
#define WK_BEGIN_DECLS
#define WK_END_DECLS
#endif
WK_BEGIN_DECLS
#define WK_VERSION_MAJOR 1
#define WK_VERSION_MINOR 0
#define WK_VERSION_PATCH 0
#define WK_VERSION (WK_VERSION_MAJOR << 16 | WK_VERSION_MINOR << 8 | WK_VERSION_PATCH)
#define WK_MICROSECOND UINT64_C(1000)
#define WK_MILLISECOND UINT64_C(1000000)
#define WK_SECOND UINT64_C(1000000000)
#define WK_FOREVER UINT64_MAX
typedef int32_t wk_status;
enum {
    WK_OK = 0,
    WK_E_FAILED = -1,
    WK_E_CANCELLED = -2,
    WK_E_TIMEOUT = -3,
    WK_E_CLOSED = -4,
    WK_E_NO_MEMORY = -5,
    WK_E_INVALID = -6,
    WK_E_UNSUPPORTED = -7,
    WK_E_LIMIT = -8,
    WK_E_NOT_SEND = -9,
    WK_E_WRONG_THREAD = -10,
    WK_E_THREAD_ENDED = -11,
    WK_E_NESTED = -12,
    WK_E_CORE_HELD = -13,
    WK_E_NO_RUNTIME = -14,
    WK_E_NO_LOCAL_SET = -15,
    WK_E_NO_IO_DRIVER = -16,
    WK_E_NO_TIME_DRIVER = -17,
    WK_E_FORKED = -18,
    WK_E_FULL = -19,
    WK_E_EMPTY = -20,
    WK_E_LAGGED = -21,
    WK_E_EOF = -22,
    WK_E_DNS = -23,
    WK_E_TLS = -24,
    WK_E_SYSTEM = -100,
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
    WK_E_XDEV = -149
};
WK_API uint32_t wk_version(void);
WK_API const char *wk_status_name(wk_status status);
WK_API const char *wk_status_message(wk_status status);
WK_API wk_status wk_status_from_errno(int32_t number);
WK_API int32_t wk_status_to_errno(wk_status status);
typedef struct wk_allocator {
    uint32_t size;
    void *(*allocate)(size_t bytes);
    void (*release)(void *memory);
} wk_allocator;
WK_API wk_status wk_set_allocator(const wk_allocator *allocator);
WK_API void *wk_alloc(size_t bytes);
WK_API void wk_free(void *memory, size_t bytes);
WK_END_DECLS
#endif
#ifndef WAKEFUL_VALUE_H
#define WAKEFUL_VALUE_H
WK_BEGIN_DECLS
enum {
    WK_NIL,
    WK_BOOL,
    WK_INTEGER,
    WK_FLOAT,
    WK_TEXT,
    WK_BYTES,
    WK_LIST,
    WK_MAP,
    WK_ERROR,
    WK_HOST
};
#define WK_MAX_DEPTH 200
#define WK_SEND 1U
typedef struct wk_host_type {
    uint32_t size;
    uint32_t flags;
    const char *name;
    void (*release)(void *object);
    void (*retain)(void *object);
} wk_host_type;
typedef struct wk_value {
    uint32_t kind;
    uint32_t traits;
    union {
        bool boolean;
        int64_t integer;
        double number;
        struct {
            const char *data;
            size_t length;
        } string;
        struct {
            const struct wk_value *items;
            size_t count;
        } list;
        struct {
            struct wk_error_detail *detail;
            wk_status status;
        } error;
        struct {
            void *object;
            const wk_host_type *type;
        } host;
    } as;
} wk_value;
WK_API wk_value wk_nil(void);
WK_API wk_value wk_bool(bool boolean);
WK_API wk_value wk_integer(int64_t integer);
WK_API wk_value wk_float(double number);
WK_API wk_value wk_host(const wk_host_type *type, void *object);
WK_API wk_status wk_text(const char *data, size_t length, wk_value *out);
WK_API wk_status wk_bytes(const void *data, size_t length, wk_value *out);
WK_API wk_status wk_list(wk_value *items, size_t count, wk_value *out);
WK_API wk_status wk_map(wk_value *items, size_t count, wk_value *out);
WK_API wk_value wk_error(wk_status status);
WK_API wk_value wk_error_new(wk_status status, const char *message, wk_value cause);
WK_API wk_status wk_error_status(const wk_value *error);
WK_API const char *wk_error_message(const wk_value *error);
WK_API const wk_value *wk_error_cause(const wk_value *error);
WK_API bool wk_value_is_send(const wk_value *value);
WK_API wk_status wk_value_clone(const wk_value *value, wk_value *out);
WK_API void *wk_value_take_host(wk_value *value, const wk_host_type *type);
WK_API void wk_value_drop(wk_value *value);
WK_END_DECLS
#endif
#ifndef WAKEFUL_WAKER_H
#define WAKEFUL_WAKER_H
WK_BEGIN_DECLS
typedef struct wk_waker {
    void *data;
    const struct wk_waker_vtable *vtable;
} wk_waker;
typedef struct wk_waker_vtable {
    uint32_t size;
    wk_waker (*clone)(void *data);
    void (*wake)(void *data);
    void (*drop)(void *data);
} wk_waker_vtable;
WK_API wk_waker wk_waker_clone(wk_waker waker);
WK_API void wk_waker_wake(wk_waker waker);
WK_API void wk_waker_drop(wk_waker waker);
WK_API bool wk_waker_equal(wk_waker first, wk_waker second);
typedef struct wk_atomic_waker {
    uintptr_t state;
    wk_waker waker;
} wk_atomic_waker;
WK_API void wk_atomic_waker_register(wk_atomic_waker *slot, wk_waker waker);
WK_API void wk_atomic_waker_wake(wk_atomic_waker *slot);
WK_API void wk_atomic_waker_clear(wk_atomic_waker *slot);
WK_END_DECLS
#endif
#ifndef WAKEFUL_FUTURE_H
#define WAKEFUL_FUTURE_H
WK_BEGIN_DECLS
typedef int32_t wk_poll;
enum {
    WK_PENDING,
    WK_READY,
    WK_FAILED
};
#define WK_COOP_BUDGET 128
typedef struct wk_context {
    wk_waker waker;
    uint32_t budget;
    uint32_t reserved;
    const char *waiting_on;
    void *task;
} wk_context;
typedef struct wk_future_vtable {
    uint32_t size;
    uint32_t flags;
    const char *name;
    wk_poll (*poll)(void *state, wk_context *cx, wk_value *out);
    void (*drop)(void *state);
    void (*cancel)(void *state);
} wk_future_vtable;
typedef struct wk_future {
    void *state;
    const wk_future_vtable *vtable;
} wk_future;
WK_API wk_context wk_context_new(wk_waker waker);
WK_API wk_poll wk_future_poll(wk_future future, wk_context *cx, wk_value *out);
WK_API bool wk_future_cancel(wk_future future);
WK_API void wk_future_drop(wk_future *future);
WK_API bool wk_future_is_send(wk_future future);
WK_API wk_future wk_ready(wk_value result);
WK_API wk_future wk_failed(wk_value error);
WK_API wk_future wk_fail(wk_status status);
WK_API wk_poll wk_poll_fail(wk_value *out, wk_status status);
WK_API wk_poll wk_yield(wk_context *cx);
WK_API wk_future wk_yield_now(void);
WK_API bool wk_coop_proceed(wk_context *cx);
WK_API void wk_coop_spend(wk_context *cx);
WK_API wk_status wk_block_on(wk_future future, wk_value *out);
WK_API bool wk_is_polling(void);
WK_END_DECLS
#endif
#ifndef WAKEFUL_TASK_H
#define WAKEFUL_TASK_H
WK_BEGIN_DECLS
typedef struct wk_task wk_task;
typedef struct wk_join wk_join;
enum {
    WK_SPAWN_IDLE = 1,
    WK_SPAWN_DAEMON = 2
};
#define WK_STRINGIFY_(x) #x
#define WK_STRINGIFY(x) WK_STRINGIFY_(x)
#define WK_HERE __FILE__ ":" WK_STRINGIFY(__LINE__)
typedef struct wk_spawn_options {
    uint32_t size;
    uint32_t flags;
    const char *name;
    const char *site;
    size_t inline_size;
} wk_spawn_options;
enum {
    WK_UNJOINED_REPORT,
    WK_UNJOINED_SHUTDOWN
};
typedef struct wk_task_hooks {
    uint32_t size;
    void *data;
    void (*on_spawn)(void *data, wk_task *task);
    void (*on_end)(void *data, wk_task *task, wk_status status);
    void (*on_failure)(void *data, wk_task *task, const wk_value *error);
} wk_task_hooks;
WK_API wk_poll wk_join_poll(wk_join *join, wk_context *cx, wk_value *out);
WK_API void wk_join_detach(wk_join *join);
WK_API wk_future wk_join_future(wk_join *join);
WK_API wk_future wk_join_owned(wk_join *join);
WK_API wk_task *wk_join_task(wk_join *join);
WK_API wk_task *wk_task_current(void);
WK_API wk_task *wk_task_retain(wk_task *task);
WK_API void wk_task_release(wk_task *task);
WK_API void wk_task_cancel(wk_task *task);
WK_API void wk_task_abort(wk_task *task);
WK_API bool wk_task_is_done(const wk_task *task);
WK_API uint64_t wk_task_id(const wk_task *task);
WK_API const char *wk_task_name(const wk_task *task);
WK_API const char *wk_task_site(const wk_task *task);
WK_API wk_waker wk_task_waker(wk_task *task);
typedef struct wk_task_info {
    uint32_t size;
    bool is_ready;
    wk_task *task;
    wk_future future;
    const char *waiting_on;
} wk_task_info;
typedef void (*wk_task_visitor)(void *data, const wk_task_info *info);
typedef struct wk_job {
    struct wk_job *next;
    void (*run)(struct wk_job *job, wk_status status);
} wk_job;
WK_END_DECLS
#endif
#ifndef WAKEFUL_RUNTIME_H
#define WAKEFUL_RUNTIME_H
WK_BEGIN_DECLS
typedef struct wk_runtime wk_runtime;
typedef struct wk_handle wk_handle;
enum {
    WK_ORDER_TOKIO,
    WK_ORDER_TURN
};
enum {
    WK_CLOCK_REAL,
    WK_CLOCK_PAUSED,
    WK_CLOCK_JUMPING
};
enum { WK_RUNTIME_NO_IO = 1, WK_RUNTIME_NO_TIME = 2 };
typedef struct wk_park_hooks {
    uint32_t size;
    void *data;
    void (*on_park)(void *data);
    void (*on_unpark)(void *data);
    void (*on_stall)(void *data);
} wk_park_hooks;
typedef struct wk_runtime_config {
    uint32_t size;
    uint32_t flags;
    uint32_t order;
    uint32_t clock;
    uint32_t event_interval;
    uint32_t global_queue_interval;
    uint32_t unjoined;
    uint32_t blocking_threads;
    uint64_t blocking_keep_alive;
    uint64_t seed;
    const wk_task_hooks *task_hooks;
    const wk_park_hooks *park_hooks;
} wk_runtime_config;
WK_API wk_status wk_runtime_new(const wk_runtime_config *config, wk_runtime **out);
WK_API wk_status wk_runtime_block_on(wk_runtime *runtime, wk_future future, wk_value *out);
WK_API wk_status wk_runtime_shutdown(wk_runtime *runtime, uint64_t grace, uint64_t blocking_limit);
WK_API void wk_runtime_free(wk_runtime *runtime);
WK_API wk_handle *wk_runtime_handle(wk_runtime *runtime);
WK_API wk_handle *wk_handle_retain(wk_handle *handle);
WK_API void wk_handle_release(wk_handle *handle);
WK_API wk_handle *wk_handle_current(void);
WK_API wk_handle *wk_handle_enter(wk_handle *handle);
WK_API void wk_handle_leave(wk_handle *previous);
WK_API wk_status wk_handle_block_on(wk_handle *handle, wk_future future, wk_value *out);
WK_API bool wk_handle_holds_core(wk_handle *handle);
WK_API bool wk_handle_is_closed(wk_handle *handle);
WK_API void wk_handle_interrupt(wk_handle *handle);
WK_API uint64_t wk_handle_random(wk_handle *handle);
WK_API wk_status wk_spawn(wk_handle *handle, wk_future future, wk_join **join);
WK_API wk_status wk_spawn_with(wk_handle *handle, wk_future future, const wk_spawn_options *options,
                               wk_join **join);
WK_API wk_status wk_schedule(wk_handle *handle, wk_job *job);
WK_END_DECLS
#endif
#ifndef WAKEFUL_BLOCKING_H
#define WAKEFUL_BLOCKING_H
WK_BEGIN_DECLS
typedef wk_status (*wk_blocking_work)(void *data, wk_value *out);
WK_API wk_future wk_spawn_blocking(wk_handle *handle, wk_blocking_work work, void *data,
                                   void (*drop)(void *data));
WK_END_DECLS
#endif
#ifndef WAKEFUL_LOCAL_H
#define WAKEFUL_LOCAL_H
WK_BEGIN_DECLS
typedef struct wk_local_set wk_local_set;
typedef struct wk_local_set_config {
    uint32_t size;
    uint32_t unjoined;
    const wk_task_hooks *task_hooks;
} wk_local_set_config;
WK_API wk_status wk_local_set_new(const wk_local_set_config *config, wk_local_set **out);
WK_API void wk_local_set_free(wk_local_set *set);
WK_API wk_local_set *wk_local_set_retain(wk_local_set *set);
WK_API void wk_local_set_release(wk_local_set *set);
WK_API wk_status wk_local_set_check(wk_local_set *set);
WK_API wk_status wk_local_set_attach(wk_local_set *set, wk_handle *handle);
WK_API wk_handle *wk_local_set_handle(wk_local_set *set);
WK_API wk_status wk_local_set_spawn(wk_local_set *set, wk_future future,
                                    const wk_spawn_options *options, wk_join **join);
WK_API wk_status wk_spawn_local(wk_future future, wk_join **join);
WK_API wk_local_set *wk_local_set_current(void);
WK_API wk_local_set *wk_local_set_enter(wk_local_set *set);
WK_API void wk_local_set_leave(wk_local_set *previous);
WK_API wk_future wk_local_set_join(wk_local_set *set);
WK_API wk_future wk_local_set_run_until(wk_local_set *set, wk_future future);
WK_API wk_future wk_local_set_close(wk_local_set *set, wk_future grace);
WK_END_DECLS
#endif
#ifndef WAKEFUL_WAITER_H
#define WAKEFUL_WAITER_H
WK_BEGIN_DECLS
typedef struct wk_waiter {
    struct wk_waiter *next;
    struct wk_waiter *previous;
    struct wk_waiter **queue;
    wk_waker waker;
    uint64_t amount;
    uint32_t state;
    uint32_t role;
} wk_waiter;
WK_END_DECLS
#endif
#ifndef WAKEFUL_SEMAPHORE_H
#define WAKEFUL_SEMAPHORE_H
WK_BEGIN_DECLS
typedef struct wk_semaphore wk_semaphore;
typedef struct wk_mutex wk_mutex;
#define WK_MAX_PERMITS (UINT64_C(1) << 60)
WK_API wk_status wk_semaphore_new(uint64_t permits, wk_semaphore **out);
WK_API wk_semaphore *wk_semaphore_retain(wk_semaphore *semaphore);
WK_API void wk_semaphore_release(wk_semaphore *semaphore);
WK_API void wk_semaphore_close(wk_semaphore *semaphore);
WK_API bool wk_semaphore_is_closed(wk_semaphore *semaphore);
WK_API uint64_t wk_semaphore_available(wk_semaphore *semaphore);
WK_API wk_future wk_semaphore_acquire(wk_semaphore *semaphore, uint64_t count);
WK_API wk_status wk_semaphore_try_take(wk_semaphore *semaphore, uint64_t count);
WK_API wk_status wk_semaphore_poll_take(wk_semaphore *semaphore, wk_waiter *waiter, wk_context *cx,
                                        uint64_t count);
WK_API void wk_semaphore_leave(wk_semaphore *semaphore, wk_waiter *waiter);
WK_API wk_status wk_semaphore_give(wk_semaphore *semaphore, uint64_t count);
WK_API wk_status wk_mutex_new(wk_mutex **out);
WK_API wk_mutex *wk_mutex_retain(wk_mutex *mutex);
WK_API void wk_mutex_release(wk_mutex *mutex);
WK_API wk_future wk_mutex_lock(wk_mutex *mutex);
WK_API wk_status wk_mutex_try_lock(wk_mutex *mutex, wk_value *guard);
WK_API bool wk_mutex_is_locked(wk_mutex *mutex);
WK_END_DECLS
#endif
#ifndef WAKEFUL_BOUND_H
#define WAKEFUL_BOUND_H
WK_BEGIN_DECLS
typedef struct wk_bound wk_bound;
typedef struct wk_factory {
    wk_future (*make)(void *data, void *object);
    void (*drop)(void *data);
    void *data;
} wk_factory;
WK_API wk_status wk_bound_new(wk_local_set *set, const wk_host_type *type, void *object,
                              wk_bound **out);
WK_API wk_bound *wk_bound_retain(wk_bound *bound);
WK_API void wk_bound_release(wk_bound *bound);
WK_API wk_status wk_bound_get(wk_bound *bound, void **object);
WK_API wk_future wk_bound_call(wk_bound *bound, wk_factory factory);
WK_API const wk_host_type *wk_bound_type(const wk_bound *bound);
WK_API wk_local_set *wk_bound_local_set(const wk_bound *bound);
WK_API wk_mutex *wk_bound_mutex(const wk_bound *bound);
WK_API wk_value wk_bound_to_value(wk_bound *bound);
WK_API wk_bound *wk_bound_from_value(const wk_value *value);
WK_END_DECLS
#endif
#ifndef WAKEFUL_BROADCAST_H
#define WAKEFUL_BROADCAST_H
WK_BEGIN_DECLS
typedef struct wk_broadcast wk_broadcast;
typedef struct wk_watch wk_watch;
typedef struct wk_subscriber wk_subscriber;
#define WK_BROADCAST_MAX_CAPACITY (1U << 24)
WK_API wk_status wk_broadcast_new(size_t capacity, wk_broadcast **out);
WK_API wk_broadcast *wk_broadcast_retain(wk_broadcast *broadcast);
WK_API void wk_broadcast_release(wk_broadcast *broadcast);
WK_API void wk_broadcast_close(wk_broadcast *broadcast);
WK_API wk_status wk_broadcast_send(wk_broadcast *broadcast, wk_value *value);
WK_API wk_status wk_broadcast_subscribe(wk_broadcast *broadcast, wk_subscriber **out);
WK_API wk_status wk_watch_new(wk_value initial, wk_watch **out);
WK_API wk_watch *wk_watch_retain(wk_watch *watch);
WK_API void wk_watch_release(wk_watch *watch);
WK_API void wk_watch_close(wk_watch *watch);
WK_API wk_status wk_watch_set(wk_watch *watch, wk_value *value);
WK_API wk_status wk_watch_get(wk_watch *watch, wk_value *out);
WK_API wk_status wk_watch_subscribe(wk_watch *watch, wk_subscriber **out);
WK_API void wk_subscriber_free(wk_subscriber *subscriber);
WK_API wk_future wk_subscriber_recv(wk_subscriber *subscriber);
WK_API wk_status wk_subscriber_try_recv(wk_subscriber *subscriber, wk_value *out);
WK_API uint64_t wk_subscriber_missed(wk_subscriber *subscriber);
WK_END_DECLS
#endif
#ifndef WAKEFUL_CHANNEL_H
#define WAKEFUL_CHANNEL_H
WK_BEGIN_DECLS
typedef struct wk_channel wk_channel;
#define WK_UNBOUNDED SIZE_MAX
enum {
    WK_CHANNEL_LOCAL = 1
};
WK_API wk_status wk_channel_new(size_t capacity, uint32_t flags, wk_channel **out);
WK_API wk_channel *wk_channel_retain(wk_channel *channel);
WK_API void wk_channel_release(wk_channel *channel);
WK_API void wk_channel_close(wk_channel *channel);
WK_API wk_channel *wk_channel_retain_sender(wk_channel *channel);
WK_API void wk_channel_release_sender(wk_channel *channel);
WK_API size_t wk_channel_length(wk_channel *channel);
WK_API size_t wk_channel_capacity(const wk_channel *channel);
WK_API bool wk_channel_is_closed(wk_channel *channel);
WK_API bool wk_channel_is_local(const wk_channel *channel);
WK_API int32_t wk_channel_visit(wk_channel *channel,
                                int32_t (*visit)(void *data, const wk_value *value), void *data);
WK_API wk_future wk_channel_send(wk_channel *channel, wk_value value);
WK_API wk_future wk_channel_recv(wk_channel *channel);
WK_API wk_status wk_channel_try_send(wk_channel *channel, wk_value *value);
WK_API wk_status wk_channel_try_recv(wk_channel *channel, wk_value *out);
WK_API wk_status wk_channel_poll_send(wk_channel *channel, wk_waiter *waiter, wk_context *cx,
                                      wk_value *value);
WK_API wk_status wk_channel_poll_recv(wk_channel *channel, wk_waiter *waiter, wk_context *cx,
                                      wk_value *out);
WK_API void wk_channel_leave(wk_channel *channel, wk_waiter *waiter);
WK_API wk_status wk_channel_send_blocking(wk_channel *channel, wk_value *value, uint64_t limit);
WK_API wk_status wk_channel_recv_blocking(wk_channel *channel, wk_value *out, uint64_t limit);
WK_API wk_value wk_channel_to_value(wk_channel *channel);
WK_API wk_channel *wk_channel_from_value(const wk_value *value);
WK_END_DECLS
#endif
#ifndef WAKEFUL_COMBINE_H
#define WAKEFUL_COMBINE_H
WK_BEGIN_DECLS
WK_API wk_future wk_timeout(wk_handle *handle, uint64_t delay, wk_future future);
WK_API wk_future wk_timeout_at(wk_handle *handle, uint64_t deadline, wk_future future);
#define WK_NO_WINNER SIZE_MAX
WK_API wk_future wk_select(wk_handle *handle, wk_future *futures, size_t count, size_t *winner);
WK_API wk_future wk_select_biased(wk_future *futures, size_t count, size_t *winner);
WK_API wk_future wk_join_all(wk_future *futures, size_t count);
WK_END_DECLS
#endif
#ifndef WAKEFUL_EMBED_H
#define WAKEFUL_EMBED_H
WK_BEGIN_DECLS
typedef struct wk_tick_report {
    uint32_t size;
    uint32_t polls;
    uint64_t timeout;
    uint64_t overrun;
    uint64_t overrun_id;
    char overrun_name[64];
} wk_tick_report;
WK_API wk_status wk_runtime_tick(wk_runtime *runtime, uint64_t budget, wk_tick_report *report);
WK_API int32_t wk_runtime_fd(wk_runtime *runtime);
WK_API uint64_t wk_runtime_next_timeout(wk_runtime *runtime);
WK_API void wk_runtime_set_wake(wk_runtime *runtime, void (*wake)(void *data), void *data);
WK_END_DECLS
#endif
#ifndef WAKEFUL_STREAM_H
#define WAKEFUL_STREAM_H
WK_BEGIN_DECLS
typedef struct wk_stream wk_stream;
#define WK_STREAM_DEFAULT_LIMIT 67108864
WK_API wk_status wk_stream_from_fd(wk_handle *handle, int32_t fd, wk_stream **out);
WK_API wk_status wk_stream_share_fd(wk_handle *handle, int32_t fd, wk_stream **out);
WK_API wk_stream *wk_stream_take(wk_value *value);
WK_API wk_stream *wk_stream_retain(wk_stream *stream);
WK_API void wk_stream_release(wk_stream *stream);
WK_API void wk_stream_close(wk_stream *stream);
WK_API int32_t wk_stream_fd(wk_stream *stream);
WK_API void wk_stream_set_limit(wk_stream *stream, size_t limit);
WK_API wk_future wk_stream_read(wk_stream *stream, void *buffer, size_t capacity);
WK_API wk_future wk_stream_read_exact(wk_stream *stream, size_t count);
WK_API wk_future wk_stream_read_until(wk_stream *stream, const void *delimiter, size_t length,
                                      bool keep);
WK_API wk_future wk_stream_read_line(wk_stream *stream);
WK_API wk_future wk_stream_read_all(wk_stream *stream);
enum {
    WK_READ_LINE = -1,
    WK_READ_WHOLE_LINE = -2,
    WK_READ_ALL = -3,
    WK_READ_NUMERAL = -4
};
WK_API wk_future wk_stream_read_formats(wk_stream *stream, const int64_t *formats, size_t count);
WK_API wk_future wk_stream_write(wk_stream *stream, const void *data, size_t length);
WK_API wk_future wk_stream_write_value(wk_stream *stream, wk_value data);
WK_API wk_future wk_stream_shutdown(wk_stream *stream);
WK_API wk_status wk_stream_poll_read(wk_stream *stream, wk_context *cx, void *buffer,
                                     size_t capacity, size_t *count);
WK_API wk_status wk_stream_poll_write(wk_stream *stream, wk_context *cx, const void *data,
                                      size_t length, size_t *count);
WK_API wk_status wk_stream_poll_flush(wk_stream *stream, wk_context *cx);
WK_API wk_future wk_fd_ready(wk_handle *handle, int32_t fd, uint32_t direction);
WK_END_DECLS
#endif
#ifndef WAKEFUL_FS_H
#define WAKEFUL_FS_H
WK_BEGIN_DECLS
enum {
    WK_FILE_READ,
    WK_FILE_WRITE,
    WK_FILE_APPEND,
    WK_FILE_CREATE,
    WK_FILE_UPDATE = 4
};
WK_API wk_future wk_fs_open(wk_handle *handle, const char *path, uint32_t how, uint32_t permissions,
                            uint64_t offset);
enum { WK_SEEK_START, WK_SEEK_CURRENT, WK_SEEK_END };
WK_API wk_future wk_stream_seek(wk_stream *stream, uint32_t origin, int64_t offset);
WK_API wk_future wk_fs_read(wk_handle *handle, const char *path, size_t limit);
WK_API wk_future wk_fs_write(wk_handle *handle, const char *path, wk_value data, uint32_t how,
                             uint32_t permissions);
WK_API wk_future wk_fs_stat(wk_handle *handle, const char *path, bool follow);
WK_API wk_future wk_fs_list(wk_handle *handle, const char *path);
WK_API wk_future wk_fs_make_directory(wk_handle *handle, const char *path, uint32_t permissions,
                                      bool parents);
WK_API wk_future wk_fs_remove(wk_handle *handle, const char *path, bool recursive);
WK_API wk_future wk_fs_rename(wk_handle *handle, const char *from, const char *to);
WK_API wk_future wk_fs_symlink(wk_handle *handle, const char *target, const char *path);
WK_API wk_future wk_fs_set_permissions(wk_handle *handle, const char *path, uint32_t permissions);
WK_API wk_future wk_fs_read_link(wk_handle *handle, const char *path);
WK_API wk_future wk_fs_real_path(wk_handle *handle, const char *path);
WK_API wk_future wk_fs_make_temporary_directory(wk_handle *handle, const char *prefix);
WK_END_DECLS
#endif
#ifndef WAKEFUL_TIMER_H
#define WAKEFUL_TIMER_H
WK_BEGIN_DECLS
WK_API uint64_t wk_now(wk_handle *handle);
WK_API uint64_t wk_deadline(wk_handle *handle, uint64_t delay);
WK_API wk_status wk_duration_from_seconds(double seconds, uint64_t *out);
WK_API wk_status wk_clock_set_mode(wk_handle *handle, uint32_t mode);
WK_API wk_status wk_clock_advance(wk_handle *handle, uint64_t duration);
WK_API wk_future wk_sleep(wk_handle *handle, uint64_t delay);
WK_API wk_future wk_sleep_until(wk_handle *handle, uint64_t deadline);
typedef struct wk_timer wk_timer;
WK_API wk_status wk_timer_new(wk_handle *handle, uint64_t deadline, wk_timer **out);
WK_API void wk_timer_free(wk_timer *timer);
WK_API void wk_timer_reset(wk_timer *timer, uint64_t deadline);
WK_API uint64_t wk_timer_deadline(const wk_timer *timer);
WK_API wk_status wk_timer_poll(wk_timer *timer, wk_waker waker);
WK_API wk_status wk_schedule_at(wk_handle *handle, wk_job *job, uint64_t deadline, wk_timer **out);
WK_API bool wk_unschedule(wk_timer *timer);
WK_END_DECLS
#endif
#ifndef WAKEFUL_INTERVAL_H
#define WAKEFUL_INTERVAL_H
WK_BEGIN_DECLS
typedef struct wk_interval wk_interval;
enum {
    WK_MISSED_BURST,
    WK_MISSED_DELAY,
    WK_MISSED_SKIP
};
WK_API wk_status wk_interval_new(wk_handle *handle, uint64_t start, uint64_t period,
                                 uint32_t missed, wk_interval **out);
WK_API void wk_interval_free(wk_interval *interval);
WK_API wk_future wk_interval_tick(wk_interval *interval);
WK_API wk_status wk_interval_poll(wk_interval *interval, wk_context *cx, uint64_t *due);
WK_API void wk_interval_reset(wk_interval *interval, uint64_t start);
WK_END_DECLS
#endif
#ifndef WAKEFUL_JOIN_SET_H
#define WAKEFUL_JOIN_SET_H
WK_BEGIN_DECLS
typedef struct wk_join_set wk_join_set;
WK_API wk_status wk_join_set_new(wk_join_set **out);
WK_API void wk_join_set_free(wk_join_set *set);
WK_API wk_status wk_join_set_add(wk_join_set *set, wk_join *join);
WK_API wk_status wk_join_set_spawn(wk_join_set *set, wk_handle *handle, wk_future future);
WK_API wk_status wk_join_set_spawn_local(wk_join_set *set, wk_future future);
WK_API size_t wk_join_set_length(const wk_join_set *set);
WK_API wk_poll wk_join_set_poll(wk_join_set *set, wk_context *cx, uint64_t *id, wk_value *out);
WK_API wk_future wk_join_set_next(wk_join_set *set, uint64_t *id);
WK_API wk_future wk_join_set_shutdown(wk_join_set *set);
WK_API void wk_join_set_cancel_all(wk_join_set *set);
WK_API void wk_join_set_abort_all(wk_join_set *set);
WK_API void wk_join_set_detach_all(wk_join_set *set);
WK_END_DECLS
#endif
#ifndef WAKEFUL_LOCAL_POOL_H
#define WAKEFUL_LOCAL_POOL_H
WK_BEGIN_DECLS
typedef struct wk_local_pool wk_local_pool;
typedef struct wk_worker wk_worker;
#define WK_MAX_WORKERS 1024U
#define WK_ANY_WORKER UINT32_MAX
typedef struct wk_local_pool_config {
    uint32_t size;
    uint32_t threads;
    const wk_runtime_config *runtime;
    const wk_local_set_config *set;
    void *data;
    wk_status (*on_start)(void *data, uint32_t index, void **object);
    void (*on_stop)(void *data, uint32_t index, void *object);
    wk_status (*run)(void *data, uint32_t index, wk_worker *worker);
} wk_local_pool_config;
WK_API wk_status wk_local_pool_new(const wk_local_pool_config *config, wk_local_pool **out);
WK_API wk_status wk_local_pool_shutdown(wk_local_pool *pool, uint64_t grace, uint64_t limit);
WK_API void wk_local_pool_free(wk_local_pool *pool);
WK_API uint32_t wk_local_pool_threads(const wk_local_pool *pool);
WK_API uint64_t wk_local_pool_load(wk_local_pool *pool, uint32_t index);
WK_API wk_status wk_spawn_pinned(wk_local_pool *pool, wk_factory factory, wk_join **join);
WK_API wk_status wk_spawn_pinned_on(wk_local_pool *pool, uint32_t index, wk_factory factory,
                                    wk_join **join);
WK_API wk_future wk_worker_serve(wk_worker *worker, wk_local_set *set, void *object);
WK_END_DECLS
#endif
#ifndef WAKEFUL_METRICS_H
#define WAKEFUL_METRICS_H
WK_BEGIN_DECLS
typedef struct wk_metrics {
    uint32_t size;
    uint64_t spawned_tasks;
    uint64_t polls;
    uint64_t forced_yields;
    uint64_t remote_schedules;
    uint64_t driver_polls;
    uint64_t parks;
    uint64_t busy_time;
    uint64_t live_tasks;
    uint64_t local_queue_depth;
    uint64_t remote_queue_depth;
    uint64_t timers;
    uint64_t io_sources;
    uint64_t blocking_threads;
    uint64_t blocking_jobs;
} wk_metrics;
WK_API wk_status wk_handle_metrics(wk_handle *handle, wk_metrics *metrics);
WK_API wk_status wk_local_set_metrics(wk_local_set *set, wk_metrics *metrics);
WK_API wk_status wk_handle_visit_tasks(wk_handle *handle, wk_task_visitor visit, void *data);
WK_API wk_status wk_local_set_visit_tasks(wk_local_set *set, wk_task_visitor visit, void *data);
WK_API wk_status wk_handle_dump(wk_handle *handle, wk_value *out);
WK_API wk_status wk_local_set_dump(wk_local_set *set, wk_value *out);
WK_END_DECLS
#endif
#ifndef WAKEFUL_NET_H
#define WAKEFUL_NET_H
WK_BEGIN_DECLS
enum { WK_FAMILY_ANY, WK_FAMILY_IPV4, WK_FAMILY_IPV6, WK_FAMILY_UNIX };
typedef struct wk_address {
    uint16_t family;
    uint16_t port;
    char host[124];
} wk_address;
enum {
    WK_SOCKET_REUSE_PORT = 1,
    WK_SOCKET_IPV6_ONLY = 2,
    WK_SOCKET_NAGLE = 4,
    WK_SOCKET_BROADCAST = 8
};
typedef struct wk_socket_options {
    uint32_t size;
    uint32_t flags;
    uint32_t backlog;
    uint32_t keep_alive;
    uint32_t send_buffer;
    uint32_t receive_buffer;
    const char *local_host;
} wk_socket_options;
WK_API wk_future wk_dns_resolve(wk_handle *handle, const char *host, uint32_t family);
WK_API wk_future wk_dns_reverse(wk_handle *handle, const char *address);
WK_API wk_future wk_tcp_connect(wk_handle *handle, const char *host, uint16_t port,
                                const wk_socket_options *options);
WK_API wk_future wk_unix_connect(wk_handle *handle, const char *path);
WK_API wk_status wk_unix_pair(wk_handle *handle, wk_stream **first, wk_stream **second);
WK_API wk_status wk_stream_local_address(wk_stream *stream, wk_address *out);
WK_API wk_status wk_stream_peer_address(wk_stream *stream, wk_address *out);
typedef struct wk_listener wk_listener;
WK_API wk_status wk_tcp_listen(wk_handle *handle, const char *host, uint16_t port,
                               const wk_socket_options *options, wk_listener **out);
WK_API wk_status wk_unix_listen(wk_handle *handle, const char *path,
                                const wk_socket_options *options, wk_listener **out);
WK_API wk_future wk_listener_accept(wk_listener *listener);
WK_API wk_future wk_listener_accept_or_give_up(wk_listener *listener, uint64_t patience);
WK_API wk_status wk_listener_address(wk_listener *listener, wk_address *out);
WK_API wk_listener *wk_listener_retain(wk_listener *listener);
WK_API void wk_listener_release(wk_listener *listener);
WK_API void wk_listener_close(wk_listener *listener);
WK_END_DECLS
#endif
#ifndef WAKEFUL_NOTIFY_H
#define WAKEFUL_NOTIFY_H
WK_BEGIN_DECLS
typedef struct wk_notify wk_notify;
WK_API wk_status wk_notify_new(wk_notify **out);
WK_API wk_notify *wk_notify_retain(wk_notify *notify);
WK_API void wk_notify_release(wk_notify *notify);
WK_API void wk_notify_one(wk_notify *notify);
WK_API void wk_notify_all(wk_notify *notify);
WK_API wk_future wk_notify_wait(wk_notify *notify);
WK_API wk_status wk_notify_poll(wk_notify *notify, wk_waiter *waiter, wk_context *cx);
WK_API void wk_notify_leave(wk_notify *notify, wk_waiter *waiter);
WK_END_DECLS
#endif
#ifndef WAKEFUL_ONESHOT_H
#define WAKEFUL_ONESHOT_H
WK_BEGIN_DECLS
typedef struct wk_oneshot wk_oneshot;
WK_API wk_status wk_oneshot_new(wk_oneshot **sender, wk_future *receiver);
WK_API void wk_oneshot_free(wk_oneshot *sender);
WK_API wk_status wk_oneshot_send(wk_oneshot *sender, wk_value *value);
WK_API wk_status wk_oneshot_fail(wk_oneshot *sender, wk_value *error);
WK_API bool wk_oneshot_is_abandoned(wk_oneshot *sender, wk_waker waker);
WK_END_DECLS
#endif
#ifndef WAKEFUL_PROCESS_H
#define WAKEFUL_PROCESS_H
WK_BEGIN_DECLS
typedef struct wk_process wk_process;
enum {
    WK_STDIO_DEFAULT,
    WK_STDIO_INHERIT,
    WK_STDIO_PIPE,
    WK_STDIO_NULL,
    WK_STDIO_STDOUT
};
enum {
    WK_PROCESS_CLEAR_ENVIRONMENT = 1,
    WK_PROCESS_GROUP = 2,
    WK_PROCESS_KILL_ON_RELEASE = 4
};
typedef struct wk_command {
    uint32_t size;
    uint32_t flags;
    const char *const *arguments;
    const char *const *environment;
    const char *directory;
    uint32_t stdio[3];
    size_t limit;
} wk_command;
WK_API wk_status wk_process_spawn(wk_handle *handle, const wk_command *command, wk_process **out);
WK_API wk_stream *wk_process_take_stream(wk_process *process, int32_t fd);
WK_API int32_t wk_process_id(const wk_process *process);
WK_API wk_future wk_process_wait(wk_process *process);
WK_API wk_status wk_process_kill(wk_process *process, int32_t number);
WK_API void wk_process_release(wk_process *process);
WK_API wk_future wk_process_run(wk_handle *handle, const wk_command *command, wk_value input);
WK_END_DECLS
#endif
#ifndef WAKEFUL_READINESS_H
#define WAKEFUL_READINESS_H
WK_BEGIN_DECLS
typedef struct wk_io wk_io;
enum { WK_READABLE = 1, WK_WRITABLE = 2 };
enum {
    WK_IO_OWNED = 1,
    WK_IO_BACKGROUND = 2
};
WK_API wk_status wk_io_new(wk_handle *handle, int32_t fd, uint32_t flags, uint32_t ready,
                           wk_io **out);
WK_API void wk_io_free(wk_io *io);
WK_API int32_t wk_io_fd(const wk_io *io);
WK_API wk_status wk_io_poll(wk_io *io, uint32_t direction, wk_waker waker);
WK_API void wk_io_clear(wk_io *io, uint32_t directions);
WK_API void wk_io_forget(wk_io *io, uint32_t directions);
WK_END_DECLS
#endif
#ifndef WAKEFUL_SIGNALS_H
#define WAKEFUL_SIGNALS_H
WK_BEGIN_DECLS
typedef struct wk_signal wk_signal;
enum {
    WK_SIGNAL_BACKGROUND = 1,
    WK_SIGNAL_ONCE = 2
};
WK_API wk_status wk_signal_watch(wk_handle *handle, int32_t number, uint32_t flags,
                                 wk_signal **out);
WK_API void wk_signal_on_delivery(wk_signal *watch, bool (*notice)(void *data), void *data);
WK_API wk_future wk_signal_next(wk_signal *watch);
WK_API void wk_signal_close(wk_signal *watch);
WK_API void wk_signal_release(wk_signal *watch);
WK_API int32_t wk_signal_number(const char *name);
WK_API const char *wk_signal_name(int32_t number);
WK_END_DECLS
#endif
#ifndef WAKEFUL_TLS_H
#define WAKEFUL_TLS_H
WK_BEGIN_DECLS
typedef struct wk_tls_context wk_tls_context;
enum {
    WK_TLS_SERVER = 1,
    WK_TLS_NO_VERIFY = 2,
    WK_TLS_ALLOW_TRUNCATION = 4
};
typedef struct wk_tls_identity {
    const char *certificate_file;
    const char *key_file;
} wk_tls_identity;
typedef struct wk_tls_config {
    uint32_t size;
    uint32_t flags;
    const wk_tls_identity *identities;
    size_t identity_count;
    const char *ca_file;
    const char *const *protocols;
} wk_tls_config;
WK_API bool wk_tls_is_supported(void);
WK_API wk_status wk_tls_context_new(const wk_tls_config *config, wk_tls_context **out,
                                    wk_value *error);
WK_API void wk_tls_context_release(wk_tls_context *context);
WK_API wk_future wk_tls_handshake(wk_stream *stream, wk_tls_context *context, const char *host);
WK_API wk_status wk_tls_info(wk_stream *stream, wk_value *out);
WK_END_DECLS
#endif
#ifndef WAKEFUL_UDP_H
#define WAKEFUL_UDP_H
WK_BEGIN_DECLS
typedef struct wk_udp wk_udp;
WK_API wk_status wk_udp_bind(wk_handle *handle, const char *host, uint16_t port,
                             const wk_socket_options *options, wk_udp **out);
WK_API wk_status wk_udp_connect(wk_udp *socket, const char *host, uint16_t port);
WK_API wk_future wk_udp_send(wk_udp *socket, const void *data, size_t length, const char *host,
                             uint16_t port);
WK_API wk_future wk_udp_recv(wk_udp *socket, void *buffer, size_t capacity, wk_address *sender);
WK_API wk_status wk_udp_address(wk_udp *socket, wk_address *out);
WK_API wk_udp *wk_udp_retain(wk_udp *socket);
WK_API void wk_udp_release(wk_udp *socket);
WK_API void wk_udp_close(wk_udp *socket);
WK_END_DECLS
#endif
