local support = require "support"
local wk = require "wakeful"

describe("docs/lua-io.md #watch", function()
  it("has programs that print what their comments say", function()
    support.run(function()
      local count, can_watch = 0, select(3, wk.fs.watch "docs") ~= "ENOTSUP"
      for program in assert(wk.fs.read "docs/lua-io.md"):gmatch "```lua\r?\n(.-)```" do
        if (wk.tls.supported or not program:find "wk%.tls")
          and (can_watch or not program:find "wk%.fs%.watch") then
          local expected = ""
          for line in program:gmatch "%-%-> ([^\r\n]*)" do
            expected = expected .. line .. "\n"
          end
          local result = wk.process.run { support.interpreter, "-", stdin = program }
          assert.same({ code = 0, stdout = expected, stderr = "" }, result)
          count = count + 1
        end
      end
      assert.is_true(count >= 4)
    end)
  end)
end)
