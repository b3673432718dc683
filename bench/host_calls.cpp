// The cost of a call across the host's boundary. usage: host_calls skerry|lua in|out COUNT
// Prints the nanoseconds of each call, and the result.
#include <iostream>
#include <lua.hpp>
#include <skerry/skerry.hpp>

namespace {

template <class Action>
void report(long count, Action action) {
    const auto start = std::chrono::steady_clock::now();
    const long result = action();
    std::cout << std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / count
              << ' ' << result << '\n';
}

void on_skerry(bool inwards, long count) {
    const skerry::Runtime runtime;
    runtime.add(skerry::Module("host").def("host_add", [](long left, long right) { return left + right; }));
    const skerry::Interpreter python = runtime.create();
    python.exec(
        "from host import host_add\ndef add(a, b): return a + b\n"
        "def loop(count):\n total = 0\n for n in range(count): total = host_add(total, n)\n return total");
    report(count, [&] {
        long total = inwards ? 0 : python.call<long>("loop", count);
        for (long number = 0; inwards && number < count; ++number) total = python.call<long>("add", total, number);
        return total;
    });
}

void on_lua(bool inwards, long count) {
    lua_State* lua = luaL_newstate();
    const lua_CFunction add = [](lua_State* state) {
        lua_pushinteger(state, luaL_checkinteger(state, 1) + luaL_checkinteger(state, 2));
        return 1;
    };
    lua_pushcfunction(lua, add);
    lua_setglobal(lua, "host_add");
    static_cast<void>(luaL_dostring(lua,
                                    "function add(a, b) return a + b end\n"
                                    "function loop(count) local total = 0; for n = 0, count - 1 do total = "
                                    "host_add(total, n) end; return total end"));
    const auto call = [&](const char* name, long first, long second) {
        lua_getglobal(lua, name);
        lua_pushinteger(lua, first);
        lua_pushinteger(lua, second);
        lua_pcall(lua, 2, 1, 0);
        const long result = lua_tointeger(lua, -1);
        lua_pop(lua, 1);
        return result;
    };
    report(count, [&] {
        long total = inwards ? 0 : call("loop", count, 0);
        for (long number = 0; inwards && number < count; ++number) total = call("add", total, number);
        return total;
    });
    lua_close(lua);
}

}  // namespace

int main(int count, char** arguments) {
    const std::vector<std::string> words(arguments, arguments + count);
    (words.at(1) == "lua" ? on_lua : on_skerry)(words.at(2) == "in", std::stol(words.at(3)));
}
