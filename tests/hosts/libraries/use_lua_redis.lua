-- lua-redis. Arguments: Redis's port.
local wk, redis = require "wakeful", require "redis"

local function connect()
  return redis.connect("127.0.0.1", tonumber(arg[1]))
end

local client, large = connect(), ("\r\n\0x"):rep(100000)
assert(client:set("large", large) and client:get "large" == large)
if jit then -- its pipelines need the table.insert of 5.1
  local replies = client:pipeline(function(pipeline)
    pipeline:incr "count"
    pipeline:incr "count"
  end)
  assert(replies[2] == 2)
end

local waiter = wk.spawn(function()
  return connect():blpop("queue", 0)[2]
end)
repeat
until tonumber(client:info().clients.blocked_clients) == 1
client:rpush("queue", "job")
assert(waiter:join() == "job")

-- Its subscriptions are a coroutine that waits.
for message, stop in connect():pubsub { subscribe = "news" } do
  if message.kind == "subscribe" then
    client:publish("news", "hello")
  elseif message.kind == "message" then
    assert(message.payload == "hello")
    stop()
  end
end

-- The reply to a cancelled call must not pass for that of the next.
local cancelled = connect()
local _, problem = wk.pcall(wk.timeout, 0.02, cancelled.blpop, cancelled, "late", 0)
assert(problem.kind == "timeout")
client:rpush("late", "stale")
assert(select(2, pcall(cancelled.get, cancelled, "count")):find "closed")
print "passed"
