-- The modules through which OpenResty's libraries reach certificates, by their names.
local wk, _, import = ...
local common = import "adapter/common"

local ssl, openssl = {}, {}

function ssl.parse_pem_cert(pem)
  local certificate, message = wk.tls.certificate(pem)
  return certificate and { certificate = pem }, message
end

function ssl.parse_pem_priv_key(pem)
  pem = common.check_string(pem, 1, "parse_pem_priv_key")
  if not pem:find "%-%-BEGIN [%u ]*PRIVATE KEY%-%-" then
    return nil, "the text holds no private key in PEM format"
  end
  return { key = pem }
end

local Certificate, Session = {}, {}
Certificate.__index, Session.__index = Certificate, Session

function Certificate:to_PEM()
  return self.pem
end

function Certificate:get_signature_name()
  return self.signature
end

function Session:get_peer_certificate()
  local certificate = self.stream:peer_certificate()
  return certificate and setmetatable(certificate, Certificate)
end

---What pgmoon's SCRAM login needs of lua-resty-openssl, whose own function reads nginx's memory.
function openssl.from_socket(socket)
  local connection = socket.connection
  if not (connection and connection.identity) then
    return nil, "the socket has no TLS"
  end
  return setmetatable({ stream = connection.stream }, Session)
end

return { ["ngx.ssl"] = ssl, ["resty.openssl.ssl"] = openssl }
