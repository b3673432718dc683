// Keywords, overloads, enumerations, exceptions, the library's types, and how they are all described.
#include <numeric>

#include "fixture.hpp"

namespace {

using Catch::StartsWith;
using skerry::arg, skerry::doc;

enum class Team { red, blue = 7 };
enum Layer { ground, air };
struct NotFound : std::runtime_error {
    using runtime_error::runtime_error;
};
struct NoSuchTeam : NotFound {
    using NotFound::NotFound;
};
struct Unbound : NoSuchTeam {
    using NoSuchTeam::NoSuchTeam;
};
struct Crate {
    [[nodiscard]] int weight() const noexcept { return mass; }
    void set_weight(int weight) { mass = weight; }
    int mass = 0;
};
enum class Own { one = 1 };

Module described_module() {
    Module host("host", doc("A \"test\"."));
    host.enumeration<Team>("Team").value("RED", Team::red).value("BLUE", Team::blue);
    host.exception<NotFound>("NotFound", "LookupError");
    host.type<Crate>("Crate", doc("A box."))
        .init<>()
        .init<int>(arg("mass"))
        .property("weight", &Crate::weight, &Crate::set_weight, doc("In kg."))
        .static_method("limit", [] { return 9.5; });
    host.def(
        "hit", [](Crate& crate, int damage, Team) { crate.mass -= damage; }, arg("target"), arg("damage") = 10,
        arg("by") = Team::blue, doc("Hurts it."));
    host.def("scale", skerry::overload([](int number) { return number * 2; },
                                       [](const std::string& text) { return text + text; }));
    host.def("each", [](const std::function<bool(int)>&, std::optional<std::vector<std::string>>) {});
    host.submodule("physics").constant("G", 9.81).def("fall", [](std::span<const float>) { return 1s; });
    return host;
}

}  // namespace

// A host's own conversion wins over Skerry's, even if it is partial.
template <class T>
requires std::is_same_v<T, Own>
struct skerry::Convert<T> {
    static Value to(Own /*member*/) { return "own"; }
};

TEST_CASE("named parameters take keywords and have defaults") {
    const auto join = [](std::string_view first, const char* second, int count) {
        return std::string(first) + second + std::to_string(count);
    };
    const Interpreter python =
        importing(Module("host").def("join", join, arg("first"), arg("second") = "é", arg("count") = 1));
    CHECK(python.eval<std::string>("host.join('a')") == "aé1");
    CHECK(python.eval<std::string>("host.join(count=3, first='ü')") == "üé3");
    CHECK(python.eval<std::string>("host.join(*'ab', **{'count': True})") == "ab1");
    const std::string signature = ". The signature is:\n  join(first: str, second: str = \"é\", count: int = 1) -> str";
    CHECK(failure_in(python, "host.join()") == "TypeError: join() missing required argument 'first'" + signature);
    CHECK(failure_in(python, "host.join('', count='')") ==
          "TypeError: join() argument 3 (count): expected an int, not str" + signature);
    CHECK_THAT(failure_in(python, "host.join('', first='')"), Contains("multiple values for argument 'first'"));
    CHECK_THAT(failure_in(python, "host.join('', third=1)"), Contains("unexpected keyword argument 'third'"));
    CHECK_THAT(failure_in(python, "host.join(1, 2, 3, 4)"), Contains("takes at most 3 arguments (4 given)"));

    CHECK_THAT(failure_of([&] { Module("host").def("join", join, arg("first")); }),
               Contains("one skerry::arg for each"));
    CHECK_THAT(failure_of([&] { Module("host").def("join", join, arg("a") = "", arg("b"), arg("c")); }),
               Contains("b has no default"));
}

TEST_CASE("a function with only positions has its signature in a note") {
    const Interpreter python = importing(Module("host").def("twice", [](int number) { return 2 * number; }));
    python.exec("try: host.twice('')\nexcept TypeError as error: notes = error.__notes__");
    CHECK(python.eval<std::string>("notes[0]") == "The signature is:\n  twice(arg1: int, /) -> int");
}

TEST_CASE("integers of each size are checked at both ends, and long lists of parameters work") {
    Module host("host");
    host.def("i8", [](std::int8_t number) { return number; }).def("u8", [](std::uint8_t number) { return number; });
    host.def("u64", [](std::uint64_t number) { return number; }).def("i64", [](std::int64_t number) { return number; });
    host.def("nine", [](int a, int b, int c, int d, int e, int f, int g, int h, int i) {
        return a + b + c + d + e + f + g + h + i;
    });
    const Interpreter python = importing(host);
    python.exec(R"(
for function, low, high in (host.i8, -128, 127), (host.u8, 0, 255), (host.i64, -2**63, 2**63 - 1), (host.u64, 0, 2**64 - 1):
    assert (function(low), function(high)) == (low, high)
    for outside in low - 1, high + 1:
        try: function(outside)
        except OverflowError: continue
        raise AssertionError(outside)
assert host.nine(*range(9)) == 36)");
}

