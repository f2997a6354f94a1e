-- The code runs on every Lua from 5.1 on, and checks for what differs.
std = "max"
max_line_length = 100
exclude_files = { "build*/", ".venv*/" }

files["tests"] = { std = "+busted" }

-- Type stubs name arguments and modules that nothing uses.
files["bindings/lua/types"] = { unused = false }
