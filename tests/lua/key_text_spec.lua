-- Error messages end up in logs, so they must not hold a key.
local io_support = require "io_support"
local support = require "support"
local wk = require "wakeful"

describe("an error", function()
  it("does not repeat a key that was given in place of a path", function()
    local key = "-----BEGIN PRIVATE KEY-----\nSECRET\n-----END PRIVATE KEY-----\n"
    local messages = { (select(2, support.run(wk.fs.read, key))) }
    if wk.tls.supported then
      messages[2] = io_support.failure("ETLS", wk.tls.server { certificate = key })
      messages[3] = io_support.failure("ETLS", wk.tls.client { ca = key })
    end
    for _, message in ipairs(messages) do
      assert.is_nil(message:find "SECRET")
      assert.matches("not shown", message)
    end
  end)
end)
