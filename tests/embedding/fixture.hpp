// Catch2's assertions are not thread-safe, so threads only gather results.
#pragma once

#include <catch2/catch.hpp>
#include <skerry/skerry.hpp>
#include <thread>

using namespace std::chrono_literals;
using Catch::Contains;
using skerry::Channel, skerry::Interpreter, skerry::Module, skerry::Object, skerry::Runtime, skerry::Value;

// What the action throws, as "Type: message".
template <class Action>
std::string failure_of(Action action) {
    try {
        action();
    } catch (const skerry::Error& error) {
        return error.what();
    }
    return "nothing";
}

inline std::string failure_in(const Interpreter& python, std::string_view code) {
    return failure_of([&] { python.exec(code); });
}

template <class Action>
void on_threads(int count, Action action) {
    std::vector<std::jthread> threads;
    for (int index = 0; index < count; ++index) threads.emplace_back(action, index);
}

// An interpreter that has imported the module, whose name must be `host`.
inline Interpreter importing(const Module& host) {
    const Runtime runtime;
    runtime.add(host);
    Interpreter python = runtime.create();
    python.exec("import host");
    return python;
}
