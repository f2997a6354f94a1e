-- Follows docs/lua-tutorial.md as a reader does: saves each file in turn, and runs each script.
local support = require "support"
local wk = require "wakeful"

describe("the tutorial", function()
  it("has scripts that print what their comments say", function()
    support.run(function()
      local folder = assert(wk.fs.tmpdir())
      wk.defer(function() wk.fs.remove(folder, { recursive = true }) end)
      local scripts = {}
      for source in assert(wk.fs.read "docs/lua-tutorial.md"):gmatch "```lua\r?\n(.-)```" do
        local name = assert(source:match "^%-%- ([%w_]+%.lua)")
        assert(wk.fs.write(folder .. "/" .. name, source))
        local expected = ""
        for line in source:gmatch "%-%-> ([^\r\n]*)" do
          expected = expected .. line .. "\n"
        end
        if expected ~= "" then
          local result = assert(wk.process.run {
            support.interpreter,
            "-e", ("package.path = %q .. package.path"):format(folder .. "/?.lua;"),
            folder .. "/" .. name,
          })
          local output = result.stdout:gsub("\t", " ")
          assert.same({ 0, expected, "" }, { result.code, output, result.stderr })
          scripts[#scripts + 1] = name
        end
      end
      assert.same({ "one.lua", "silent.lua", "retry_test.lua", "main.lua" }, scripts)
    end)
  end)
end)
