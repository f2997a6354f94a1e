local wk = require "wakeful"

local workloads = { run = wk.run, start = wk.spawn, pause = wk.yield }

local function batches(count, width, body)
    local done = 0
    while done < count do
        local tasks = {}
        for index = 1, width do
            tasks[index] = wk.spawn(body, index)
        end
        for index = 1, width do
            done = done + tasks[index]:join()
        end
    end
    return done
end

function workloads.spawn(count, width)
    return batches(count, width, function()
        wk.yield()
        return 1
    end)
end

function workloads.yield(count, width)
    return batches(count, width, function()
        for _ = 1, count / width do
            wk.yield()
        end
        return count / width
    end)
end

function workloads.timeout(count, width)
    return batches(count, width, function()
        for _ = 1, count / width do
            wk.timeout(10, wk.yield)
        end
        return count / width
    end)
end

function workloads.timers(count, width)
    return batches(count, width, function(index)
        wk.sleep((1 + index % 50) / 1000)
        return 1
    end)
end

function workloads.pingpong(count)
    local ping, pong = wk.channel(1), wk.channel(1)
    wk.spawn(function()
        for _ = 1, count do
            pong:send(ping:recv())
        end
    end)
    for ball = 1, count do
        ping:send(ball)
        assert(pong:recv() == ball)
    end
    return count
end

function workloads.put_to_sleep(count)
    local asleep = 0
    local function sleeper()
        asleep = asleep + 1
        wk.sleep(3600)
    end
    for _ = 1, count do
        wk.spawn(sleeper)
    end
    while asleep < count do
        wk.yield()
    end
    return asleep
end

function workloads.read_file(count)
    local path = os.getenv "BENCH_DIRECTORY" .. "/0"
    for _ = 1, count do
        assert(#wk.fs.read(path) == 4096)
    end
    return count
end

local function do_rounds(share)
    local sleep, digest = require("wakeful").sleep, 0
    for _ = 1, share do
        for step = 1, 10000 do
            digest = (digest * 31 + step) % 1000003
        end
        sleep(0.001)
    end
    return share, digest
end

--- Starts the pool, and gives the workload.
function workloads.pool_rounds(threads)
    local pool, task_count = wk.pool(threads), 64
    return function(count)
        local tasks, done = {}, 0
        for index = 1, task_count do
            tasks[index] = pool:spawn(do_rounds, math.floor((count + index - 1) / task_count))
        end
        for index = 1, task_count do
            done = done + tasks[index]:join()
        end
        return done
    end
end

function workloads.real_nanoseconds()
    return wk.now() * 1e9
end

local function serve(connection)
    repeat
        local data = connection:read_some(65536)
    until not (data and connection:write(data))
    connection:close()
end

function workloads.echo(announce_port)
    local server = assert(wk.tcp.listen("127.0.0.1", 0))
    announce_port((select(2, server:address())))
    while true do
        wk.spawn(serve, (assert(server:accept())))
    end
end

return workloads
