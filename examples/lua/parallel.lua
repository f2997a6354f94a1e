-- Runs a command once for each line of standard input, several at a time, with the line as its last
-- argument. Each output is printed whole. Ctrl-C kills the commands that are running.
-- Usage: ls *.log | [JOBS=4] lua parallel.lua gzip -v
local wk = require "wakeful"

local unpack = table.unpack or unpack
local slots = wk.semaphore(tonumber(os.getenv "JOBS" or 4))
local failures = 0

---@param line string
local function run_command(line)
  wk.defer(function()
    slots:release()
  end)
  local command = { unpack(arg) }
  command[#command + 1] = line
  local result, problem = wk.process.run(command)
  if result then
    wk.stdout:write(result.stdout)
    wk.stderr:write(result.stderr)
    problem = result.code ~= 0 and "ended with " .. (result.code or "signal " .. result.signal)
  end
  if problem then
    failures = failures + 1
    wk.stderr:write(line, ": ", problem, "\n")
  end
end

if #arg == 0 then
  io.stderr:write "usage: parallel.lua COMMAND [ARGUMENT...] < lines\n"
  os.exit(2)
end

wk.run(wk.scope, function(scope)
  local line = wk.stdin:next_line()
  while line do
    slots:acquire()
    scope:spawn(run_command, line)
    line = wk.stdin:next_line()
  end
end)
os.exit(failures == 0 and 0 or 1)
