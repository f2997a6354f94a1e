-- socket.select, for our objects and for any other that has `getfd`.
local wk, native, import = ...
local common, object = import "adapter/common", import "luasocket/object"

---@class wakeful.luasocket.Candidate
---@field given any the caller's object
---@field own wakeful.luasocket.Object? ours, if that has the fd
---@field fd integer
---@field direction "readable"|"writable"

---@param list any
---@param direction "readable"|"writable"
---@return wakeful.luasocket.Candidate[] in the order of their fds
local function collect(list, direction)
  if list ~= nil and type(list) ~= "table" then
    local position = direction == "readable" and 1 or 2
    common.bad_argument(position, "select", "table expected, got " .. type(list))
  end
  local candidates, seen = {}, {}
  for _, given in ipairs(list or {}) do
    local fd = given.getfd and tonumber(given:getfd() or -1)
    fd = fd and fd >= 0 and math.floor(fd)
    if fd and not seen[fd] then
      local own = object.by_fd[fd]
      own = own and own.handle and own.handle:fileno() == fd and own or nil
      candidates[#candidates + 1] = { given = given, own = own, fd = fd, direction = direction }
      seen[fd] = true
    end
  end
  table.sort(candidates, function(first, second)
    return first.fd < second.fd
  end)
  return candidates
end

---A failure counts as ready: the call that follows will report it.
---@param candidate wakeful.luasocket.Candidate
---@param seconds 0|nil
---@return boolean
local function is_ready(candidate, seconds)
  local own, direction = candidate.own, candidate.direction
  local handle, code = own and own.handle, nil
  if not own then
    code = select(3, common.check(common.within(seconds, wk[direction], candidate.fd)))
  elseif own.handshake then
    return own.handshake:done() or not seconds and (own.handshake:join() or true)
  elseif handle and handle[direction] then
    code = select(3, handle[direction](handle, seconds))
  elseif handle and handle.accept then
    -- A listener is never writable.
    return not seconds and wk.sleep(math.huge)
  end
  return code ~= "ETIMEOUT"
end

---The list of those that are ready, which also maps each to its place. As in LuaSocket, objects
---with buffered input come first.
---@param candidates wakeful.luasocket.Candidate[]
---@return table
local function list_ready(candidates)
  local ready = {}
  local function add(given)
    ready[#ready + 1] = given
    ready[given] = #ready + 0.0
  end
  for _, candidate in ipairs(candidates) do
    local given = candidate.given
    if candidate.direction == "readable" and given.dirty and given:dirty() then
      add(given)
    end
  end
  for _, candidate in ipairs(candidates) do
    if not ready[candidate.given] and is_ready(candidate, 0) then
      add(candidate.given)
    end
  end
  return ready
end

---@param scope wakeful.Scope
---@param candidate wakeful.luasocket.Candidate
local function watch(scope, candidate)
  is_ready(candidate, nil)
  scope:cancel()
end

---@param scope wakeful.Scope
---@param ... wakeful.luasocket.Candidate[]
local function wait_for_any(scope, ...)
  for _, candidates in ipairs { ... } do
    for _, candidate in ipairs(candidates) do
      scope:spawn(watch, scope, candidate)
    end
  end
  wk.sleep(math.huge)
end

return function(read_list, write_list, seconds)
  seconds = common.check_number(seconds, 3, "select", -1)
  -- A loop round a select that is always ready must let the other tasks run.
  common.give_way()
  local readers, writers = collect(read_list, "readable"), collect(write_list, "writable")
  local deadline = seconds >= 0 and wk.now() + seconds or math.huge
  while true do
    local readable, writable = list_ready(readers), list_ready(writers)
    local left = deadline - wk.now()
    if readable[1] or writable[1] then
      return readable, writable
    elseif left <= 0 then
      return readable, writable, "timeout"
    elseif not wk.current() then
      native.misuse "socket.select called outside a task; call it inside wakeful.run"
    end
    left = left < math.huge and left or nil
    common.check(common.within(left, wk.scope, wait_for_any, readers, writers))
  end
end
