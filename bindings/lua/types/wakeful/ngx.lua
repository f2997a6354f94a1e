---@meta wakeful.ngx
-- OpenResty's interface for client libraries, on Wakeful.

local adapter = {}

---@alias wakeful.ngx.LogLevel
---| "stderr"|"emerg"|"alert"|"crit"|"error"|"warn"|"notice"|"info"|"debug"

---Sets the global `ngx`, and calls `wk.install()`. `verify` has every handshake check the server.
---`ca` replaces the system's authorities. `log_level` is "error" by default.
---@param options? { ca: string?, verify: boolean?, log_level: wakeful.ngx.LogLevel? }
---@return table ngx
function adapter.install(options) end

return adapter
