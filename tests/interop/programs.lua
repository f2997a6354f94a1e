-- The Lua nodes of test_no_loss.py, which describes them.
local wk = require "wakeful"

local function idle()
  wk.defer(wk.yield)
  wk.sleep(3600)
end

local nodes = {}

function nodes.recv(run)
  return run.inbox:recv()
end

function nodes.send(run)
  local message = run.new_message()
  assert(run.outbox:send(message))
  return message
end

function nodes.fail(run)
  error(run.new_error(), 0)
end

function nodes.call(_, child)
  return child()
end

function nodes.coroutine(_, child)
  return coroutine.wrap(child)()
end

function nodes.shield(_, child)
  return wk.shield(child)
end

function nodes.cleanup(run, child)
  run.start_cleanup()
  wk.defer(function()
    wk.yield()
    run.end_cleanup()
  end)
  return child()
end

function nodes.bad_cleanup(run, child)
  wk.scope(function(scope)
    wk.defer(function()
      nodes.fail(run)
    end)
    scope:spawn(function()
      run.keep(child())
    end)
  end)
end

function nodes.timeout(run, child)
  local ok, result = pcall(wk.timeout, run.delay(), child)
  if ok then
    return result
  elseif type(result) ~= "table" or result.kind ~= "timeout" then
    error(result, 0)
  end
end

function nodes.race(run, child)
  return (select(2, wk.race(child, idle, function()
    wk.sleep(run.delay())
  end)))
end

function nodes.join(_, child)
  return wk.scope(function(scope)
    return scope:spawn(child):join()
  end)
end

function nodes.background(_, child)
  return wk.scope(function(scope)
    scope:spawn(idle)
    local result = child()
    scope:cancel()
    return result
  end)
end

function nodes.map(_, child)
  return wk.map({ 1 }, function()
    return child()
  end)[1]
end

function nodes.race_of_two(run, first, second)
  wk.race(function()
    run.keep(first())
  end, function()
    run.keep(second())
  end)
end

function nodes.scope_of_two(run, first, second)
  wk.scope(function(scope)
    scope:spawn(function()
      run.keep(first())
    end)
    run.keep(second())
  end)
end

function nodes.sequence(run, first, second)
  run.keep(first())
  return second()
end

function nodes.collect()
  collectgarbage()
end

--- A child is a Python function, or else a list of a node's name and its children.
local function bind(run, child)
  if type(child) == "function" then
    return child
  end
  return function()
    return nodes[child[1]](run, child[2] and bind(run, child[2]), child[3] and bind(run, child[3]))
  end
end

return function(run, node)
  return bind(run, node)()
end
