-- Usage: lua on_wakeful.lua SCRIPT ARGUMENT...
-- Runs a script that knows nothing of Wakeful in a task, with both adapters.
require("wakeful.luasocket").install()
require("wakeful.ngx").install { ca = "ca.pem", log_level = "crit" }

local script = table.remove(arg, 1)
require("wakeful").run(assert(loadfile(script)))
