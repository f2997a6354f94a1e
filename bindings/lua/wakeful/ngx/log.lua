-- ngx.log, which writes to standard error.
local _, native, import = ...
local common, settings = import "adapter/common", import "ngx/settings"

local NULL = native.get_null()

local log = {
  ---By their numbers.
  LEVELS = { [0] = "stderr", "emerg", "alert", "crit", "error", "warn", "notice", "info", "debug" },
  ---@type table<string, integer>
  NUMBERS = {},
}
for number, name in pairs(log.LEVELS) do
  log.NUMBERS[name] = number
end

---@return integer
function log.level()
  return log.NUMBERS[settings.log_level or "error"]
end

---@param level integer
function log.write(level, ...)
  if not log.LEVELS[level] then
    common.bad_argument(1, "log", "bad log level: " .. tostring(level))
  elseif level > log.level() then
    return
  end
  local parts = { ... }
  for index = 1, select("#", ...) do
    parts[index] = parts[index] == NULL and "null" or tostring(parts[index])
  end
  local caller = debug and debug.getinfo(2, "Sl")
  local is_script = caller and caller.currentline > 0 and not caller.source:find "^=wakeful/"
  local place = is_script and caller.short_src .. ":" .. caller.currentline .. ": " or ""
  local heading = os.date "%Y/%m/%d %H:%M:%S [" .. log.LEVELS[level] .. "] "
  io.stderr:write(heading .. place .. table.concat(parts) .. "\n")
end

return log
