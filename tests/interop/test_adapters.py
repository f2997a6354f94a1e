"""The adapters for LuaSocket and OpenResty, in the Lua that the Python package has."""

import pytest

import wakeful.lua

EXCHANGE = """
require("wakeful.luasocket").install()
local ngx, socket = require("wakeful.ngx").install(), require "socket.core"
local server = socket.tcp()
assert(server:bind("127.0.0.1", 0) and server:listen())
local host, port = server:getsockname()
local client = assert(ngx.socket.connect(host, port))
local peer = assert(server:accept())
client:send {"hello ", {1, "\\r\\n"}}
local line = peer:receive()
client:close() peer:close() server:close()
return line
"""


async def test_a_state_with_all_libraries_has_both(full_lua):
    assert await full_lua.run(EXCHANGE) == "hello 1"


@pytest.mark.parametrize("name", ["wakeful.luasocket", "wakeful.ngx"])
async def test_a_safe_state_has_neither(lua, name):
    with pytest.raises(wakeful.lua.LuaError, match="not found"):
        await lua.run("require(...)", name)
