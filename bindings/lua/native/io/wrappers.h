/* What the I/O wrappers share.
 *
 * An object keeps its resource after :close(), which only closes it, and lets go when it is
 * finalized. So a call on a closed object fails in the library, with ECLOSED, exactly as one that
 * was waiting when another task closed it. */
#ifndef WKL_IO_WRAPPERS_H
#define WKL_IO_WRAPPERS_H

#include "module.h"

/* The largest count of bytes that both a size_t and every Lua hold exactly. */
#define WKL_LARGEST_COUNT (sizeof(size_t) < 8 ? (int64_t)UINT32_MAX : INT64_C(1) << 53)

/* Unlike Lua's own checks, these blame the script's line and never that of a wrapper in between.
 * Bytes are a string or a number. */
void wkl_check_that(lua_State *L, bool condition, int index, const char *message);
const char *wkl_check_bytes(lua_State *L, int index, size_t *length);
const char *wkl_optional_text(lua_State *L, int index, const char *fallback);

/* A text option, or NULL. It stays on the stack, to keep it alive. */
const char *wkl_option_text(lua_State *L, int index, const char *name);

/* The list at `index` as an array that ends with NULL. Pushes two values that keep it alive. */
const char *const *wkl_string_array(lua_State *L, int index, const char *what);

/* The position of `word` in `words`, which ends with NULL; or raises. NULL gives 0. */
uint32_t wkl_choose(lua_State *L, const char *what, const char *word, const char *const *words);

/* Gives `resource`, or raises if it is NULL because its object has been finalized. */
void *wkl_alive(lua_State *L, void *resource);

/* Give true, or wkl_fail_status; and the top of the stack, or a failure that names `subject`. */
int wkl_return_status(lua_State *L, wk_status status);
int wkl_return_top(lua_State *L, wk_status status, const char *subject);

/* Gives the host and the port, or the path; or fails. */
int wkl_return_address(lua_State *L, wk_status status, const wk_address *address);

/* The state's one buffer for reads. It is filled by the poll that ends a wait, and emptied by that
 * wait's finisher, so no two reads have it at once. */
enum { WKL_READ_BUFFER_SIZE = 65536 };
char *wkl_read_buffer(lua_State *L);

/* Pushes a stream object, and gives the place to store its stream. */
wk_stream **wkl_new_stream(lua_State *L);
wk_stream *wkl_check_stream(lua_State *L, int index);

/* The finisher of a future that gives a stream. */
int wkl_finish_stream(lua_State *L, wk_status status, wk_value *result);

/* Reads the formats from index 2 on. */
int wkl_read_formats(lua_State *L, wk_stream *stream);

/* The stream methods that belong to files and to TLS. */
int wkl_seek(lua_State *L);
int wkl_start_tls(lua_State *L);
int wkl_tls_info(lua_State *L);

/* Adds a table of functions, under `name`, to the table on top of the stack. */
void wkl_add_module(lua_State *L, const char *name, const wkl_function *functions);

/* wakeful/io.lua adds to the methods of these. */
extern const wkl_class wkl_stream_class;
extern const wkl_class wkl_udp_class;

/* Each adds its part to the module table, which is on top of the stack. */
void wkl_open_streams(lua_State *L);
void wkl_open_net(lua_State *L);
void wkl_open_fs(lua_State *L);
void wkl_open_process(lua_State *L);
void wkl_open_tls(lua_State *L);

#endif
