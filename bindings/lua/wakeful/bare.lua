-- LuaJIT only: the Lua side of bare waits, which native/task/wait.c describes.
local wk, native = ...
local pass, go_on = native.get_pass(), native.wait
if not pass then
  return
end
local yield, sleep, send, recv = native.yield, native.sleep, native.send, native.recv

function wk.yield()
  if yield() ~= pass then
    return go_on()
  end
end

function wk.sleep(seconds)
  if sleep(seconds) ~= pass then
    return go_on()
  end
end

function native.channel_methods:send(value)
  local sent, shown, code, last = send(self, value)
  if shown == pass then
    return sent
  elseif last == pass then
    return sent, shown, code
  end
  return go_on(self)
end

function native.channel_methods:recv()
  local value, shown = recv(self)
  if shown == pass then
    return value
  end
  return go_on(self)
end
