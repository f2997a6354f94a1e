-- What ngx has beside sockets. Arguments: a seed.
local transcript = require "transcript"
local show, raises, random, choose, text =
  transcript.show, transcript.raises, transcript.random, transcript.choose, transcript.text

local base64, semaphore = require "ngx.base64", require "ngx.semaphore"

local function sorted_fields(query)
  local fields = {}
  for field in query:gmatch "[^&]+" do
    fields[#fields + 1] = field
  end
  table.sort(fields)
  return fields
end

for _ = 1, 60 do
  local bytes = text(40)
  show("hashes", ngx.md5(bytes), ngx.md5_bin(bytes), ngx.sha1_bin(bytes))
  show("sums", ngx.hmac_sha1(text(80), bytes), ngx.crc32_short(bytes), ngx.crc32_long(bytes))
  show("base64", ngx.encode_base64(bytes, choose(true, false)), base64.encode_base64url(bytes))
  show("decoded", ngx.decode_base64(text(9, "Aaz09+/=== ")))
  show("round trip", ngx.decode_base64(ngx.encode_base64(bytes)))
  show("base64url", base64.decode_base64url(text(6, "Aaz09-_+")))
  show("escaped", ngx.escape_uri(bytes), ngx.escape_uri(bytes, 0), ngx.quote_sql_str(bytes))
  show("unescaped", ngx.unescape_uri(text(6, "a+ ") .. ngx.escape_uri(bytes) .. text(3, "%zg")))
  show("arguments", ngx.decode_args(text(16, "ab==&&+"), choose(100, 0, 2)))
  local query = { [text(4) .. "k"] = bytes, on = choose(true, false), list = { 1, text(3), true } }
  show("query", sorted_fields(ngx.encode_args(query)))
  local time = random(0, 2000000) * 1999
  show("dates", ngx.http_time(time), ngx.cookie_time(time))
  show("parsed", ngx.parse_http_time(ngx.http_time(time)))
end
for _, date in ipairs {
  "Sunday, 06-Nov-94 08:49:37 GMT",
  "Sun Nov  6 08:49:37 1994",
  "Mon, 29 Feb 2021 00:00:00 GMT",
  "yesterday",
} do
  show(date, ngx.parse_http_time(date))
end
show("not strings", ngx.md5(nil), ngx.md5(12), ngx.encode_base64(1.5), ngx.escape_uri(nil))
raises("function in a query", ngx.encode_args, { name = print })

local PATTERNS =
  { "a+", "(a)(b)?", "(?<first>[ab])(c)?(\\s*)", "^b", "c$", "b*", "", "A.B", "(x)|c" }
for _ = 1, 120 do
  local subject, pattern = text(10, "abc \n"), PATTERNS[random(1, #PATTERNS)]
  local options = choose("", "jo", "i", "m", "s", "is", "a", "u")
  local context = { pos = random(1, #subject + 1) }
  show(pattern .. " " .. options, subject, ngx.re.match(subject, pattern, options))
  show("from a place", ngx.re.match(subject, pattern, options, context), context.pos)
  show("find", ngx.re.find(subject, pattern, options))
  show("sub", ngx.re.sub(subject, pattern, "[$0|${1}$$]", options))
  show("gsub", ngx.re.gsub(subject, pattern, function(captures)
    return #captures[0]
  end, options))
  for captures in ngx.re.gmatch(subject, pattern, options) do
    show("gmatch", captures)
  end
end
show("group", ngx.re.find("hello 1234", "([a-z]+) ([0-9]+)", "", nil, 2))
show("bad template", ngx.re.sub("a", "a", "$x"))
show("bad pattern", (ngx.re.match("a", "(")), type(select(2, ngx.re.match("a", "("))))
raises("bad flag", ngx.re.match, "a", "a", "?")

ngx.ctx.name = "shared"
local gate = semaphore.new()
local first = ngx.thread.spawn(function(...)
  show("runs at once", ngx.ctx.name, ...)
  return gate:wait(5), "first"
end, 1, nil)
local second = ngx.thread.spawn(function()
  return gate:wait(5), "second"
end)
local idle = ngx.thread.spawn(function()
  ngx.sleep(60)
end)
show("waiting", type(first), gate:count(), gate:wait(0))
show("post", gate:post(), ngx.thread.wait(idle, second, first))
show("again", ngx.thread.wait(first))
show("post", gate:post(3), ngx.thread.wait(second))
show("left", gate:count(), gate:wait(0), gate:wait(1), gate:wait(0.001))
show("kill", ngx.thread.kill(idle))
show("kill", ngx.thread.kill(idle))
show("ended", ngx.thread.kill(ngx.thread.spawn(function() end)))
show("failed", ngx.thread.wait(ngx.thread.spawn(function()
  error("on purpose", 0)
end)))

show("at", ngx.timer.at(0.002, function(...)
  show("timer", ngx.ctx.name, ngx.get_phase(), ...)
  gate:post()
end, "argument", nil))
show("pending", ngx.timer.pending_count(), gate:wait(5), ngx.timer.pending_count())
raises("no period", ngx.timer.every, 0, print)
raises("negative sleep", ngx.sleep, -1)

local generator = coroutine.wrap(function()
  ngx.sleep(0.001)
  coroutine.yield "after a wait"
end)
show("coroutine", generator())
local list = require "table.new"(2, 2)
list[1], list.name = 1, 2
require "table.clear"(list)
show("cleared", list, type(ngx.null), ngx.ERR, ngx.WARN, ngx.DEBUG, ngx.OK, ngx.config.subsystem)
show("statuses", ngx.HTTP_OK, ngx.HTTP_NOT_FOUND, ngx.HTTP_BAD_GATEWAY)
show("clock", math.abs(ngx.now() - os.time()) < 60, ngx.time() % 1 == 0, #ngx.utctime())
