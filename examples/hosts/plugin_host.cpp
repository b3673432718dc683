// A host that keeps running whatever its plug-ins do. Each has an interpreter of its own, in a sandbox, with limits.
#include <iostream>
#include <skerry/skerry.hpp>

using namespace std::chrono_literals;

namespace {

constexpr std::size_t mebibyte = std::size_t{1024} * 1024;

const std::map<std::string, std::string> sources = {
    {"greeter", "import app\ndef on_event(text): return f'{app.name()} saw {text.upper()}'"},
    {"hoarder", "def on_event(text):\n    kept = []\n    while True: kept.append(bytes(1 << 20))"},
    {"snooper", "def on_event(text): return open('secrets.txt').read()"},
    {"spinner", "def on_event(text):\n    while True: pass"},
    {"thrower", "def on_event(text): raise KeyError(text)"},
};

}  // namespace

int main() {
    const skerry::Runtime runtime;
    runtime.add(skerry::Module("app").def("name", [] { return "the app"; }));

    skerry::Options limits;
    limits.sandbox = true;
    limits.memory_limit = 16 * mebibyte;
    limits.time_limit = 500ms;
    std::map<std::string, skerry::Interpreter> plugins;
    for (const auto& [name, source] : sources) {
        skerry::Interpreter plugin = runtime.create(limits);
        plugin.exec(source, name);
        plugins.emplace(name, std::move(plugin));
    }

    for (const char* event : {"start", "stop"}) {
        for (const auto& [name, plugin] : plugins) {
            std::cout << name << ": ";
            try {
                std::cout << plugin.call<std::string>("on_event", event) << '\n';
            } catch (const skerry::Error& error) {
                std::cout << error.what() << '\n';
            }
        }
    }
}
