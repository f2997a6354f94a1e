-- ngx's functions on strings: hashes, base64, URIs, SQL literals and dates.
local wk, native, import = ...
local common = import "adapter/common"
local byte, char, floor, concat = string.byte, string.char, math.floor, table.concat
local misuse = native.misuse

local text = {}

---@param value any
---@return string
local function to_text(value)
  return value == nil and "" or type(value) == "number" and native.flatten(value) or tostring(value)
end

---@param digest string?
---@param message string?
---@return string
local function check_digest(digest, message)
  return digest or misuse("ngx's hashes come from OpenSSL: " .. message)
end

---@param format string
---@return table<string, string> the text for each byte
local function spell_bytes(format)
  local spellings = {}
  for code = 0, 255 do
    spellings[char(code)] = format:format(code)
  end
  return spellings
end

local HEX, ESCAPES = spell_bytes "%02x", spell_bytes "%%%02X"

function text.md5_bin(data)
  return check_digest(wk.hash.digest("md5", to_text(data)))
end

function text.md5(data)
  return (text.md5_bin(data):gsub(".", HEX))
end

function text.sha1_bin(data)
  return check_digest(wk.hash.digest("sha1", to_text(data)))
end

function text.hmac_sha1(key, data)
  key, data = common.check_string(key, 1, "hmac_sha1"), common.check_string(data, 2, "hmac_sha1")
  return check_digest(wk.hash.hmac("sha1", key, data))
end

text.crc32_short, text.crc32_long = native.crc32, native.crc32

local ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
local DIGITS, VALUES = {}, {}
for place, digit in ALPHABET:gmatch "()(.)" do
  DIGITS[place - 1], VALUES[byte(digit)] = byte(digit), place - 1
end

