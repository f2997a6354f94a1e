-- Arguments: Redis's port, a count and a width. Runs in nginx, and on wakeful.ngx.
--
-- Prints the CPU time of one lua-resty-redis `get`, with a light thread on each connection.
local port, count, width = tonumber(arg[1]), tonumber(arg[2]), tonumber(arg[3])
local VALUE = ("v"):rep(100)

local function main()
    local redis, clients = require "nginx.redis", {}
    for index = 1, width do
        clients[index] = redis:new()
        assert(clients[index]:connect("127.0.0.1", port))
    end
    assert(clients[1]:set("key", VALUE))

    local function get_all(client)
        for _ = 1, count / width do
            assert(client:get "key" == VALUE)
        end
    end
    local threads, before = {}, os.clock()
    for index, client in ipairs(clients) do
        threads[index] = ngx.thread.spawn(get_all, client)
    end
    for _, thread in ipairs(threads) do
        assert(ngx.thread.wait(thread))
    end
    io.stdout:write((os.clock() - before) * 1e9 / count, "\n")
end

if ngx then
    return main()
end
require("wakeful.ngx").install()
require("wakeful").run(main)
