-- luv has only callbacks, so this is the least that makes tasks of coroutines: a ready queue that
-- an idle handle drains once in each turn of the loop.
local uv = require "luv"

local resume, running, suspend = coroutine.resume, coroutine.running, coroutine.yield
local idle = uv.new_idle()
local ready, spare, ready_count, draining = {}, {}, 0, false

local function drain()
    local batch, count = ready, ready_count
    ready, spare, ready_count = spare, ready, 0
    for index = 1, count do
        assert(resume(batch[index]))
        batch[index] = false
    end
    if ready_count == 0 then
        draining = false
        idle:stop()
    end
end

local function wake(task)
    ready_count = ready_count + 1
    ready[ready_count] = task
    if not draining then
        draining = true
        idle:start(drain)
    end
end

local function start(body, argument)
    wake(coroutine.create(function()
        body(argument)
    end))
end

local function pause()
    wake(running())
    suspend()
end

local function sleep(seconds)
    local task, timer = running(), uv.new_timer()
    timer:start(math.floor(seconds * 1000 + 0.5), 0, function()
        timer:close()
        wake(task)
    end)
    suspend()
end

-- For one waiter at a time.
local Condition = {}
Condition.__index = Condition

function Condition:wait()
    self.waiter = running()
    suspend()
end

function Condition:signal()
    if self.waiter then
        wake(self.waiter)
        self.waiter = false
    end
end

local workloads = require "peer" {
    run = function(main)
        start(main)
        uv.run()
    end,
    start = start,
    pause = pause,
    sleep = sleep,
    condition = function()
        return setmetatable({ waiter = false }, Condition)
    end,
}

local function on_timeout()
    error("a yield timed out")
end

function workloads.timeout(count, width)
    return workloads.batches(count, width, function()
        for _ = 1, count / width do
            local timer = uv.new_timer()
            timer:start(10000, 0, on_timeout)
            pause()
            timer:close()
        end
        return count / width
    end)
end

function workloads.read_file(count)
    local path, task = os.getenv "BENCH_DIRECTORY" .. "/0", running()
    local function go_on(failure, result)
        assert(resume(task, assert(result, failure)))
    end
    for _ = 1, count do
        uv.fs_open(path, "r", 0, go_on)
        local fd = suspend()
        uv.fs_fstat(fd, go_on)
        uv.fs_read(fd, suspend().size, 0, go_on)
        assert(#suspend() == 4096)
        uv.fs_close(fd, go_on)
        suspend()
    end
    return count
end

local function serve(connection)
    local task = running()
    connection:read_start(function(_, data)
        assert(resume(task, data))
    end)
    repeat
        local data = suspend()
    until not (data and connection:write(data))
    connection:close()
end

function workloads.echo(announce_port)
    local server = uv.new_tcp()
    assert(server:bind("127.0.0.1", 0))
    assert(server:listen(4096, function()
        local connection = uv.new_tcp()
        assert(server:accept(connection))
        connection:nodelay(true)
        start(serve, connection)
    end))
    announce_port(server:getsockname().port)
    suspend()
end

return workloads
