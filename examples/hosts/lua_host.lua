-- LuaJIT drives Python through the C API, with nothing to compile. Python works on all cores, and calls back into Lua.
--
--     luajit examples/hosts/lua_host.lua runtime/include/skerry/skerry.h build/libskerry.so
local ffi = require("ffi")
assert(#arg == 2, "usage: luajit lua_host.lua SKERRY_H LIBSKERRY_SO")

-- The FFI reads the header itself, less the lines for C++ and for the preprocessor.
local file = assert(io.open(arg[1]))
local declarations = file:read("*a"):gsub("#ifdef __cplusplus.-#endif", ""):gsub("\n#[^\n]*", "")
file:close()
ffi.cdef(declarations)
local C = ffi.load(arg[2])
jit.off() -- LuaJIT allows no callback during a call that it has compiled

local function check(failure)
    if failure == nil then return end
    local text = ffi.string(C.skerry_error_type(failure)) .. ": " .. ffi.string(C.skerry_error_message(failure))
    C.skerry_error_free(failure)
    error(text, 0)
end

-- Calls a function whose last parameter is the place for its result, and gives that.
local function result_of(c_type, name, ...)
    local place = ffi.new(c_type .. "[1]")
    local arguments = { ... }
    local count = select("#", ...) + 1
    arguments[count] = place
    check(C[name](unpack(arguments, 1, count)))
    return place[0]
end

-- Skerry takes over each value that it is passed, so these are never freed here.
local to_python
local function array_of(items)
    local array = ffi.new("skerry_value*[?]", #items)
    for index, item in ipairs(items) do array[index - 1] = to_python(item) end
    return array, #items
end
function to_python(value)
    if value == nil then return C.skerry_none() end
    if type(value) == "boolean" then return C.skerry_bool(value) end
    if type(value) == "string" then return C.skerry_str_sized(value, #value) end
    if type(value) == "table" then return C.skerry_list(array_of(value)) end
    if type(value) ~= "number" then return nil end -- whatever is given this fails
    local is_whole = value % 1 == 0 and math.abs(value) <= 2 ^ 53
    return is_whole and C.skerry_int(value) or C.skerry_float(value)
end

local function to_lua(value)
    local kind = C.skerry_kind_of(value)
    if kind == C.SKERRY_KIND_NONE then return nil end
    if kind == C.SKERRY_KIND_BOOL then return result_of("bool", "skerry_to_bool", value) end
    if kind == C.SKERRY_KIND_STR then
        local text = ffi.new("const char*[1]")
        local size = result_of("size_t", "skerry_to_str", value, text)
        return ffi.string(text[0], size)
    end
    if kind == C.SKERRY_KIND_LIST or kind == C.SKERRY_KIND_TUPLE then
        local items = {}
        for index = 1, tonumber(C.skerry_size(value)) do items[index] = to_lua(C.skerry_item(value, index - 1)) end
        return items
    end
    return result_of("double", "skerry_to_float", value)
end

-- Lua has one thread, so a script must call this from the host's own call, and not from a task or a worker.
local function host_function(name, count, body)
    local function run(arguments, result)
        local given = {}
        for index = 1, count do given[index] = to_lua(arguments[index - 1]) end
        result[0] = to_python(body(unpack(given, 1, count)))
    end
    local function callback(_, arguments, _, result)
        -- A Lua error must not unwind through Skerry, so it goes back as a Python one.
        local is_done, message = pcall(run, arguments, result)
        if is_done then return nil end
        return C.skerry_error_new("RuntimeError", tostring(message))
    end
    return C.skerry_function(name, count, 0, callback, nil, nil)
end

local runtime = result_of("skerry_runtime*", "skerry_runtime_new", nil, 0)
local python = result_of("skerry_interpreter*", "skerry_interpreter_new", runtime, nil)

local function call(name, ...)
    local arguments, count = array_of({ ... })
    local result = result_of("skerry_value*", "skerry_call", python, name, arguments, count, C.SKERRY_COPY)
    local is_converted, converted = pcall(to_lua, result)
    C.skerry_value_free(result)
    if not is_converted then error(converted, 0) end
    return converted
end

check(C.skerry_set(python, "report", host_function("report", 2, function(limit, count)
    print(("%d primes below %d"):format(count, limit))
end)))
check(C.skerry_exec(python, [[
import csp

def count_primes(limit: int) -> int:
    return sum(all(n % d for d in range(2, int(n**0.5) + 1)) for n in range(2, limit))

def survey(limits: list[int]) -> list[int]:
    counts = list(csp.pmap(count_primes, limits))
    for limit, count in zip(limits, counts):
        report(limit, count)
    return counts
]], "survey.py"))

print("counts: " .. table.concat(call("survey", { 100, 1000, 10000 }), " "))
print("failure: " .. select(2, pcall(call, "count_primes", "many")))

C.skerry_interpreter_free(python)
C.skerry_runtime_free(runtime)
