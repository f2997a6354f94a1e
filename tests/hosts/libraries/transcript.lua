-- What the scripts that run on both the real thing and ours share. Their output must be the same.
local transcript = {}

local state = tonumber(arg[1]) % 2147483646 + 1

--- From `least` to `most`. Lua's own generator differs between versions.
function transcript.random(least, most)
  state = state * 48271 % 2147483647
  return least + math.floor(state / 7) % (most - least + 1)
end

function transcript.choose(...)
  return (select(transcript.random(1, select("#", ...)), ...))
end

--- Up to `longest` characters of `alphabet`, or any bytes.
function transcript.text(longest, alphabet)
  local characters = {}
  for index = 1, transcript.random(0, longest) do
    local place = transcript.random(1, alphabet and #alphabet or 256)
    characters[index] = alphabet and alphabet:sub(place, place) or string.char(place - 1)
  end
  return table.concat(characters)
end

local function spell(value)
  if type(value) == "string" then
    return '"' .. value:gsub("[^ -~]", function(character)
      return "\\" .. character:byte()
    end) .. '"'
  elseif type(value) == "table" then
    local fields = {}
    for key, item in pairs(value) do
      fields[#fields + 1] = tostring(key) .. "=" .. spell(item)
    end
    table.sort(fields)
    return "{" .. table.concat(fields, " ") .. "}"
  end
  return tostring(value)
end

--- Prints a label and every value, trailing nils too.
function transcript.show(label, ...)
  local words = { label .. ":" }
  for index = 1, select("#", ...) do
    words[index + 1] = spell((select(index, ...)))
  end
  io.stdout:write(table.concat(words, " "), "\n")
  return ...
end

--- Prints whether the call raises.
function transcript.raises(label, fn, ...)
  transcript.show(label .. " raises", not pcall(fn, ...))
end

return transcript
