local wk = require "wakeful"

describe("wk.tick with 200 ready jobs of 0.1 ms", function()
  it("stops within one job of a 1 ms budget each time, and names that job", function()
    local ran = 0
    for number = 1, 200 do
      wk.spawn_named("job " .. number .. ".", function()
        local deadline = wk.now() + 0.000101
        repeat
        until wk.now() >= deadline
        ran = ran + 1
      end)
    end
    while ran < 200 do
      local before = ran
      local busy, timeout, overran = wk.tick(0.001)
      assert.is_true(ran - before <= 10)
      if before < ran and ran < 200 then
        assert.same({ true, 0 }, { busy, timeout })
        assert.matches("job " .. ran .. ".", overran, 1, true)
      end
    end
  end)
end)
