-- The workloads for a peer that has no join and no channel, built as its users build them.

---@class bench.Primitives
---@field run fun(main: function)
---@field start fun(body: function, ...: any) starts a task
---@field pause fun() yields to the other tasks
---@field sleep fun(seconds: number)
---@field condition fun(): table an object with `wait` and `signal`
---@field batches? fun(count: integer, width: integer, body: function): integer

--- Adds the workloads to `peer`, and gives it back.
---@param peer bench.Primitives
return function(peer)
    local start, pause, sleep = peer.start, peer.pause, peer.sleep

    function peer.batches(count, width, body)
        local done, running, all_ended = 0, 0, peer.condition()
        local function task(index)
            local operations = body(index)
            done, running = done + operations, running - 1
            if running == 0 then
                all_ended:signal()
            end
        end
        while done < count do
            running = width
            for index = 1, width do
                start(task, index)
            end
            all_ended:wait()
        end
        return done
    end

    function peer.spawn(count, width)
        return peer.batches(count, width, function()
            pause()
            return 1
        end)
    end

    function peer.yield(count, width)
        return peer.batches(count, width, function()
            for _ = 1, count / width do
                pause()
            end
            return count / width
        end)
    end

    function peer.timers(count, width)
        return peer.batches(count, width, function(index)
            sleep((1 + index % 50) / 1000)
            return 1
        end)
    end

    local function channel()
        local slot, filled, emptied = nil, peer.condition(), peer.condition()
        local function send(value)
            while slot do
                emptied:wait()
            end
            slot = value
            filled:signal()
        end
        local function receive()
            while not slot do
                filled:wait()
            end
            local value = slot
            slot = nil
            emptied:signal()
            return value
        end
        return send, receive
    end

    function peer.pingpong(count)
        local ping, pinged = channel()
        local pong, ponged = channel()
        start(function()
            for _ = 1, count do
                pong(pinged())
            end
        end)
        for ball = 1, count do
            ping(ball)
            assert(ponged() == ball)
        end
        return count
    end

    function peer.put_to_sleep(count)
        local asleep = 0
        local function sleeper()
            asleep = asleep + 1
            sleep(3600)
        end
        for _ = 1, count do
            start(sleeper)
        end
        while asleep < count do
            pause()
        end
        return asleep
    end

    return peer
end
