---@meta
-- Files, processes and signals. A call that can fail returns nil, a message and a code.

---@class wakeful
local wk = {}

---@class wakeful.Stat
---@field type "file"|"directory"|"link"|"socket"|"fifo"|"device"
---@field size integer
---@field permissions integer
---@field uid integer
---@field gid integer
---@field links integer
---@field inode integer
---@field modified number seconds since 1970
---@field accessed number
---@field changed number

wk.fs = {}

--- Opens a file as a stream.
---@async
---@param path string
---@param mode? "r"|"w"|"a"|"x"|"r+"|"w+"|"a+"|"x+"|string "x" creates a file that must not exist
---@param options? { permissions: integer?, offset: integer? }
---@return wakeful.Stream? stream, string? message, string? code
function wk.fs.open(path, mode, options) end

--- Reads a whole file.
---@async
---@param path string
---@param options? { limit: integer? } 64 MiB by default
---@return string? data, string? message, string? code
function wk.fs.read(path, options) end

--- Writes a whole file, or with the mode "a" appends to it.
---@async
---@param path string
---@param data string
---@param options? { mode: "w"|"a"|"x"|nil, permissions: integer? }
---@return true? ok, string? message, string? code
function wk.fs.write(path, data, options) end

--- Replaces the file's contents atomically, and returns once they are on the disk.
---@async
---@param path string
---@param data string
---@param options? { permissions: integer? } for a file that does not exist yet
---@return true? ok, string? message, string? code
function wk.fs.replace(path, data, options) end

--- Copies a regular file.
---@async
---@param from string
---@param to string
---@param options? { mode: "w"|"x"|nil }
---@return true? ok, string? message, string? code
function wk.fs.copy(from, to, options) end

--- Describes a file, and follows a symbolic link.
---@async
---@param path string
---@return wakeful.Stat? facts, string? message, string? code
function wk.fs.stat(path) end

--- Describes a symbolic link itself.
---@async
---@param path string
---@return wakeful.Stat? facts, string? message, string? code
function wk.fs.lstat(path) end

--- The names in a directory, sorted.
---@async
---@param path string
---@return string[]? names, string? message, string? code
function wk.fs.list(path) end

--- Makes a directory. With `parents` it makes missing parents, and the directory may exist.
---@async
---@param path string
---@param options? { parents: boolean?, permissions: integer? }
---@return true? ok, string? message, string? code
function wk.fs.mkdir(path, options) end

--- Removes a file, a link or an empty directory; with `recursive`, also all that it holds.
---@async
---@param path string
---@param options? { recursive: boolean? }
---@return true? ok, string? message, string? code
function wk.fs.remove(path, options) end

--- Renames `from`, and replaces `to` if that exists.
---@async
---@param from string
---@param to string
---@return true? ok, string? message, string? code
function wk.fs.rename(from, to) end

--- Makes `path` a symbolic link to `target`.
---@async
---@param target string
---@param path string
---@return true? ok, string? message, string? code
function wk.fs.symlink(target, path) end

--- Returns the target of a symbolic link.
---@async
---@param path string
---@return string? target, string? message, string? code
function wk.fs.readlink(path) end

--- Returns the absolute path, with no link in it.
---@async
---@param path string
---@return string? absolute, string? message, string? code
function wk.fs.realpath(path) end

--- Sets a file's permissions.
---@async
---@param path string
---@param permissions integer such as tonumber("644", 8)
---@return true? ok, string? message, string? code
function wk.fs.chmod(path, permissions) end

--- Makes a private directory, whose path is `prefix` and six random characters.
---@async
---@param prefix? string by default in $TMPDIR or /tmp
---@return string? path, string? message, string? code
function wk.fs.tmpdir(prefix) end

---@alias wakeful.Change "created"|"modified"|"removed"|"overflow"|"unwatched"

--- The changes to a file or a directory.
---@class wakeful.Watcher
local Watcher = {}

