-- `wk.test`, which makes a test case of a function that waits.
local wk, native = ...
local error, type = error, type
local protect, note_error, rethrow = native.protect, native.note_error, native.rethrow
local clock, on_error, run = wk.clock, wk.on_error, wk.run

function wk.test(fn, options)
  if type(fn) ~= "function" then
    native.misuse("bad argument #1 to wakeful.test (function expected, got " .. type(fn) .. ")")
  end
  native.check_options("paused", options)
  return function(...)
    local clock_mode, reports = native.clock_mode(), nil
    if options and options.paused then
      clock.pause()
    end
    local previous = on_error(function(_, report)
      reports = reports and reports .. "\n" .. report or report
    end)
    local ok, failure = protect(run, note_error, fn, ...)
    on_error(previous)
    native.clock_mode(clock_mode)
    if reports then
      error(ok and reports or reports .. "\nThe test itself failed too: " .. tostring(failure), 0)
    elseif not ok then
      rethrow(failure)
    end
  end
end
