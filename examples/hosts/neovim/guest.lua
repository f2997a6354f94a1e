-- Drives Wakeful from Neovim's event loop. Require it once; then wk.spawn works anywhere.
-- luacheck: read globals vim
local wk = require "wakeful"
local uv = vim.uv or vim.loop

local BUDGET = 0.002

local poll, timer = uv.new_poll(wk.fileno()), uv.new_timer()
local tick

-- A libuv callback may not use the editor's API, so the tick is scheduled. Nothing is watched until
-- it is over, so a task can call vim.wait or vim.fn.input without a tick inside a tick.
local function schedule_tick()
  poll:stop()
  timer:stop()
  vim.schedule(tick)
end

---@param timeout number? seconds until the next tick is due
local function watch(timeout)
  if poll:is_closing() then
    return
  end
  poll:start("r", schedule_tick)
  if timeout then
    timer:start(math.ceil(timeout * 1000), 0, schedule_tick)
  end
end

function tick()
  local _, timeout = wk.tick(BUDGET)
  watch(timeout)
end

vim.api.nvim_create_autocmd("VimLeavePre", {
  callback = function()
    poll:close()
    timer:close()
    wk.run(function() end) -- cancels the tasks that are left, and waits for their cleanup
  end,
})

watch(wk.next_timeout())
