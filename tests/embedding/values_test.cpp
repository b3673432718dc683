#include <cmath>

#include "fixture.hpp"

namespace {
struct Colour {
    int red;
    std::string name;
};
}  // namespace

template <>
struct skerry::Convert<Colour> {
    static Value to(const Colour& colour) { return Value::Dict{{"red", colour.red}, {"name", colour.name}}; }
    static Colour from(const Value& value) { return {value["red"].as<int>(), value["name"].as<std::string>()}; }
};

TEST_CASE("values go to Python and back, by a call and by a channel") {
    const Interpreter python = Runtime().create();
    python.exec("def same(x): return x\ndef relay(channel): channel.send(channel.recv())");
    const auto check = [&]<class T>(const T& value, const char* shown) {
        CHECK(python.call<std::string>("repr", value) == shown);
        CHECK((python.call<T>("same", value) == value));
        const Channel<T> channel(1);
        channel.send(value);
        python.call<void>("relay", channel);
        CHECK((*channel.recv() == value));
    };
    check(true, "True");
    check(INT64_MIN, "-9223372036854775808");
    check(UINT64_MAX, "18446744073709551615");
    check(-0.5, "-0.5");
    check(std::string("é😀"), "'é😀'");
    check(skerry::Bytes{std::string("\0\xff", 2)}, R"(b'\x00\xff')");
    check(std::vector<std::optional<int>>{1, std::nullopt}, "[1, None]");
    check(std::map<std::string, std::tuple<int, double>>{{"a", {1, 2.0}}}, "{'a': (1, 2.0)}");
    check(std::variant<int, std::string>("two"), "'two'");
    check(Value(Value::List{1, "b", Value::Dict{{2, Value()}}}), "[1, 'b', {2: None}]");
    CHECK(std::isnan(python.call<double>("same", NAN)));
    CHECK(python.call<Colour>("same", Colour{3, "rust"}).name == "rust");
    CHECK(python.eval<double>("2**70") == 0x1p70);
}

TEST_CASE("a value of the wrong type or range gives a clear error") {
    const Interpreter python = Runtime().create();
    CHECK(failure_of([&] { python.eval<int>("'7'"); }) == "TypeError: expected an int, not str");
    CHECK(failure_of([&] { python.eval<int>("range(1)"); }) == "TypeError: expected an int, not range");
    CHECK(failure_of([&] { python.eval<std::uint8_t>("256"); }) ==
          "OverflowError: 256 does not fit an unsigned integer of 8 bits");
    CHECK_THAT(failure_of([&] { python.eval<std::uint64_t>("-1"); }), Contains("OverflowError"));
    CHECK_THAT(failure_of([&] { python.eval<long>("2**63"); }), Contains("OverflowError"));
    CHECK_THAT(failure_of([&] { python.eval<std::pair<int, int>>("[1]"); }), Contains("expected 2 items, not 1"));
    CHECK_THAT(failure_of([&] { python.set("x", "\xff"); }), Contains("UnicodeDecodeError"));
    CHECK_THAT(failure_of([&] { python.eval("(x := [], x.append(x))"); }), Contains("RecursionError"));
    CHECK(failure_of([&] { python.call("absent"); }) == "NameError: name 'absent' is not defined");
}

TEST_CASE("an Object is a live handle") {
    const Runtime runtime;
    const Interpreter python = runtime.create();
    const Interpreter other = runtime.create();
    python.exec("import types\nitems = [1]\nthing = types.SimpleNamespace(size=2)");
    const auto items = python.get<Object>("items");
    items.call_method("append", 2);
    python.get<Object>("thing").set("size", items);
    CHECK(python.get<std::vector<int>>("thing.size") == std::vector{1, 2});
    CHECK((python.eval<std::tuple<int, Object>>("3, items") == std::tuple(3, items)));
    CHECK(python.eval<std::function<int(int)>>("lambda n: n + len(items)")(5) == 7);
    CHECK_THAT(failure_of([&] { other.set("x", items); }), Contains("belongs to another interpreter"));

    python.exec("import weakref\nalive = weakref.ref(held := set())");
    std::optional<Object> held = python.get<Object>("held");
    python.exec("del held");
    CHECK(python.eval<bool>("alive() is not None"));
    held.reset();
    CHECK(python.eval<bool>("alive() is None"));
}

TEST_CASE("an error has its type, message and traceback") {
    try {
        Runtime().create().exec("def f():\n    raise KeyError('k')\nf()", "plugin.py");
        FAIL();
    } catch (const skerry::Error& error) {
        CHECK(error.type() == "KeyError");
        CHECK(error.message() == "'k'");
        CHECK_THAT(error.traceback(), Contains("File \"plugin.py\", line 2, in f"));
    }
}
