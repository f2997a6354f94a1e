-- What nginx takes from its configuration, and wakeful.ngx from the options of `install`.

---@class wakeful.ngx.Settings
---@field ca string?
---@field verify boolean?
---@field log_level string?
return {}
