-- Crawls one site with LuaSocket's own socket.http, and prints each page's status. It fetches a few
-- pages at a time, each within a time limit, and tries again after a failure.
-- Usage: [LIMIT=8] [TIMEOUT=10] [PAGES=100] lua crawler.lua URL
require("wakeful.luasocket").install { verify = true }
local wk = require "wakeful"
local http, url = require "socket.http", require "socket.url"

local TIMEOUT = tonumber(os.getenv "TIMEOUT" or 10)
local PAGES = tonumber(os.getenv "PAGES" or 100)
local ATTEMPTS, FIRST_PAUSE = 3, 0.1

local start = assert(arg[1], "usage: lua crawler.lua URL")
local site = url.parse(start)
local connections = wk.semaphore(tonumber(os.getenv "LIMIT" or 8))

---@param address string
---@return string? body, integer|string status or what went wrong
local function fetch_once(address)
  local ok, body, status = wk.pcall(wk.timeout, TIMEOUT, http.request, address)
  if ok then
    return body, status
  elseif body.kind ~= "timeout" then
    error(body, 0)
  end
  return nil, "timeout"
end

---@param address string
---@return string? body, integer|string status
local function fetch(address)
  for attempt = 1, ATTEMPTS do
    local body, status = connections:with(fetch_once, address)
    if body and status < 500 or attempt == ATTEMPTS then
      return body, status
    end
    wk.sleep(FIRST_PAUSE * 2 ^ (attempt - 1))
  end
end

local seen, count = { [start] = true }, 1

---@param scope wakeful.Scope
---@param address string
local function visit(scope, address)
  local body, status = fetch(address)
  print(status .. " " .. address)
  for reference in (body or ""):gmatch 'href="([^"#]+)' do
    local link = url.absolute(address, reference)
    local parts = url.parse(link)
    local is_local = parts.scheme == site.scheme and parts.authority == site.authority
    if is_local and not seen[link] and count < PAGES then
      seen[link], count = true, count + 1
      scope:spawn(visit, scope, link)
    end
  end
end

wk.run(wk.scope, visit, start)
