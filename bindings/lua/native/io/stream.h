/* Stream objects, standard input and output, and the readiness of any fd. */
#ifndef WKL_IO_STREAM_H
#define WKL_IO_STREAM_H

#include "io/resource.h"

extern const wkl_class wkl_stream_class;

/* Pushes a stream object, and returns the place to store its stream. */
wk_stream **wkl_new_stream(lua_State *L);
wk_stream *wkl_check_stream(lua_State *L, int index);

/* The finisher of a future that returns a stream. */
int wkl_finish_stream(lua_State *L, wk_status status, wk_value *result);

#endif