---@param group string one to three bytes
---@return string
local function encode_group(group)
  local first, second, third = byte(group, 1, 3)
  local bits = first * 65536 + (second or 0) * 256 + (third or 0)
  local high, low = floor(bits / 4096), bits % 4096
  local digits =
    char(DIGITS[floor(high / 64)], DIGITS[high % 64], DIGITS[floor(low / 64)], DIGITS[low % 64])
  return third and digits or digits:sub(1, #group + 1)
end

---@param group string two to four digits
---@return string
local function decode_group(group)
  local first, second, third, fourth = byte(group, 1, 4)
  local bits = (VALUES[first] * 64 + VALUES[second]) * 4096
    + (VALUES[third] or 0) * 64
    + (VALUES[fourth] or 0)
  return char(floor(bits / 65536), floor(bits / 256) % 256, bits % 256):sub(1, #group - 1)
end

function text.encode_base64(data, no_padding)
  if no_padding ~= nil and type(no_padding) ~= "boolean" then
    common.bad_argument(2, "encode_base64", "boolean expected, got " .. type(no_padding))
  end
  local digits = to_text(data):gsub("..?.?", encode_group)
  return no_padding and digits or digits .. ("="):rep(-#digits % 4)
end

function text.decode_base64(encoded)
  if type(encoded) ~= "string" then
    misuse "string argument only"
  end
  local digits = encoded:match "^[^=]*"
  if #digits % 4 == 1 or digits:find "[^A-Za-z0-9+/]" then
    return nil
  end
  return (digits:gsub("...?.?", decode_group))
end

-- What is escaped in a whole URI, in a component of one, and in a query's names and values.
local UNSAFE_IN_URI = "[^!\"$&-=>@-~]"
local UNSAFE_IN_COMPONENT = "[^A-Za-z0-9!'()*._~-]"

function text.escape_uri(value, kind)
  if kind ~= nil and kind ~= 0 and kind ~= 2 then
    common.bad_argument(2, "escape_uri", "the type must be 0 or 2")
  end
  return (to_text(value):gsub(kind == 0 and UNSAFE_IN_URI or UNSAFE_IN_COMPONENT, ESCAPES))
end

---@param digits string
---@return string
local function from_hex(digits)
  return char(tonumber(digits, 16))
end

function text.unescape_uri(value)
  return (to_text(value):gsub("%+", " "):gsub("%%(%x%x)", from_hex))
end

---@param fields string[]
---@param name string
---@param value any
local function add_field(fields, name, value)
  if value == true then
    fields[#fields + 1] = name
  elseif type(value) == "string" or type(value) == "number" then
    fields[#fields + 1] = name .. "=" .. text.escape_uri(value)
  elseif value ~= false then
    misuse("attempt to use " .. type(value) .. " as query arg value")
  end
end

function text.encode_args(arguments)
  if type(arguments) ~= "table" then
    common.bad_argument(1, "encode_args", "table expected, got " .. type(arguments))
  end
  local fields = {}
  for name, value in pairs(arguments) do
    if type(name) ~= "string" then
      misuse "attempt to use a non-string key in the \"args\" option table"
    end
    for _, item in pairs(type(value) == "table" and value or { value }) do
      add_field(fields, text.escape_uri(name), item)
    end
  end
  return concat(fields, "&")
end

function text.decode_args(query, most)
  query, most = common.check_string(query, 1, "decode_args"), most or 100
  local arguments, count = {}, 0
  for field, after in (query .. "&"):gmatch "([^&]*)&()" do
    local name, sign, value = field:match "^([^=]*)(=?)(.*)$"
    name, value = text.unescape_uri(name), sign == "" or text.unescape_uri(value)
    local earlier = arguments[name]
    if type(earlier) == "table" then
      earlier[#earlier + 1] = value
    elseif name ~= "" then
      arguments[name] = earlier and { earlier, value } or value
    end
    count = count + 1
    if count == most and after <= #query + 1 then
      return arguments, "truncated"
    end
  end
  return arguments
end

local SQL_ESCAPES = {
  ["\0"] = "\\0",
  ["\b"] = "\\b",
  ["\n"] = "\\n",
  ["\r"] = "\\r",
  ["\t"] = "\\t",
  ["\26"] = "\\Z",
  ["\\"] = "\\\\",
  ["'"] = "\\'",
  ['"'] = '\\"',
}

function text.quote_sql_str(value)
  return "'" .. common.check_string(value, 1, "quote_sql_str"):gsub(".", SQL_ESCAPES) .. "'"
end

-- os.date would spell these in the locale's language.
local DAYS, MONTHS = "SunMonTueWedThuFriSat", "JanFebMarAprMayJunJulAugSepOctNovDec"

---@param time any
---@param name "http_time"|"cookie_time"
---@return string
local function format_date(time, name)
  local date = os.date("!*t", floor(common.check_number(time, 1, name)))
  local gap, year = " ", ("%04d"):format(date.year)
  if name == "cookie_time" then
    gap, year = "-", date.year > 2037 and year or year:sub(-2)
  end
  local month = MONTHS:sub(date.month * 3 - 2, date.month * 3)
  return ("%s, %02d%s %02d:%02d:%02d GMT"):format(DAYS:sub(date.wday * 3 - 2, date.wday * 3),
    date.day, gap .. month .. gap .. year, date.hour, date.min, date.sec)
end

function text.http_time(time)
  return format_date(time, "http_time")
end

function text.cookie_time(time)
  return format_date(time, "cookie_time")
end

---The days from 1970 to the first of a month, counting years from March so that leap days come
---last.
---@param year integer
---@param month integer 1 to 13
---@return integer
local function days_before(year, month)
  year, month = month < 3 and year - 1 or year, (month + 9) % 12
  local leap_days = floor(year / 4) - floor(year / 100) + floor(year / 400)
  return 365 * year + leap_days + floor((153 * month + 2) / 5) - 719468
end

---Takes the three forms of RFC 9110.
function text.parse_http_time(date)
  date = common.check_string(date, 1, "parse_http_time")
  local day, name, year, clock = date:match "^%a+, *(%d%d)[ -](%u%l%l)[ -](%d%d%d?%d?) (.*)"
  if not day then
    name, day, clock, year = date:match "^%a+ +(%u%l%l) +(%d%d?) (%S+) (%d%d%d%d)"
  end
  local place = day and MONTHS:find(name, 1, true)
  local hour, minute, second = (clock or ""):match "^([0-2]%d):([0-5]%d):([0-5]%d)"
  if not place or not hour or tonumber(hour) > 23 then
    return nil
  end
  local month = floor(place / 3) + 1
  year = tonumber(year) + (#year > 2 and 0 or tonumber(year) < 70 and 2000 or 1900)
  local days = days_before(year, month) + tonumber(day) - 1
  if days < 0 or days >= days_before(year, month + 1) then
    return nil
  end
  return ((days * 24 + tonumber(hour)) * 60 + tonumber(minute)) * 60 + tonumber(second)
end

return text
