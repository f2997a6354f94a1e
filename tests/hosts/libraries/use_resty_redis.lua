-- lua-resty-redis, which Debian calls nginx.redis. Arguments: Redis's port.
local wk, redis = require "wakeful", require "nginx.redis"

local function connect()
  local client = redis:new()
  assert(client:connect("127.0.0.1", tonumber(arg[1])))
  return client
end

local admin, large = connect(), ("\r\n\0x"):rep(100000)
assert(admin:set("large", large) and admin:get "large" == large)
assert(admin:get "missing" == ngx.null)
assert(admin:hmset("hash", { name = "value" }) and admin:hget("hash", "name") == "value")
admin:init_pipeline()
admin:incr "count"
admin:lpop "count"
local replies = admin:commit_pipeline()
assert(replies[1] == 1 and replies[2][2]:find "WRONGTYPE")

local function count_connections()
  return tonumber(admin:info("stats"):match "total_connections_received:(%d+)")
end

local before, keys = count_connections(), {}
for index = 1, 200 do
  keys[index] = "key" .. index
end
wk.map(keys, function(key)
  local client = connect()
  assert(client:set(key, key) and client:get(key) == key)
  assert(client:set_keepalive())
end, { limit = 8 })
assert(count_connections() - before <= 8)

-- Redis closes the connections in the pool.
assert(admin:client("kill", "type", "normal") > 0)
local client = connect()
assert(client:get_reused_times() == 0 and client:get "key1" == "key1")

assert(select(2, wk.pcall(wk.timeout, 0.02, client.blpop, client, "late", 0)).kind == "timeout")
assert(not client:set_keepalive())
admin:rpush("late", "stale")
assert(connect():get "key2" == "key2")

local subscriber = connect()
assert(subscriber:subscribe "news")
subscriber:set_timeout(10)
assert(select(2, subscriber:read_reply()) == "timeout")
subscriber:set_timeout(60000)
admin:publish("news", "hello")
assert(subscriber:read_reply()[3] == "hello")
print "passed"
