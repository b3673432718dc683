// What host_calls.cpp and pybind11_calls.cpp have in common: the class, the script, and the report.
#pragma once

#include <chrono>
#include <iostream>

struct Counter {
    long add(long step) {
        total += step;
        return total;
    }
    [[nodiscard]] long get() const { return total; }
    void set(long value) { total = value; }

    long total = 0;
};

inline constexpr const char* script = R"(
from host import Counter, host_add
def add(a, b): return a + b
def ends(view): return view[0] + view[-1]
def out(count):
    total = 0
    for n in range(count): total = host_add(total, n)
    return total
def method(count):
    counter = Counter()
    for n in range(count): counter.add(n)
    return counter.total
def property(count):
    counter = Counter()
    for n in range(count // 2): counter.total += n
    return counter.total
def construct(count):
    for n in range(count): counter = Counter()
    return counter.total
)";

// Prints the nanoseconds of each call, and the result.
template <class Action>
void report(long count, Action action) {
    const auto start = std::chrono::steady_clock::now();
    const long result = action();
    std::cout << std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / count
              << ' ' << result << '\n';
}
