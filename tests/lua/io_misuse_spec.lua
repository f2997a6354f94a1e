-- Calls every I/O function and method with wrong types, closed objects and finalized ones. The
-- arguments name no host, port, command, signal or file that a call could act on.
local support = require "support"
local wk = require "wakeful"

local SEED, CALLS_EACH = 20, support.is_stressed and 15 or 60

local TAKES_NOTHING = {
  ["wk.dns.hostname"] = true, ["wk.process.pid"] = true, ["wk.unix.datagram"] = true,
  ["wk.unix.pair"] = true, ["wk.unix.socket"] = true,
}

local function random_from(seed)
  return function(limit)
    seed = seed * 16807 % 2147483647
    return seed % limit + 1
  end
end

local function one_of_each_kind()
  local stream, other_end = wk.unix.pair()
  other_end:close()
  return {
    stream = stream,
    listener = assert(wk.tcp.listen("127.0.0.1", 0)),
    udp = assert(wk.udp.bind("127.0.0.1", 0)),
    socket = assert(wk.tcp.socket()),
    watch = assert(wk.signal.watch "HUP"),
    child = assert(wk.process.spawn { "true", stdin = "pipe" }),
    file = assert(wk.fs.open(support.is_windows and "NUL" or "/dev/null")),
  }
end

local function closed_objects()
  local objects = one_of_each_kind()
  for _, object in pairs(objects) do
    object:close()
  end
  objects.child:wait()
  return objects
end

--- Objects that a finalizer has brought back after their own finalizers ran.
local function finalized_objects()
  local revived
  wk.spawn(function()
    local objects = one_of_each_kind()
    objects.context = wk.tls.client { verify = false }
    objects.reviver = support.finalizer(function()
      revived, objects.reviver = objects, nil
    end)
  end):join()
  repeat
    collectgarbage()
  until revived
  collectgarbage()
  return revived
end

local function sorted_keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys)
  return keys
end

local function methods_of(object)
  return debug.getmetatable(object).__index
end

local function every_function(objects)
  local functions = { readable = wk.readable, writable = wk.writable, fdopen = wk.fdopen }
  local function add(prefix, from)
    for name, value in pairs(from) do
      functions[prefix .. "." .. name] = type(value) == "function" and value or nil
    end
  end
  for _, name in ipairs { "tcp", "unix", "udp", "dns", "fs", "process", "signal", "tls", "hash" } do
    add("wk." .. name, wk[name])
  end
  for kind, object in pairs(objects) do
    add(kind, methods_of(object))
  end
  -- With an empty argument these succeed, and have an effect or take long.
  functions["wk.fs.tmpdir"] = function(prefix, ...)
    return wk.fs.tmpdir(prefix ~= "" and prefix or false, ...)
  end
  functions["wk.tls.client"] = function(options, ...)
    local is_default = options == nil or type(options) == "table" and next(options) == nil
    return wk.tls.client(is_default and { verify = false } or options, ...)
  end
  functions["wk.tls.connect"] = function(host, port, options)
    return wk.tls.connect(host, port, options or { verify = false })
  end
  return functions
end

local function wrong_values(...)
  local raising = setmetatable({}, { __index = error, __len = error })
  local values = {
    true, false, -1, 0.5, 0 / 0, math.huge, -math.huge, 2 ^ 31 - 1, 2 ^ 53, 2 ^ 63,
    "", "a\0b", ("/x"):rep(5000), print, io.stdout, coroutine.create(random_from), raising,
    {}, { {} }, { "" }, { "", env = { true } }, { "", stdout = "x" }, { nonsense = 1 },
    { limit = -1 }, { permissions = "x" }, { alpn = { "" } }, { certificates = { 1 } },
    { key = "" }, { context = 1 }, { _handle = 1 },
  }
  for _, objects in ipairs { ... } do
    for _, kind in ipairs(sorted_keys(objects)) do
      values[#values + 1] = objects[kind]
    end
  end
  return values
end

describe("every I/O function", function()
  it("gives only errors for wrong types, and closed or finalized objects", function()
    support.run(function()
      local closed, finalized = closed_objects(), finalized_objects()
      local functions, values = every_function(closed), wrong_values(closed, finalized)
      local random = random_from(SEED)
      local names = sorted_keys(functions)
      assert.is_true(#names > 60)
      for _, name in ipairs(names) do
        local kind, refusals = name:match "^%a+", 0
        for call = 1, CALLS_EACH do
          local arguments = {}
          for i = 1, 4 do
            arguments[i] = values[random(#values + 8)]
          end
          if closed[kind] and call % 3 > 0 then
            arguments[1] = call % 3 == 1 and closed[kind] or finalized[kind]
          end
          local ok, result, message, code =
            wk.pcall(functions[name], support.unpack(arguments, 1, random(5) - 1))
          if ok and result == nil and message ~= nil then
            assert.matches("^E[%u%d]+$", code, name)
          end
          refusals = refusals + (ok and result and 0 or 1)
        end
        assert.is_true(refusals > 0 or TAKES_NOTHING[name], name)
      end
    end)
  end)

  it("of a closed object fails with ECLOSED, and of a finalized one raises", function()
    support.run(function()
      local closed, finalized = closed_objects(), finalized_objects()
      for kind, calls in pairs {
        stream = { "read", "read_some", "write", "shutdown", "address", "peer", "fileno" },
        file = { "read", "write" },
        listener = { "accept", "address" },
        udp = { "recv", "address", "readable", "peer", "fileno", "disconnect" },
        socket = { "listen", "address", "fileno" },
        watch = { "wait" },
      } do
        for _, method in ipairs(calls) do
          assert.equal("ECLOSED", select(3, closed[kind][method](closed[kind])), method)
          support.fails("closed", finalized[kind][method], finalized[kind])
        end
      end
    end)
  end)
end)
