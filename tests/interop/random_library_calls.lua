-- Makes seeded random calls of one part of the standard library, and returns a line for each: the
-- call and its outcome. A safe state must give the same lines as one with Lua's own functions.
local part, seed, rounds = ...
math.randomseed(seed)
local random = math.random

local function pick(list)
  return list[random(list.n or #list)]
end

local function text(pieces, longest)
  local result = ""
  for _ = 1, random(0, longest) do
    result = result .. pick(pieces)
  end
  return result
end

local function show(...)
  local line = ""
  for index = 1, select("#", ...) do
    local value = select(index, ...)
    if type(value) == "table" then
      local items = {}
      for key = -2, 12 do
        items[key + 3] = rawget(value, key)
      end
      value = "{" .. show(table.unpack(items, 1, 15)) .. "}"
    elseif type(value) == "function" then
      value = "function"
    elseif type(value) == "string" then
      value = "'" .. value .. "'"
    end
    line = line .. tostring(value) .. " "
  end
  return line
end

local function try(fn, ...)
  return show(...) .. "-> " .. show(pcall(fn, ...)) .. "leaving " .. show(...)
end

local LETTERS = { "a", "a", "b", "b", "A", "1", " ", "(", ")", "]", "-", "^", "%", "\0", "\200" }
local ITEMS = {
  "a", "a", "b", ".", ".", "%a", "%A", "%d", "%s", "%w", "%p", "%l", "%u", "%x", "%c", "%g", "%z",
  "%%", "%(", "%]", "[ab]", "[^a]", "[a-b]", "[]]", "[^]]", "[%a-]", "[a-%]", "[-a]", "[\0-\200]",
  "*", "*", "+", "-", "?", "(a*)", "(.-)", "(.)", "()", "(", ")", "%1", "%2", "%0", "%b()", "%baa",
  "%f[a]", "%f[%W]", "^", "$", "\0", "[", "]", "%", "%b", "%f",
}
local POSITIONS = table.pack(nil, nil, nil, 1, 2, 5, 0, -1, -3, 20, -20, math.mininteger, "x")
local FAR = { math.maxinteger, math.mininteger, math.maxinteger - 1 }

local function position()
  return random(30) == 1 and pick(FAR) or random(-1, 8)
end

local function list()
  local items = {}
  for index = 1, random(0, 6) do
    items[index] = pick { "x", "yz", "", 1, 2.5, index, index, random(20) > 1 and "w" }
  end
  return items
end

---A table or, now and then, a stand-in that logs each access or something that is no table.
local function container(log)
  local items, kind = list(), random(10)
  if kind > 3 then
    return items
  end
  return kind == 1 and pick { "text", 1, false } or setmetatable({}, {
    __len = function() return #items end,
    __index = function(_, key)
      log[1] = log[1] .. " get " .. key
      return items[key]
    end,
    __newindex = function(_, key, value)
      log[1] = log[1] .. " set " .. key
      items[key] = value
    end,
  })
end

local parts = {}

function parts.patterns()
  local subject, pattern = text(LETTERS, 12), text(ITEMS, 4)
  if random(100) == 1 then
    subject = ("a"):rep(250)
    pattern = pick { ("a?"):rep(random(197, 202)), ("(a)"):rep(random(31, 34)) }
  end
  local replacement = pick {
    text({ "x", "%0", "%1", "%2", "%%", "%" }, 3),
    7,
    { a = "A", b = false, [1] = 2, [" "] = {} },
    function(first, second) return second or first ~= "a" and first end,
    random(20) > 1 and "",
  }
  local function collect(...)
    local line, iterate = "", string.gmatch(...)
    for _ = 1, 5 do
      line = line .. show(iterate()) .. "|"
    end
    return line
  end
  return try(string.find, subject, pattern, pick(POSITIONS), random(4) == 1)
    .. try(string.find, subject, text(LETTERS, 2), pick(POSITIONS), random(2) == 1)
    .. try(string.match, subject, pattern, pick(POSITIONS))
    .. try(collect, subject, pattern, pick(POSITIONS))
    .. try(string.gsub, subject, pattern, replacement, pick(POSITIONS))
end

function parts.tables()
  local log, first = { "" }, position()
  local last = pick { random(-1, 8), first, random(-1, 8) }
  local is_long = last > first and (last - first > 20 or last - first < 0)
  return try(table.insert, container(log), table.unpack({ position(), "new", 3 }, 1, random(0, 3)))
    .. try(table.remove, container(log), random(3) > 1 and position() or nil)
    .. try(table.move, container(log), first, is_long and math.maxinteger or last, position(),
      random(2) == 1 and container(log) or nil)
    .. try(table.concat, container(log), pick { "", ", ", 0 }, pick(POSITIONS), pick(POSITIONS))
    .. try(table.unpack, container(log), pick(POSITIONS), pick(POSITIONS))
    .. log[1]
end

function parts.strings()
  local conversions = { "%d", "%5.2f", "%s", "%-4s", "%q", "%x", "%%", "%c", "%g", "%", "%y", " " }
  local arguments = {}
  for index = 1, pick { 3, 70, 70 } do
    arguments[index] = pick { 65, 1.5, "7", text({ "\0", "\r", "1", '"', "\n", "\\", "\127" }, 6) }
  end
  return try(string.rep, text(LETTERS, 3), random(-1, 9), pick { "", "-", "+-", 5 })
    .. try(string.rep, "ab", pick(FAR))
    .. try(string.format, text(conversions, 5), table.unpack(arguments))
end

function parts.sort()
  local length, range = pick { 0, 1, 5, 50, 50, 5000 }, pick { 1, 3, 1000 }
  local ordered = { __lt = function(first, second) return first.key < second.key end }
  local make = pick {
    function() return random(range) end,
    function(index) return index end,
    function() return random(range) / 4 end,
    function() return tostring(random(range)) end,
    function() return pick { 1, 1.0, 0.0, -0.0 } end,
    function() return random(40) > 1 and 1 or "mixed" end,
    function(index) return setmetatable({ key = random(range), index = index }, ordered) end,
  }
  local items = {}
  for index = 1, length do
    items[index] = make(index)
  end
  -- Lua's own sort may choose random pivots in a long list, which shows in the order of ties.
  local shows_ties = type(items[1]) == "table" or type(items[2]) ~= type(items[3]) or items[1] == 0
  for index = 2, length do
    shows_ties = shows_ties or math.type(items[index]) ~= math.type(items[1]) or items[index] == 0
  end
  if shows_ties and length > 100 then
    return ""
  end
  local comparator = length < 100 and pick { false, math.ult, function(a, b) return b < a end }
  local outcome = show(pcall(table.sort, items, comparator or nil))
  for index, item in ipairs(items) do
    items[index] = tostring(type(item) == "table" and item.index or item)
  end
  return outcome .. table.concat(items, " ")
end

function parts.base()
  local source = text({ "return ", "x", " + 1", ", ", "...", "'", (" "):rep(700), "error 'e' " }, 5)
  local pieces = { source:sub(1, 3), source:sub(4), pick { "", true } }
  local function run(...)
    local chunk, problem = load(...)
    return chunk and show(pcall(chunk, 5)) or problem
  end
  local co = coroutine.create(function(...) return run(coroutine.yield(...)), error(source, 0) end)
  return try(run, source, pick { "=name", "@file", 1 }, "t", { x = 2 })
    .. try(run, source)
    .. try(run, function() return table.remove(pieces, 1) end)
    .. try(xpcall, pick { error, select, math.abs }, function(e) return show(e) end, 1, 2)
    .. try(pcall, table.unpack({ pick { error, select, false }, 1, 2 }, 1, random(0, 3)))
    .. show(coroutine.resume(co, 1, 2)) .. show(coroutine.resume(co, source))
    .. show(coroutine.close(co))
end

local lines = {}
for round = 1, rounds do
  -- Lua 5.4.4 blames the wrong argument of table.remove, and pcall goes by either of two names.
  lines[round] = parts[part]():gsub("#%d to 'table.remove'", ""):gsub("'wakeful%.", "'")
end
return lines
