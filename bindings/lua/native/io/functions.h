/* What module.c registers. Each function adds its part to the table on top of the stack. */
#ifndef WKL_IO_FUNCTIONS_H
#define WKL_IO_FUNCTIONS_H

#include "base/class.h"

void wkl_open_streams(lua_State *L);
void wkl_open_net(lua_State *L);
void wkl_open_fs(lua_State *L);
void wkl_open_process(lua_State *L);
void wkl_open_tls(lua_State *L);

/* wakeful/io.lua adds to its methods. */
extern const wkl_class wkl_udp_class;

#endif
