---@meta wakeful.luasocket
-- LuaSocket's and LuaSec's interfaces, on Wakeful.

local luasocket = {}

---Makes `socket`, `socket.unix` and `ssl` wait instead of blocking, and calls `wk.install()`.
---`verify` has every TLS client check the server. `ca` replaces the system's authorities.
---@param options? { ca: string?, verify: boolean? }
function luasocket.install(options) end

return luasocket
