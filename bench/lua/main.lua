-- Usage: lua main.lua wakeful|cqueues|luv WORKLOAD COUNT WIDTH
--
-- Each on_*.lua has `run`, which calls a function as a task, and the workloads that
-- harness/workloads.py describes. A workload returns the number of operations that it did.
package.path = arg[0]:gsub("main%.lua$", "?.lua;") .. package.path

local runtime = require("on_" .. arg[1])
local name, count, width = arg[2], tonumber(arg[3]), tonumber(arg[4])

local function resident_bytes()
    collectgarbage()
    local file = assert(io.open("/proc/self/status"))
    local kibibytes = file:read("*a"):match("VmRSS:%s*(%d+)")
    file:close()
    return tonumber(kibibytes) * 1024
end

local function cpu_nanoseconds()
    return os.clock() * 1e9
end

local function announce_port(port)
    print(port)
    io.stdout:flush()
end

local function be_greedy()
    while true do
        local text = ""
        for _ = 1, 200 do
            text = text .. "x"
        end
        runtime.pause()
    end
end

local function measure(meter, workload)
    local before = meter()
    assert(workload(count, width) == count, "the workload did not do all its work")
    return (meter() - before) / count
end

local function main()
    if name == "greedy_echo" then
        runtime.start(be_greedy)
        return runtime.echo(announce_port)
    elseif name == "echo" then
        return runtime.echo(announce_port)
    elseif name == "startup" then
        return runtime.spawn(1, 1)
    end
    -- A real program has a socket open, which its loop has to poll.
    runtime.start(runtime.echo, function() end)
    runtime.pause()
    if name == "memory" then
        return measure(resident_bytes, runtime.put_to_sleep)
    elseif name == "pool_rounds" then
        return measure(runtime.real_nanoseconds, runtime.pool_rounds(width))
    elseif name == "timeout" then
        assert(runtime.put_to_sleep(width) == width)
        width = 100
    end
    return measure(cpu_nanoseconds, runtime[name])
end

runtime.run(function()
    print(main())
    os.exit(0) -- rather than wait for the sleepers
end)
