-- What the I/O specs share.
local assert = require "luassert"
local support = require "support"
local wk = require "wakeful"

local io_support = {}

--- Asserts that the values after `code` are nil, a message and that code; gives the message.
function io_support.failure(code, result, message, actual)
  assert.is_nil(result)
  assert.equal(code, actual, message)
  assert.is_string(message)
  return message
end

--- Closes `object` when the innermost task, scope or timeout ends. Takes a call's results.
function io_support.owned(object, message)
  assert(object, message)
  wk.defer(function()
    object:close()
  end)
  return object
end

local owned = io_support.owned

--- A directory that is removed when the innermost task ends.
function io_support.directory()
  local path = assert(wk.fs.tmpdir())
  wk.defer(function()
    assert(wk.fs.remove(path, { recursive = true }))
  end)
  return path
end

--- A listener on loopback, and its port.
function io_support.listen(options)
  local server = owned(wk.tcp.listen("127.0.0.1", 0, options))
  local _, port = server:address()
  return server, port
end

--- The two ends of a TCP connection.
function io_support.connection()
  local server, port = io_support.listen()
  return owned(wk.tcp.connect("127.0.0.1", port)), owned(server:accept())
end

--- Has a command run without the sanitizer that the suite may have been started with.
function io_support.foreign(command)
  command.env = { LD_PRELOAD = false }
  return command
end

--- Runs Lua source in a new interpreter, with `wk` defined. `command` may add options.
function io_support.script(source, command)
  command = command or {}
  command[1], command[2] = support.interpreter, "-e"
  command[3] = 'local wk = require "wakeful" ' .. source
  return command
end

return io_support
