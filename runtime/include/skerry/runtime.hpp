// Runtimes and their interpreters. Any thread may call either at any time, and they may be destroyed in any order.
#pragma once

#include <future>

#include "skerry/module.hpp"
#include "skerry/options.hpp"

namespace skerry {
namespace detail {
class Gate;
struct RuntimeState;

// `result` gives the value of a call that has ended, or throws its failure.
template <class T>
void fulfil(std::promise<T>& promise, const std::function<Value()>& result) {
    try {
        if constexpr (std::is_void_v<T>) {
            result();
            promise.set_value();
        } else {
            promise.set_value(result().template as<T>());
        }
    } catch (...) {
        promise.set_exception(std::current_exception());
    }
}

}  // namespace detail

// A name is a global of `__main__` or a built-in, perhaps followed by attributes: "json.dumps". Failures throw Error.
class SKERRY_API Interpreter {
public:
    Interpreter(Interpreter&&) noexcept = default;
    Interpreter& operator=(Interpreter&& other) noexcept;
    ~Interpreter();

    void exec(detail::Text code, detail::Text filename = "<string>") const;
    void exec_file(const std::string& path) const;
    template <class T = Value>
    T eval(detail::Text expression) const {
        return evaluate(expression, detail::levels_of<T>).template as<T>();
    }
    template <class T = Value, class... Arguments>
    T call(detail::Text name, const Arguments&... arguments) const {
        const auto values = detail::to_values(arguments...);
        return detail::result_of<T>([&](auto early) { return invoke(name, values, detail::levels_of<T>, early); });
    }
    template <class T = Value, class... Arguments>
    requires(detail::gives_ownership<Arguments> || ...) T call(detail::Text name, Arguments&&... arguments)
    const { return call<T>(name, Value(std::forward<Arguments>(arguments))...); }
    void set(detail::Text name, const Value& value) const;
    template <class T = Value>
    T get(detail::Text name) const {
        return fetch(name, detail::levels_of<T>).template as<T>();
    }

    // Runs the function as a task, on the interpreter's own thread.
    template <class T = Value, class... Arguments>
    std::future<T> spawn(detail::Text name, const Arguments&... arguments) const {
        const auto promise = std::make_shared<std::promise<T>>();
        std::future<T> future = promise->get_future();
        const auto deliver = [promise](const std::function<Value()>& result) { detail::fulfil(*promise, result); };
        start(name, detail::to_values(arguments...), detail::levels_of<T>, deliver);
        return future;
    }

    template <class T = Value, class... Arguments>
    requires(detail::gives_ownership<Arguments> || ...) std::future<T> spawn(detail::Text name,
                                                                             Arguments&&... arguments)
    const { return spawn<T>(name, Value(std::forward<Arguments>(arguments))...); }

    // The same interpreter, with this time limit for each call made through the result, in place of that of its
    // Options. Destroying the result closes nothing. With no time left, a call is stopped before it starts.
    template <class Count, class Period>
    [[nodiscard]] Interpreter within(std::chrono::duration<Count, Period> limit) const {
        return within_seconds(std::chrono::duration<double>(limit).count());
    }

    // Runs a program as the `skerry` command does, which ends the interpreter. Gives its exit status.
    int run(const Program& program) const;

    // Ends the calls in progress, those of `spawn` too, with Stopped. The interpreter stays usable.
    void interrupt() const;
    // Stops the calls in progress, and ends the interpreter as a program ends. Later calls throw Stopped.
    // Its own functions and callbacks may close or destroy it too.
    void close() const noexcept;

private:
    friend class Runtime;
    using Delivery = std::function<void(const std::function<Value()>& result)>;

    explicit Interpreter(std::shared_ptr<detail::Gate> gate) : gate_(std::move(gate)) {}
    [[nodiscard]] detail::Gate& gate() const;
    template <class Action>
    void enter(Action action) const;
    [[nodiscard]] Interpreter within_seconds(double limit) const;
    [[nodiscard]] Value evaluate(std::string_view expression, int levels) const;
    [[nodiscard]] Value invoke(std::string_view name, std::span<const Value> arguments, int levels,
                               const detail::EarlyResult* early) const;
    [[nodiscard]] Value fetch(std::string_view name, int levels) const;
    void start(std::string_view name, std::span<const Value> arguments, int levels, Delivery deliver) const;

    std::shared_ptr<detail::Gate> gate_;
    std::int64_t own_limit_ = 0;  // in nanoseconds. It is zero except in a result of `within`, and -1 for no time.
};

// What one interpreter has done.
struct Statistics {
    std::uint64_t interpreter = 0;
    std::string name;
    std::chrono::nanoseconds cpu_time{};
    std::chrono::nanoseconds gil_wait{};
    std::uint64_t switches = 0;
    std::uint64_t forced_switches = 0;
    std::uint64_t tasks = 0;
    std::uint64_t messages_sent = 0;
    std::uint64_t messages_received = 0;
    std::size_t peak_memory = 0;
    // For one that was spawned: how often a carrier took it up, took it from another's queue, and put it or its timer
    // into the shared queue or another's.
    std::uint64_t turns = 0;
    std::uint64_t steals = 0;
    std::uint64_t shared_writes = 0;
};

enum class TraceFormat { json, html };

class SKERRY_API Runtime {
public:
    explicit Runtime(const RuntimeOptions& options = {});
    Runtime(Runtime&&) noexcept = default;
    Runtime& operator=(Runtime&&) noexcept = default;

    [[nodiscard]] Interpreter create(const Options& options = {}) const;
    // Every interpreter of this Runtime can import it from now on.
    void add(const Module& module) const;

    // These need the options of the same names, and cover all that has happened so far.
    void write_trace(std::ostream& output, TraceFormat format) const;
    [[nodiscard]] std::vector<Statistics> statistics() const;

private:
    [[nodiscard]] detail::RuntimeState& state() const;

    std::shared_ptr<detail::RuntimeState> state_;
};

}  // namespace skerry
