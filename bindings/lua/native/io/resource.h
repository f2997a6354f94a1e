/* What the I/O objects share.
 *
 * An object keeps its resource after :close(), which only closes it, and lets go when it is
 * finalized. So a call on a closed object fails in the library, with ECLOSED, exactly as one that
 * was waiting when another task closed it. */
#ifndef WKL_IO_RESOURCE_H
#define WKL_IO_RESOURCE_H

#include "base/arguments.h"
#include "convert/copy.h"

/* The largest count of bytes that both a size_t and every Lua hold exactly. */
#define WKL_LARGEST_COUNT (sizeof(size_t) < 8 ? (int64_t)UINT32_MAX : INT64_C(1) << 53)

/* How a stream, a listener and a socket begin. */
typedef struct wkl_io_object {
    void *resource;
    uint64_t inverted_timeouts[2]; /* of reads and of writes; so that zero is none */
} wkl_io_object;

/* The resource of an object that begins with the pointer to it. */
static inline void *wkl_check_resource(lua_State *L, int index, const wkl_class *type) {
    return *(void **)wkl_check_live(L, index, type);
}

/* Return true, or wkl_fail_status; and the top of the stack, or a failure that names `subject`. */
int wkl_return_status(lua_State *L, wk_status status);
int wkl_return_top(lua_State *L, wk_status status, const char *subject);

/* Returns the host and the port, or the path; or fails. */
int wkl_return_address(lua_State *L, wk_status status, const wk_address *address);

/* Returns the fd; or fails if it is negative. */
int wkl_return_fd(lua_State *L, wk_fd fd);

/* The state's one buffer for reads. It is filled by the poll that ends a wait, and emptied by that
 * wait's finisher, so no two reads have it at once. */
enum { WKL_READ_BUFFER_SIZE = 65536 };
char *wkl_read_buffer(lua_State *L);

extern const wkl_class wkl_stream_class;

/* Pushes a stream object, and returns the place to store its stream. */
wk_stream **wkl_new_stream(lua_State *L);
wk_stream *wkl_check_stream(lua_State *L, int index);

/* The finisher of a future that returns a stream. */
int wkl_finish_stream(lua_State *L, wk_status status, wk_value *result);

/* The same for a file that is open for writing, whose close waits where it can. */
int wkl_finish_written_file(lua_State *L, wk_status status, wk_value *result);

/* For module.c. Each function adds its part to the table on top of the stack. */
void wkl_open_streams(lua_State *L);
void wkl_open_net(lua_State *L);
void wkl_open_dns(lua_State *L);
void wkl_open_hash(lua_State *L);
void wkl_open_fs(lua_State *L);
void wkl_open_watchers(lua_State *L); /* after wkl_open_fs */
void wkl_open_process(lua_State *L);
void wkl_open_tls(lua_State *L);

/* For wakeful/adapter, wakeful/luasocket and wakeful/ngx. */
extern const wkl_function wkl_adapter_primitives[];

/* wakeful/io.lua adds to the methods of some. */
extern const wkl_class wkl_listener_class;
extern const wkl_class wkl_socket_class;
extern const wkl_class wkl_udp_class;

/* The methods set_option and get_option, of a stream and of those three. */
int wkl_set_option(lua_State *L);
int wkl_get_option(lua_State *L);

#endif
