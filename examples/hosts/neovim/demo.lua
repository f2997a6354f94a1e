-- Tasks fill a buffer while Neovim's own timer and job run. With the module built for LuaJIT:
--
--     LUA_CPATH='build/bindings/lua/?.so' LUA_PATH='examples/hosts/neovim/?.lua' \
--         nvim --headless --clean -c 'lua require "demo"'
-- luacheck: read globals vim
local wk = require "wakeful"
require "guest"

---@param line string
local function append(line)
  vim.api.nvim_buf_set_lines(0, -1, -1, true, { line })
end

---@param command string[]
---@return integer code
local function neovim_job(command)
  return wk.await(function(done)
    local job = vim.fn.jobstart(command, { on_exit = function(_, code) done(code) end })
    return function() vim.fn.jobstop(job) end
  end)
end

local function work()
  local job = wk.spawn(neovim_job, { "sh", "-c", "sleep 0.1; exit 3" })
  append("Wakeful's child said " .. wk.process.run({ "printf", "hello" }).stdout)
  append("Neovim's job ended with " .. job:join())

  wk.await(function(done) vim.defer_fn(done, 20) end)
  append("Neovim's timer fired")
  wk.sleep(0.02)
  append("Wakeful's timer fired")

  local server = wk.tcp.listen("127.0.0.1", 0)
  local host, port = server:address()
  local channel = vim.fn.sockconnect("tcp", host .. ":" .. port)
  local client = server:accept()
  vim.defer_fn(function() vim.fn.chansend(channel, "ping\n") end, 20)
  append("Neovim's socket sent " .. client:read "l")
end

wk.spawn(function()
  wk.defer(function()
    wk.sleep(0.01)
    append("cleanup ran as Neovim quit")
    io.write(table.concat(vim.api.nvim_buf_get_lines(0, 1, -1, true), "\n"), "\n")
  end)
  wk.event():wait()
end)

wk.spawn(function()
  wk.defer(function()
    vim.schedule(function() vim.cmd "quitall!" end)
  end)
  work()
end)
