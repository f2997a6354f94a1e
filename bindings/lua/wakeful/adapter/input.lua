-- The reads of both adapters, on a buffer in front of the stream.
--
-- One call of the stream usually brings a whole reply, which is then taken apart without leaving
-- Lua. A read that fails consumes nothing, and nothing here raises. The end of the stream is the
-- failure "EEOF".
local concat, find, gsub, sub = table.concat, string.find, string.gsub, string.sub
local byte, huge = string.byte, math.huge

---@class wakeful.adapter.Input
---@field data string what has come; the bytes before `at` have been read
---@field at integer
---@field fill fun(self: wakeful.adapter.Input): string?, any, string? waits for more bytes

local input = {}

---@param self wakeful.adapter.Input
---@return integer
local function size(self)
  return #self.data - self.at + 1
end

---Consumes `count` bytes, which are there, and `skipped` more.
---@param self wakeful.adapter.Input
---@param count integer
---@param skipped integer
---@return string
local function take(self, count, skipped)
  local data, at = self.data, self.at
  if at + count + skipped > #data then
    self.data, self.at = "", 1
  else
    self.at = at + count + skipped
  end
  return sub(data, at, at + count - 1)
end

---Goes on from `chunk`. The parts are joined once, so that the time stays linear.
---@return true?, any message, string? code
local function gather_parts(self, wanted, delimiter, chunk)
  local tail = sub(self.data, self.at)
  local parts, total, message, code = { tail }, #tail, nil, nil
  while chunk do
    parts[#parts + 1], total = chunk, total + #chunk
    tail = delimiter and sub(tail, -#delimiter) .. chunk
    if total >= wanted or delimiter and find(tail, delimiter, 1, true) then
      break
    end
    chunk, message, code = self:fill()
  end
  self.data, self.at = concat(parts), 1
  if not chunk then
    return nil, message, code or "EEOF"
  end
  return true
end

---Adds to the buffer until it holds `wanted` bytes or `delimiter`.
---@param self wakeful.adapter.Input
---@param wanted number
---@param delimiter string?
---@return true?, any message, string? code
local function gather(self, wanted, delimiter)
  local chunk, message, code = self:fill()
  if not chunk then
    return nil, message, code or "EEOF"
  end
  local is_enough = #chunk >= wanted or delimiter and find(chunk, delimiter, 1, true)
  if is_enough and self.data == "" then
    self.data = chunk
    return true
  end
  return gather_parts(self, wanted, delimiter, chunk)
end

input.size, input.take, input.gather = size, take, gather

---Both interfaces leave every carriage return out of a line.
---@param line string
---@return string
local function without_returns(line)
  return find(line, "\r", 1, true) and gsub(line, "\r", "") or line
end

---Apart from the wait, so that LuaJIT can compile it.
---@param self wakeful.adapter.Input
---@return string? line nil if the buffer holds none
local function take_line(self)
  local data, at = self.data, self.at
  local stop = find(data, "\n", at, true)
  if not stop then
    return nil
  end
  local ending = stop > at and byte(data, stop - 1) == 13 and 2 or 1
  return (without_returns(take(self, stop - at + 1 - ending, ending)))
end

---@param self wakeful.adapter.Input
---@return string?, any message, string? code
function input.line(self)
  local line = self.data ~= "" and take_line(self)
  if line then
    return line
  end
  local ok, message, code = gather(self, huge, "\n")
  if not ok then
    return nil, message, code
  end
  return take_line(self)
end

---@param self wakeful.adapter.Input
---@param count number
---@return string?, any message, string? code
function input.count(self, count)
  if size(self) < count then
    local ok, message, code = gather(self, count)
    if not ok then
      return nil, message, code
    end
  end
  return take(self, count, 0)
end

---Consumes what a read that has failed leaves as its partial result.
---@param self wakeful.adapter.Input
---@param is_line boolean?
---@return string
function input.rest(self, is_line)
  local rest = take(self, size(self), 0)
  return is_line and without_returns(rest) or rest
end

return input
