local condition = require "cqueues.condition"
local cqueues = require "cqueues"
local socket = require "cqueues.socket"

local controller = cqueues.new()

local function start(body, ...)
    controller:wrap(body, ...)
end

local workloads = require "peer" {
    run = function(main)
        start(main)
        assert(controller:loop())
    end,
    start = start,
    pause = cqueues.poll,
    sleep = cqueues.sleep,
    condition = condition.new,
}

-- A cqueues timeout is an argument of a wait. Each wait here is ended in the next turn.
function workloads.timeout(count, width)
    local next_turn, finished = condition.new(), false
    start(function()
        while not finished do
            next_turn:signal()
            cqueues.poll()
        end
    end)
    local done = workloads.batches(count, width, function()
        for _ = 1, count / width do
            assert(cqueues.poll(next_turn, 10) == next_turn)
        end
        return count / width
    end)
    finished = true
    return done
end

local function serve(connection)
    connection:setmode("bn", "bn")
    repeat
        local data = connection:read(-65536)
    until not (data and connection:write(data))
    connection:close()
end

function workloads.echo(announce_port)
    local server = assert(socket.listen({ host = "127.0.0.1", port = 0 }):listen())
    announce_port((select(3, server:localname())))
    while true do
        start(serve, (assert(server:accept({ nodelay = true }))))
    end
end

return workloads
