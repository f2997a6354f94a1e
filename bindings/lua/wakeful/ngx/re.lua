-- ngx.re, on lrexlib's PCRE2. That is loaded at the first call, since libraries copy these
-- functions whether they use them or not.
local _, native, import = ...
local common = import "adapter/common"
local misuse, sub = native.misuse, string.sub

local MOST_COMPILED = 1024
local FLAG_NAMES = {
  a = "ANCHORED",
  D = "DUPNAMES",
  i = "CASELESS",
  m = "MULTILINE",
  s = "DOTALL",
  u = "UTF",
  U = "UTF",
  x = "EXTENDED",
}
-- Every pattern is cached, whatever these ask for.
local HINTS = { j = true, o = true }

local re = {}
local rex, flags
local compiled, count = {}, 0

---@param pattern string
---@param options string
---@return any regex, string? message
local function compile_anew(pattern, options)
  if not rex then
    local found, module = pcall(require, "rex_pcre2")
    if not found then
      misuse "ngx.re needs lrexlib's PCRE2 module: install lrexlib-pcre2 or lua-rex-pcre2"
    end
    rex, flags = module, module.flags()
  end
  local chosen, bits = {}, 0
  for letter in options:gmatch "." do
    local name = FLAG_NAMES[letter]
    if not name and not HINTS[letter] then
      misuse(('unknown flag "%s" (flags "%s")'):format(letter, options))
    elseif name and not chosen[name] then
      chosen[name], bits = true, bits + flags[name]
    end
  end
  local ok, regex = pcall(rex.new, pattern, bits)
  if not ok then
    return nil, ('pcre_compile() failed: %s in "%s"'):format(regex, pattern)
  elseif options:find "j" then
    regex:jit_compile()
  end
  return regex
end

---@param name string
---@return any regex, string subject_or_message
local function prepare(name, subject, pattern, options)
  pattern, options = common.check_string(pattern, 2, name), options or ""
  local key = options .. "/" .. pattern
  if not compiled[key] then
    local regex, message = compile_anew(pattern, options)
    if not regex then
      return nil, message
    elseif count == MOST_COMPILED then
      compiled, count = {}, 0
    end
    compiled[key], count = regex, count + 1
  end
  return compiled[key], tostring(subject)
end

---@param subject string
---@param start integer
---@param is_checked boolean? the subject is known to be UTF-8, if that matters
---@return integer? from, integer|string|nil to_or_message, table? offsets
local function search(regex, subject, start, is_checked)
  if start > #subject + 1 then
    return nil
  end
  local ok, from, to, offsets =
    pcall(regex.exec, regex, subject, start, is_checked and flags.NO_UTF_CHECK or 0)
  if not ok then
    return nil, "pcre_exec() failed: " .. from
  end
  return from, to, offsets
end

---@param captures table
---@return table captures
local function fill_captures(captures, subject, from, to, offsets)
  captures[0] = sub(subject, from, to)
  for key, value in pairs(offsets) do
    if type(key) == "string" then
      captures[key] = value
    elseif key % 2 == 0 then
      captures[math.floor(key / 2)] = value and sub(subject, offsets[key - 1], value)
    end
  end
  return captures
end

---Searches from `context.pos`, and moves that past the match.
---@return integer? from, integer|string|nil to_or_message, table? offsets, string? subject
local function search_once(name, subject, pattern, options, context)
  local regex, text = prepare(name, subject, pattern, options)
  if not regex then
    return nil, text
  end
  local from, to, offsets = search(regex, text, math.max(context and context.pos or 1, 1))
  if from and context then
    context.pos = to + 1
  end
  return from, to, offsets, text
end

function re.match(subject, pattern, options, context, captures)
  local from, to, offsets, text = search_once("match", subject, pattern, options, context)
  if from then
    return fill_captures(captures or {}, text, from, to, offsets)
  elseif to then
    return nil, to
  end
  return nil
end

function re.find(subject, pattern, options, context, group)
  local from, to, offsets = search_once("find", subject, pattern, options, context)
  if not from and to then
    return nil, nil, to
  elseif not from then
    return nil
  elseif not group or group == 0 then
    return from, to
  elseif offsets[2 * group] == nil then
    return nil, nil, "nth out of bound"
  end
  return offsets[2 * group - 1] or nil, offsets[2 * group] or nil
end

---An iterator over the matches. After an empty one it skips a character.
---@return fun(): integer?, integer|string|nil, table?
local function searcher(regex, subject, options)
  local start, is_utf8 = 1, options and options:find "[uU]"
  return function()
    local from, to, offsets = search(regex, subject, start, start > 1)
    if not from then
      start = #subject + 2
    elseif to >= from then
      start = to + 1
    else
      start = is_utf8 and subject:match("^.[\128-\191]*()", from) or from + 1
    end
    return from, to, offsets
  end
end

function re.gmatch(subject, pattern, options)
  local regex, text = prepare("gmatch", subject, pattern, options)
  if not regex then
    return nil, text
  end
  local next_match = searcher(regex, text, options)
  return function()
    local from, to, offsets = next_match()
    if from then
      return fill_captures({}, text, from, to, offsets)
    end
    return nil, to
  end
end

---Turns a template with $1, ${1} and $$ into a function of the captures.
---@param template string
---@return (fun(captures: table): string)?
local function compile_template(template)
  local parts, at = {}, 1
  while at <= #template do
    local literal, after = template:match("^([^$]+)()", at)
    if not literal then
      literal, after = template:match("^%$(%$)()", at)
    end
    if not literal then
      local group
      group, after = template:match("^%$(%d+)()", at)
      if not group then
        group, after = template:match("^%${(%d+)}()", at)
      end
      if not group then
        return nil
      end
      literal = tonumber(group)
    end
    parts[#parts + 1], at = literal, after
  end
  return function(captures)
    local pieces = {}
    for index, part in ipairs(parts) do
      pieces[index] = type(part) == "string" and part or captures[part] or ""
    end
    return table.concat(pieces)
  end
end

---@param name "sub"|"gsub"
---@return string? result, integer? count, string? message
local function substitute(name, subject, pattern, replace, options)
  local regex, text = prepare(name, subject, pattern, options)
  if not regex then
    return nil, nil, text
  elseif type(replace) ~= "function" then
    replace = compile_template(tostring(replace))
    if not replace then
      return nil, nil, "failed to compile the replacement template"
    end
  end
  local next_match, pieces, copied, matches = searcher(regex, text, options), {}, 0, 0
  repeat
    local from, to, offsets = next_match()
    if not from and to then
      return nil, nil, to
    elseif from then
      pieces[#pieces + 1] = sub(text, copied + 1, from - 1)
      pieces[#pieces + 1] = tostring(replace(fill_captures({}, text, from, to, offsets)))
      copied, matches = to, matches + 1
    end
  until not from or name == "sub"
  return table.concat(pieces) .. sub(text, copied + 1), matches
end

function re.sub(...)
  return substitute("sub", ...)
end

function re.gsub(...)
  return substitute("gsub", ...)
end

return re