--- Waits for the next change. A cancelled call loses none.
---@async
---@return string? path
---@return wakeful.Change|string what on a failure, the message
---@return string? code of a failure, or of why a directory is unwatched
function Watcher:next() end

--- Stops watching. Waiting and later calls fail with "ECLOSED".
---@return true
function Watcher:close() end

--- Watches a file or a directory, from when it returns.
---@async
---@param path string
---@param options? { recursive: boolean? }
---@return wakeful.Watcher? watcher, string? message, string? code
function wk.fs.watch(path, options) end

--- A stream on a pipe is closed once the child has it.
---@alias wakeful.Stdio "inherit"|"pipe"|"null"|wakeful.Stream|file*|integer

--- A program and its arguments, with options.
---@class wakeful.Command
---@field [integer] string|number
---@field cwd? string
---@field env? table<string, string|number|false> changes to ours; false removes
---@field clear_env? boolean
---@field group? boolean lead a process group, all of which a kill reaches
---@field stdout? wakeful.Stdio
---@field stderr? wakeful.Stdio|"stdout"

---@class wakeful.RunCommand: wakeful.Command
---@field stdin? string|wakeful.Stream|file*|integer a string is the data to feed it
---@field grace? number seconds from TERM to KILL after a cancel: 2 by default
---@field limit? integer on each output: 64 MiB by default

---@class wakeful.SpawnCommand: wakeful.Command
---@field stdin? wakeful.Stdio

---@class wakeful.Exit
---@field code? integer nil if a signal ended it
---@field signal? integer

--- It has neither `code` nor `signal` if the host has reaped the child and its exit code is lost.
---@class wakeful.Output: wakeful.Exit
---@field stdout? string
---@field stderr? string

--- A child process, with a stream for each of its pipes.
---@class wakeful.Child
---@field pid integer
---@field stdin? wakeful.Stream
---@field stdout? wakeful.Stream
---@field stderr? wakeful.Stream
local Child = {}

--- Waits for the child's end. A cancel leaves it running.
---@async
---@return wakeful.Exit? exit, string? message, string? code
function Child:wait() end

--- Sends a signal, unless the child has been reaped.
---@param signal? string|integer "TERM" by default
---@return true? ok, string? message, string? code
function Child:kill(signal) end

--- Sends TERM, and KILL if the child has not ended after `grace`.
---@async
---@param grace? number seconds: 2 by default
---@return wakeful.Exit? exit, string? message, string? code
function Child:terminate(grace) end

--- Kills the child if it is running, and closes its pipes.
---@return true
function Child:close() end

wk.process = {}

--- Runs a command to its end and gathers its output. A cancel terminates it.
---@async
---@param command wakeful.RunCommand
---@return wakeful.Output? output, string? message, string? code
function wk.process.run(command) end

--- Starts a command, whose streams are inherited by default.
---@param command wakeful.SpawnCommand
---@return wakeful.Child? child, string? message, string? code
function wk.process.spawn(command) end

--- Returns our own process id.
---@return integer id of this process
function wk.process.pid() end

--- A signal that is being caught.
---@class wakeful.SignalWatch
local SignalWatch = {}

--- Returns once the signal has come since the last wait.
---@async
---@return integer? number, string? message, string? code
function SignalWatch:wait() end

--- Stops catching the signal. After its last watch, the earlier handler is back.
---@return true
function SignalWatch:close() end

wk.signal = {}

--- Catches a signal until the watch is closed.
---@param signal string|integer such as "TERM" or "SIGTERM"
---@return wakeful.SignalWatch? watch, string? message, string? code
function wk.signal.watch(signal) end

--- Catches a signal for the length of one wait.
---@async
---@param signal string|integer
---@return integer? number, string? message, string? code
function wk.signal.wait(signal) end

--- Returns a signal's number on this platform.
---@param signal string|integer
---@return integer
function wk.signal.number(signal) end

--- Returns a signal's name.
---@param signal string|integer
---@return string? name such as "SIGTERM"
function wk.signal.name(signal) end

return wk
