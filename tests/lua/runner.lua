-- Runs spec files under busted. Its own dependencies do not load on Lua 5.5, so there the part of
-- its interface that the specs use is provided here, on top of the same luassert.
require "support"

if _VERSION ~= "Lua 5.5" and not os.getenv "WAKEFUL_TEST_CROSS" then
  return require "busted.runner" { standalone = false }
end

local failures, passes = 0, 0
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

local function describe(name, body)
  local outer = groups[#groups]
  local group = { name = outer and outer.name .. " " .. name or name, before = {}, after = {} }
  group.teardown = {}
  table.insert(groups, group)
  attempt(group.name, body)
  run_all(group.name, group.teardown)
  table.remove(groups)
end

local function it(name, body)
  name, finalizers = groups[#groups].name .. " " .. name, {}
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
print(("%d passed, %d failed"):format(passes, failures))
os.exit(failures == 0 and passes > 0, true)
