local plugin = require "plugin"
local wk = require "wakeful"
local support = require "support"

describe("a C module that does not link the binding", function()
  it("hands Lua a future of the same runtime, which a timeout can cancel", function()
    support.run_paused(function(elapsed)
      plugin.after(3)
      assert.equal("timeout", support.kind_of(wk.timeout, 2, plugin.after, 100))
      assert.equal(5, elapsed())
    end)
  end)

  it("delivers every result from its own threads, and waiting for one is no deadlock", function()
    local items = {}
    for index = 1, 100 do
      items[index] = { index, name = "item" }
    end
    assert.same(items, support.run(wk.map, items, plugin.echo, { limit = 10 }))
  end)

  it("raises a failure as a table, and misuse by name", function()
    local cycle = {}
    cycle[1] = cycle
    local problem = support.fails("contains itself", wk.run, plugin.echo, cycle)
    assert.same({ "error", "EINVAL" }, { problem.kind, problem.code })
    support.fails("plugin.after called outside a task", plugin.after, 1)
  end)
end)
