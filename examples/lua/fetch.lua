-- Fetches URLs, a few at a time and each within a time limit, and prints their status and size.
-- Usage: [LIMIT=8] [TIMEOUT=10] lua fetch.lua URL...
local wk = require "wakeful"

local LIMIT = tonumber(os.getenv "LIMIT" or 8)
local TIMEOUT = tonumber(os.getenv "TIMEOUT" or 10)
local DEFAULT_PORTS = { http = 80, https = 443 }

---@param url string
---@return string summary
local function fetch(url)
  local scheme, authority, path = url:match "^(https?)://([^/%s]+)(%S*)$"
  if not scheme then
    error("not an http or https URL", 0)
  end
  local host, port = authority:match "^%[?(.-)%]?:(%d+)$"
  host, port = host or authority:match "^%[?(.-)%]?$", tonumber(port or DEFAULT_PORTS[scheme])

  local connection, problem
  if scheme == "https" then
    connection, problem = wk.tls.connect(host, port, { allow_truncation = true })
  else
    connection, problem = wk.tcp.connect(host, port)
  end
  if not connection then
    error(problem, 0)
  end
  wk.defer(function()
    connection:close()
  end)

  connection:write("GET ", path == "" and "/" or path, " HTTP/1.0\r\nHost: ", authority, "\r\n\r\n")
  local response, failure = connection:read "a"
  local status, body = (response or ""):match "^HTTP/%S+ (%d+).-\r\n\r\n(.*)$"
  if not status then
    error(failure or "not an HTTP response", 0)
  end
  return ("%s, %d bytes"):format(status, #body)
end

local all_fetched = true
local summaries = wk.run(wk.map, arg, function(url)
  local ok, summary = wk.pcall(wk.timeout, TIMEOUT, fetch, url)
  all_fetched = all_fetched and ok
  return url .. ": " .. summary
end, { limit = LIMIT })

print(table.concat(summaries, "\n"))
os.exit(all_fetched and 0 or 1)
