local io_support = require "io_support"
local support = require "support"
local wk = require "wakeful"

local run, failure, owned, fs = support.run, io_support.failure, io_support.owned, wk.fs

local probe, _, refusal = run(fs.watch, ".")
if refusal == "ENOTSUP" then
  describe("wk.fs.watch in a build without inotify", function()
    it("says so", function()
      failure("ENOTSUP", run(fs.watch, "README.md"))
    end)
  end)
  return
end
probe:close()

local function touch(path)
  assert(io.open(path, "w")):close()
end

--- Calls `visit` for each change so far. A marker says when that is all.
local function drain(watcher, root, visit)
  touch(root .. "/marker")
  os.remove(root .. "/marker")
  while true do
    local path, what = assert(watcher:next())
    if path ~= root .. "/marker" then
      visit(path:sub(#root + 2), what)
    elseif what == "removed" then
      return
    end
  end
end

local function changes(watcher, root)
  local entries, log = support.log()
  drain(watcher, root, function(path, what)
    log(what .. " " .. path)
  end)
  return entries
end

describe("wk.fs.watch #watch", function()
  it("says what happened in a directory, and without `recursive` not below it", function()
    run(function()
      local root = io_support.directory()
      fs.mkdir(root .. "/below")
      local watcher = owned(fs.watch(root .. "/"))
      touch(root .. "/below/unseen")
      touch(root .. "/a\n\255")
      fs.write(root .. "/a\n\255", "x", { mode = "a" })
      fs.rename(root .. "/a\n\255", root .. "/b")
      fs.remove(root .. "/b")
      assert.same(
        { "created a\n\255", "modified a\n\255", "removed a\n\255", "created b", "removed b" },
        changes(watcher, root))
    end)
  end)

  it("follows directories that are made, renamed, moved in and moved out", function()
    run(function()
      local root, outside = io_support.directory(), io_support.directory()
      fs.mkdir(root .. "/old/deep", { parents = true })
      fs.symlink(outside, root .. "/link")
      local watcher = owned(fs.watch(root, { recursive = true }))
      fs.mkdir(root .. "/a/b", { parents = true })
      touch(root .. "/a/b/early")
      assert.same({ "created a", "created a/b", "created a/b/early" }, changes(watcher, root))
      fs.rename(root .. "/old", root .. "/a/new")
      assert.same({ "removed old", "created a/new", "created a/new/deep" }, changes(watcher, root))
      touch(root .. "/a/new/deep/file")
      assert.same({ "created a/new/deep/file" }, changes(watcher, root))
      fs.rename(root .. "/a", outside .. "/a")
      touch(outside .. "/a/b/unseen")
      assert.same({ "removed a" }, changes(watcher, root))
    end)
  end)

  it("follows a file that is replaced, and ends with its directory", function()
    run(function()
      local root = io_support.directory() .. "/inner"
      local path = root .. "/file"
      fs.mkdir(root)
      touch(path)
      local watcher = owned(fs.watch(path))
      for _ = 1, 2 do
        touch(root .. "/new")
        fs.rename(root .. "/new", path)
        assert.same({ path, "created" }, { watcher:next() })
      end
      fs.rename(root, root .. "2")
      assert.same({ path, "removed" }, { watcher:next() })
      failure("ENOENT", watcher:next())
      assert.matches("inner", failure("ENOENT", fs.watch(root)))
    end)
  end)

  it("loses nothing to a cancel, and wakes a waiter when it is closed", function()
    run(function()
      local root = io_support.directory()
      local watcher = owned(fs.watch(root))
      for number = 1, 30 do
        touch(root .. "/" .. number)
        local index, path
        repeat
          index, path = wk.race(wk.yield, function()
            return watcher:next()
          end)
        until index == 2
        assert.equal(root .. "/" .. number, path)
      end
      local waiter = wk.spawn(watcher.next, watcher)
      wk.yield()
      watcher:close()
      failure("ECLOSED", waiter:join())
    end)
  end)

  it("reports an overflow, and then watches the directories that came meanwhile", function()
    run(function()
      local root = io_support.directory()
      local files = { owned(io.open(root .. "/a", "w")), owned(io.open(root .. "/b", "w")) }
      local watcher = owned(fs.watch(root, { recursive = true }))
      for turn = 0, tonumber(fs.read "/proc/sys/fs/inotify/max_queued_events") do
        files[turn % 2 + 1]:write "x"
        files[turn % 2 + 1]:flush()
      end
      fs.mkdir(root .. "/missed")
      local path, what
      repeat
        path, what = watcher:next()
      until what ~= "modified"
      assert.same({ root, "overflow" }, { path, what })
      touch(root .. "/missed/seen")
      assert.same({ "created missed/seen" }, changes(watcher, root))
    end)
  end)

  it("names a directory that it cannot watch", function()
    run(function()
      local root = io_support.directory()
      local watcher = owned(fs.watch(root, { recursive = true }))
      local name = ("n"):rep(250)
      wk.process.run { "mkdir", "-p", (name .. "/"):rep(17), cwd = root }
      local _, what, code
      repeat
        _, what, code = watcher:next()
      until what ~= "created"
      assert.same({ "unwatched", "ENAMETOOLONG" }, { what, code })
    end)
  end)

  it("keeps a mirror of a tree true, however late it is read", function()
    local seed = tonumber(os.getenv "WAKEFUL_SEED" or 16)
    local function random(limit)
      seed = seed * 16807 % 2147483647
      return seed % limit + 1
    end
    local function list(root, prefix, found)
      for _, name in ipairs(fs.list(root .. "/" .. prefix) or {}) do
        found[prefix .. name] = true
        list(root, prefix .. name .. "/", found)
      end
      return found
    end
    run(function()
      local base = io_support.directory()
      local root, mirror = base .. "/in", {}
      fs.mkdir(root)
      fs.mkdir(base .. "/out")
      local function any_path()
        local path = random(6) == 1 and base .. "/out" or root
        for _ = 1, random(3) do
          path = path .. "/" .. random(2)
        end
        return path
      end
      local watcher = owned(fs.watch(root, { recursive = true }))
      for round = 1, tonumber(os.getenv "WAKEFUL_ROUNDS" or 40) do
        for _ = 1, random(20) do
          local action = random(8)
          if action <= 3 then
            fs.mkdir(any_path(), { parents = true })
          elseif action <= 7 then
            os.rename(any_path(), any_path())
          else
            fs.remove(any_path(), { recursive = true })
          end
        end
        drain(watcher, root, function(path, what)
          for known in pairs(what == "removed" and mirror or {}) do
            mirror[known] = known:sub(1, #path + 1) ~= path .. "/" or nil
          end
          mirror[path] = what ~= "removed" or nil
        end)
        assert.same(list(root, "", {}), mirror, "round " .. round)
      end
    end)
  end)
end)