TEST_CASE("an overload that fits exactly goes before one that converts") {
    Module host("host");
    host.def("kind", skerry::overload([](double) { return "real"; }, [](std::int8_t) { return "small"; },
                                      [](bool) { return "truth"; }, [](const std::vector<int>&) { return "ints"; },
                                      [](const std::vector<std::string>&) { return "texts"; },
                                      [](int, int) -> const char* { throw skerry::Error("TypeError", "its own"); }));
    const Interpreter python = importing(host);
    CHECK(python.eval<std::string>("' '.join(map(host.kind, [1.0, 1, 300, True, [1], ['']]))") ==
          "real small real truth ints texts");
    CHECK(failure_in(python, "host.kind(1, 2)") == "TypeError: its own");
    CHECK_THAT(failure_in(python, "host.kind(None, key=1)"),
               StartsWith("TypeError: kind() cannot take (NoneType, key=int). The signatures are:\n"
                          "  kind(arg1: float, /) -> str\n  kind(arg1: int, /) -> str"));
}

TEST_CASE("a span parameter is the buffer itself") {
    Module host("host");
    host.def("total", [](std::span<const float> values) { return std::reduce(values.begin(), values.end()); });
    host.def("fill", [](std::span<long> values) { std::ranges::fill(values, 7); });
    host.def("pair", [](std::span<const std::byte, 2> bytes) { return bytes; });
    const Interpreter python = importing(host);
    python.exec("from array import array\nnumbers = array('q', [1, 2, 3])\nhost.fill(memoryview(numbers)[1:])");
    CHECK(python.eval<std::vector<int>>("list(numbers)") == std::vector{1, 7, 7});
    CHECK(python.eval<bool>("host.total(array('f', [1, 2.5])) == 3.5 and host.total(array('f')) == 0"));
    CHECK(python.eval<bool>("host.pair(b'ab') == b'ab' and host.pair(b'ab').readonly"));
    CHECK_THAT(failure_in(python, "host.total(array('d'))"), Contains("buffer of 'f' items, not a buffer of 'd'"));
    CHECK_THAT(failure_in(python, "host.total([1.0])"), Contains("buffer of 'f' items, not list"));
    CHECK_THAT(failure_in(python, "host.fill(memoryview(numbers).toreadonly())"), Contains("read-only"));
    CHECK_THAT(failure_in(python, "host.fill(memoryview(numbers)[::2])"), StartsWith("BufferError"));
    CHECK_THAT(failure_in(python, "host.total(memoryview(bytearray(5))[1:].cast('f'))"), Contains("not aligned"));
    CHECK_THAT(failure_in(python, "host.pair(b'abc')"), Contains("expected 2 items"));
}

TEST_CASE("enumerations") {
    Module host("host");
    host.enumeration<Team>("Team").value("RED", Team::red).value("BLUE", Team::blue);
    host.enumeration<Layer>("Layer").value("GROUND", ground).value("AIR", air);
    host.def("other", [](Team team) { return team == Team::red ? Team::blue : Team::red; });
    host.def("odd", [] { return Team{3}; }).def("own", [] { return Own::one; });
    const Interpreter python = importing(host);
    python.exec(R"(
import csp, enum
from host import Layer, Team
assert host.other(Team.RED) is Team.BLUE is Team(7) and isinstance(Team.RED, enum.Enum)
assert int(Team.BLUE) == 7 and Team.BLUE != 7 and Layer.AIR == 1 and host.own() == "own"
assert csp.spawn(host.Team, 7).join() is Team.BLUE)");
    CHECK(python.call<std::vector<Team>>("list", std::set{Team::blue}) == std::vector{Team::blue});
    CHECK(python.eval<int>("Layer.AIR") == 1);
    CHECK(python.eval<std::variant<int, Team>>("Team.BLUE").index() == 1);
    CHECK_THAT(failure_in(python, "host.other(0)"), StartsWith("TypeError"));
    CHECK_THAT(failure_in(python, "host.other(Layer.AIR)"), StartsWith("TypeError"));
    CHECK_THAT(failure_in(python, "host.odd()"), StartsWith("ValueError: 3 is not a bound value"));
}

TEST_CASE("a bound exception is raised as its nearest class") {
    Module host("host");
    host.exception<NoSuchTeam>("NoSuchTeam").exception<NotFound>("NotFound", "LookupError");
    host.def("base", [] { throw NotFound("gone"); }).def("derived", [] { throw Unbound("no team"); });
    const Interpreter python = importing(host);
    CHECK(failure_in(python, "host.base()") == "NotFound: gone");
    CHECK(failure_in(python, "host.derived()") == "NoSuchTeam: no team");
    CHECK(python.eval<bool>("host.NoSuchTeam.__mro__[1:3] == (host.NotFound, LookupError)"));
}

