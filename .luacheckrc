-- The code runs on every Lua from 5.1 on, and checks for what differs.
std = "max"
max_line_length = 100

files["tests"] = { std = "+busted" }

-- Type stubs name arguments and modules that nothing uses.
files["bindings/lua/types"] = { unused = false }

-- These run in nginx too, or with the global that wakeful.ngx installs.
files["tests/hosts/libraries"] = { globals = { "ngx" } }
files["bench/lua/redis_get.lua"] = { read_globals = { "ngx" } }
