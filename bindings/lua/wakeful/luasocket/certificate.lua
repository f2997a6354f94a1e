-- LuaSec's certificate objects.
local wk, _, import = ...
local common = import "adapter/common"

local SUBJECT_ALTERNATIVE_NAME = "2.5.29.17"
local MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"

local methods = {}
local Certificate = {
  __index = methods,
  __tostring = function(self)
    return "X509 certificate: " .. self.fields.subject
  end,
}

function methods:pem()
  return self.fields.pem
end

function methods:digest(algorithm)
  algorithm = algorithm or "sha1"
  if algorithm ~= "sha1" and algorithm ~= "sha256" and algorithm ~= "sha512" then
    return nil, "digest algorithm not supported (" .. tostring(algorithm) .. ")"
  end
  return (wk.hash.digest(algorithm, self.fields.der):gsub(".", function(character)
    return ("%02x"):format(character:byte())
  end))
end

function methods:getsignaturename()
  return self.fields.signature
end

function methods:subject()
  return self.fields.subject_parts
end

function methods:issuer()
  return self.fields.issuer_parts
end

function methods:serial()
  return self.fields.serial
end

function methods:pubkey()
  return self.fields.public_key, self.fields.key_type, self.fields.key_bits
end

---@param time integer
---@return string as OpenSSL prints it
local function format_time(time)
  local date = os.date("!*t", time)
  return ("%s %2d %02d:%02d:%02d %d GMT"):format(MONTHS:sub(date.month * 3 - 2, date.month * 3),
    date.day, date.hour, date.min, date.sec, date.year)
end

function methods:notbefore()
  return format_time(self.fields.not_before)
end

function methods:notafter()
  return format_time(self.fields.not_after)
end

function methods:validat(time)
  time = common.check_number(time, 1, "validat")
  return self.fields.not_before <= time and time <= self.fields.not_after
end

function methods:extensions()
  local names, addresses = self.fields.dns_names, self.fields.ip_addresses
  return {
    [SUBJECT_ALTERNATIVE_NAME] = (names[1] or addresses[1]) and {
      name = "X509v3 Subject Alternative Name",
      dNSName = names[1] and names,
      iPAddress = addresses[1] and addresses,
    },
  }
end

---Names are always in UTF-8.
function methods.setencode(_, encoding)
  return encoding == "utf8" or encoding == "ai5"
end

---@param fields table? one of Wakeful's certificates
---@return table?
return function(fields)
  return fields and setmetatable({ fields = fields }, Certificate)
end