TEST_CASE("sets, arrays, times and paths") {
    using namespace std::chrono;
    const Interpreter python = Runtime().create();
    python.exec("import datetime, pathlib\ndef same(value): return value");
    const auto survives = [&]<class T>(const T& value) { return python.call<T>("same", value) == value; };
    CHECK(python.call<std::string>("repr", std::set{1}) == "{1}");
    CHECK(python.call<std::string>("repr", std::array{1, 2}) == "[1, 2]");
    CHECK(python.call<std::string>("repr", 1500ms) == "datetime.timedelta(seconds=1, microseconds=500000)");
    CHECK(python.call<std::string>("repr", std::filesystem::path("a/b")) == "PosixPath('a/b')");
    CHECK(survives(std::unordered_set<std::string>{"a", "b"}));
    CHECK(survives(std::array{1.5, 2.5}));
    CHECK(survives(std::vector{-1500ms, 90'000'000ms}));
    CHECK(survives(duration<double>(0.25)));
    CHECK(survives(system_clock::time_point(1'700'000'000'123'456us)));
    CHECK(survives(system_clock::time_point(-1500ms)));
    CHECK(survives(steady_clock::time_point(5s)));
    CHECK(survives(std::filesystem::path("caf\xc3\xa9/\xff")));
    const Channel<std::set<int>> sets(1);
    sets.send({1, 2});
    CHECK(python.call<std::string>("repr", python.eval<Object>("lambda sets: sets.recv()").call<Object>(sets)) ==
          "{1, 2}");
    CHECK(python.eval<milliseconds>("0.25") == 250ms);
    CHECK(python.eval<std::filesystem::path>("'a/b'") == "a/b");
    CHECK_THAT(failure_of([&] { python.eval<std::array<int, 2>>("[1]"); }), Contains("expected 2 items"));
    CHECK_THAT(failure_of([&] { python.eval<nanoseconds>("datetime.timedelta.max"); }), StartsWith("OverflowError"));
    CHECK_THAT(failure_of([&] { python.eval<seconds>("float('nan')"); }), StartsWith("OverflowError"));
    CHECK_THAT(failure_of([&] { python.eval<std::filesystem::path>("1"); }), Contains("expected a path, not int"));
}

TEST_CASE("a submodule is imported in every way") {
    const Runtime runtime;
    runtime.add(described_module());
    for (const char* code :
         {"import host; G = host.physics.G", "from host.physics import G", "import host.physics as p; G = p.G",
          "import importlib; G = importlib.import_module('host.physics').G"}) {
        const Interpreter python = runtime.create();
        python.exec(code);
        CHECK(
            python.eval<bool>("G == 9.81 and __import__('sys').modules['host.physics'] is __import__('host').physics"));
    }
}

TEST_CASE("a stub writes no name that Python's syntax forbids") {
    Module host("host");
    host.def(
            "move", [](int, int) {}, arg("from"), arg("to"))
        .def("pass", [] {})
        .constant("None", 1);
    CHECK(host.stub() == "\ndef move(from_: int, /, to: int) -> None: ...\n");
}

TEST_CASE("the stub, and help") {
    const Module host = described_module();
    CHECK(host.stub() == R"py("""A \"test\"."""
import datetime
import enum
from _typeshed import ReadableBuffer
from collections.abc import Callable
from typing import overload

class Team(enum.Enum):
    RED = 0
    BLUE = 7
    def __index__(self) -> int: ...

class NotFound(LookupError): ...

class Crate:
    """A box."""
    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(self, mass: int) -> None: ...
    @property
    def weight(self) -> int:
        """In kg."""
    @weight.setter
    def weight(self, value: int) -> None: ...
    @staticmethod
    def limit() -> float: ...

class physics:
    G: float
    @staticmethod
    def fall(arg1: ReadableBuffer, /) -> datetime.timedelta: ...

def hit(target: Crate, damage: int = 10, by: Team = Team.BLUE) -> None:
    """Hurts it."""
@overload
def scale(arg1: int, /) -> int: ...
@overload
def scale(arg1: str, /) -> str: ...
def each(arg1: Callable[[int], bool], arg2: list[str] | None, /) -> None: ...
)py");
    const Interpreter python = importing(host);
    python.exec("import inspect, pydoc");
    CHECK(python.eval<std::string>("str(inspect.signature(host.hit).parameters['damage'])") == "damage=10");
    const auto help = python.eval<std::string>("pydoc.plain(pydoc.render_doc(host))");
    for (const char* part : {"hit(target: Crate, damage: int = 10, by: Team = Team.BLUE) -> None", "Hurts it.",
                             "A box.", "scale(arg1: str, /) -> str", "Crate(mass: int)", "In kg.", "limit() -> float"})
        CHECK_THAT(help, Contains(part));
}
