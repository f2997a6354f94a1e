-- TLS contexts for both adapters, whose interfaces describe one anew for each connection.
local wk, _, import = ...
local common = import "adapter/common"

local MOST_CONTEXTS = 32
local FILE_OPTIONS = { ca = true, certificate = true, key = true }

local tls = {}

-- Reading a list of authorities takes tens of milliseconds, so contexts are kept.
local contexts, count = {}, 0

---@param path string
---@return string
local function contents_of(path)
  local file = io.open(path, "rb")
  local contents = file and file:read "*a"
  if file then
    file:close()
  end
  return contents or ""
end

---Text that differs whenever the settings do. It includes the files that they name, so that a
---renewed certificate is noticed.
---@param settings table
---@return string
local function describe(settings)
  local lines = {}
  for name, value in pairs(settings) do
    local text = type(value) == "table" and describe(value) or tostring(value)
    if FILE_OPTIONS[name] and not text:find("-----BEGIN ", 1, true) then
      text = text .. "\n" .. contents_of(text)
    end
    lines[#lines + 1] = name .. " " .. #text .. " " .. text
  end
  table.sort(lines)
  return table.concat(lines)
end

---@param role "client"|"server"
---@param settings table as for wk.tls.client
---@return any context, string? message
function tls.context(role, settings)
  local key = role .. describe(settings)
  if not contexts[key] then
    -- Both interfaces return a failure for settings that do not fit together.
    local returned, context, message = pcall(wk.tls[role], settings)
    if not (returned and context) then
      return nil, context or message
    elseif count == MOST_CONTEXTS then
      contexts, count = {}, 0
    end
    contexts[key], count = context, count + 1
  end
  return contexts[key]
end

---The names for a client's start_tls. A library that gives no server name means the host that it
---connected to. If that is an address, programs with authorities of their own count on only the
---chain being checked. With the system's, that would let anyone pass who owns a domain.
---@param server_name string?
---@param host string?
---@param checks_address any
---@return {host: string|false, server_name: string|false}
function tls.names(server_name, host, checks_address)
  if server_name and server_name ~= "" then
    return { host = server_name, server_name = not common.family_of(server_name) and server_name }
  end
  local is_checked = host and (checks_address or not common.family_of(host))
  return { host = is_checked and host or false, server_name = false }
end

return tls
