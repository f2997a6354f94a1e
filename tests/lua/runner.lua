-- Runs spec files under busted. Its own dependencies do not load on Lua 5.5 or on Windows, so there
-- the part of its interface that the specs use is provided here, on top of the same luassert.
--
-- A tag in the name of a test or a group says that it needs something that Windows lacks.
local support = require "support"

local lacking = {
  "#devices", "#shell", "#signals", "#tools", "#unix", "#watch",
  -- Windows has these, and Wine 8 does not.
  "#links", "#options", "#reset", "#unlink",
}

if _VERSION ~= "Lua 5.5" and not support.is_windows and not os.getenv "WAKEFUL_TEST_CROSS" then
  return require "busted.runner" { standalone = false }
end

if support.is_windows then
  require("helper").leave_console()
end

local failures, passes, skips = 0, 0, 0
local groups, finalizers = {}, {}

local function attempt(name, fn)
  local ok, problem = xpcall(fn, function(raised)
    return debug.traceback(tostring(raised), 2)
  end)
  if not ok then
    failures = failures + 1
    print(("FAILED %s\n%s\n"):format(name, problem))
  end
  return ok
end

local function run_all(name, list)
  for _, fn in ipairs(list) do
    attempt(name, fn)
  end
end

local function adder(field)
  return function(fn)
    table.insert(groups[#groups][field], fn)
  end
end

local function is_skipped(name)
  for _, tag in ipairs(support.is_windows and lacking or {}) do
    if name:find(tag, 1, true) then
      skips = skips + 1
      print("SKIPPED " .. name)
      return true
    end
  end
  return false
end

local function describe(name, body)
  if is_skipped(name) then
    return
  end
  local outer = groups[#groups]
  local group = { name = outer and outer.name .. " " .. name or name, before = {}, after = {} }
  group.teardown = {}
  table.insert(groups, group)
  attempt(group.name, body)
  run_all(group.name, group.teardown)
  table.remove(groups)
end

local function it(name, body)
  if is_skipped(name) then
    return
  end
  name, finalizers = groups[#groups].name .. " " .. name, {}
  if support.is_windows then
    print(name) -- so that a hang shows where it is
    io.stdout:flush()
  end
  for _, group in ipairs(groups) do
    run_all(name, group.before)
  end
  passes = passes + (attempt(name, body) and 1 or 0)
  run_all(name, finalizers)
  for depth = #groups, 1, -1 do
    run_all(name, groups[depth].after)
  end
end

local interface = {
  assert = require "luassert",
  describe = describe,
  it = function(name, body)
    local reason = os.getenv "WAKEFUL_TEST_QEMU" and require("not_under_qemu")[name]
    if reason then
      print(("SKIPPED under qemu, since %s: %s"):format(reason, name))
    else
      it(name, body)
    end
  end,
  before_each = adder "before",
  after_each = adder "after",
  teardown = adder "teardown",
  setup = function(fn)
    fn()
  end,
  finally = function(fn)
    table.insert(finalizers, fn)
  end,
}
setmetatable(interface, { __index = _G })

for _, path in ipairs(arg) do
  describe(path, assert(loadfile(path, "t", interface)))
end
print(("%d passed, %d failed, %d skipped"):format(passes, failures, skips))
os.exit(failures == 0 and passes + skips > 0, true)
