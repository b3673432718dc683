// The cost of a call across the host's boundary.
// usage: host_calls skerry|lua in|out COUNT
//        host_calls skerry within|method|property|construct|short_span|long_span COUNT
#include <lua.hpp>
#include <skerry/skerry.hpp>

#include "host_work.hpp"

namespace {

long call_in(const skerry::Interpreter& python, long count) {
    long total = 0;
    for (long number = 0; number < count; ++number) total = python.call<long>("add", total, number);
    return total;
}

long lend(const skerry::Interpreter& python, std::span<const int> numbers, long count) {
    long total = 0;
    for (long number = 0; number < count; ++number) total += python.call<long>("ends", numbers);
    return total;
}

void on_skerry(const std::string& way, long count) {
    constexpr std::size_t long_span = 10'000'000;
    skerry::Module host("host");
    host.def("host_add", [](long left, long right) { return left + right; });
    host.type<Counter>("Counter").init<>().method("add", &Counter::add).property("total", &Counter::get, &Counter::set);
    const skerry::Runtime runtime;
    runtime.add(host);
    const skerry::Interpreter python = runtime.create();
    python.exec(script);
    const std::vector<int> numbers(way == "long_span" ? long_span : 1, 1);
    report(count, [&] {
        if (way == "in") return call_in(python, count);
        if (way == "within") return call_in(python.within(std::chrono::seconds(1)), count);
        return way.ends_with("span") ? lend(python, numbers, count) : python.call<long>(way, count);
    });
}

void on_lua(const std::string& way, long count) {
    const bool inwards = way == "in";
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
    (words.at(1) == "lua" ? on_lua : on_skerry)(words.at(2), std::stol(words.at(3)));
}
