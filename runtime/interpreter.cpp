// What a host does with an interpreter. Python code may destroy the Interpreter that runs it, so nothing here touches
// a member once a call has gone in.
#include <cerrno>
#include <cmath>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/dispatch/caches.hpp"
#include "eval/vm/loading/import.hpp"
#include "eval/vm/loading/source.hpp"
#include "eval/vm/tasks/safe_points.hpp"
#include "runtime/binding/borrowers.hpp"
#include "runtime/gate.hpp"
#include "runtime/program.hpp"
#include "runtime/values.hpp"
#include "skerry/runtime.hpp"

namespace skerry {
namespace {

using py::Context;
using py::New;
using py::Ref;
using py::Status;
using py::operator""_name;  // NOLINT(misc-unused-using-decls): it misses literals

// A host calls the same few functions over and over. This remembers where in `__main__` each was, which saves hashing
// its name twice. An entry is right for as long as the dict has that very key at that place.
struct RecentGlobals {
    struct Entry {
        Ref<py::Str> name;  // ASCII
        py::Size index = 0;
    };
    Entry& entry_for(std::string_view name) {
        const std::size_t mixed = name.empty() ? 0 : name.size() + name.front() * 3 + name.back() * 5;
        return entries[mixed % std::size(entries)];
    }

    Ref<py::Dict> globals;
    Entry entries[32];
};

[[gnu::noinline]] New<> look_up_global(Context& cx, std::string_view path) {
    const std::string_view first = path.substr(0, path.find('.'));
    const Ref<py::Str> name = TRY(py::intern(cx, first));
    py::Dict& globals = py::main_module(cx).dict();
    const py::Size index = globals.find_name(*name);
    if (index >= 0 && name->ascii && first.size() == path.size()) {
        auto& recent = cx.interpreter.state<RecentGlobals>();
        recent.globals = globals;
        recent.entry_for(path) = {name, index};
    }
    const py::Value found = index >= 0 ? globals.entries[index].value : cx.interpreter.builtins->get_name(*name);
    if (found.empty()) return py::raise_undefined(cx, *name);
    if (first.size() == path.size()) return found;
    return detail::follow(cx, found, path.substr(first.size() + 1));
}

SKERRY_INLINE New<> find_global(Context& cx, std::string_view path) {
    auto* const recent = cx.interpreter.attachments.find<RecentGlobals>();
    if (recent == nullptr) return look_up_global(cx, path);
    const auto& [name, index] = recent->entry_for(path);
    const py::Dict& globals = *recent->globals;
    const bool is_known =
        !name.empty() && index < globals.used && globals.entries[index].key == name && name->latin1() == path;
    if (!is_known) return look_up_global(cx, path);
    return globals.entries[index].value;
}

// The function, then its arguments.
New<py::List> prepare_call(Context& cx, std::string_view name, std::span<const Value> arguments, detail::Loans& loans) {
    Ref<py::List> parts = TRY(py::make<py::List>(cx));
    Ref<> function = TRY(find_global(cx, name));
    TRY(parts->append(cx, std::move(function)));
    for (const Value& argument : arguments) {
        Ref<> converted = TRY(detail::into_python(cx, argument, &loans));
        TRY(parts->append(cx, std::move(converted)));
    }
    return parts;
}

// Only the closing of its interpreter cancels a spawned call.
std::exception_ptr capture_failure_of_task(Context& cx) {
    if (py::catch_error<py::Cancelled>(cx)) return std::make_exception_ptr(Stopped("the interpreter was closed"));
    return detail::capture_error(cx);
}

// The task behind Interpreter::spawn.
class SpawnedCall final : public py::PythonTask {
public:
    Ref<py::List> call;  // the function, then its arguments
    py::Vector<Ref<py::Lease>> leases;
    int levels = 0;
    std::function<void(const std::function<Value()>&)> deliver;
    std::optional<interp::Monitor::Alarm> alarm;

private:
    Status produce(Context& cx, Value& result) {
        const detail::Loans loans(cx, std::move(leases));
        const Ref<py::List> parts = std::move(call);
        const py::Args arguments{parts->items.data() + 1, parts->size() - 1};
        const Ref<> returned = TRY(py::call_with(cx, parts->items[0], arguments));
        return detail::from_python(cx, returned, levels, result);
    }
    void work(Context& cx) override {
        Value result;
        std::exception_ptr failure;
        if (produce(cx, result).failed()) failure = capture_failure_of_task(cx);
        end_call();
        if (alarm) cx.interpreter.core->machine.monitor.cancel_alarm(*alarm);
        const detail::InHostCode in_host(cx);
        // What it captures is the host's, and is destroyed here too.
        const auto delivery = std::exchange(deliver, {});
        delivery([&] {
            if (failure != nullptr) std::rethrow_exception(failure);
            return std::move(result);
        });
    }
};

void limit_time(interp::Monitor& monitor, const std::shared_ptr<SpawnedCall>& task, interp::Duration time_limit) {
    task->alarm = monitor.set_time_limit(interp::now() + time_limit, [weak = std::weak_ptr(task)] {
        if (const auto alive = weak.lock()) alive->stop_call(detail::call_passed_its_limit);
    });
}

}  // namespace

Interpreter& Interpreter::operator=(Interpreter&& other) noexcept {
    if (this != &other && own_limit_ == 0) close();
    gate_ = std::move(other.gate_);
    own_limit_ = other.own_limit_;
    return *this;
}

Interpreter::~Interpreter() {
    if (own_limit_ == 0) close();
}

Interpreter Interpreter::within_seconds(double limit) const {
    // Short enough to be added to the present time.
    constexpr auto longest = static_cast<double>(interp::never >> 1);
    const double nanoseconds = std::min(std::ceil(limit * interp::second), longest);
    Interpreter limited(gate().shared_from_this());
    limited.own_limit_ = nanoseconds > 0 ? static_cast<interp::Duration>(nanoseconds) : -1;
    return limited;
}

template <class Action>
void Interpreter::enter(Action action) const {
    gate().enter(action, own_limit_);
}

detail::Gate& Interpreter::gate() const {
    if (gate_ == nullptr) throw Stopped("the interpreter has been moved from");
    return *gate_;
}

void Interpreter::close() const noexcept {
    try {
        if (gate_ != nullptr) gate_->close();
    } catch (const Stopped&) {
        // It is closed already.
    }
}

void Interpreter::interrupt() const { gate().interrupt(); }

void Interpreter::exec(detail::Text code, detail::Text filename) const {
    enter([&](Context& cx) -> Status {
        const Ref<py::Str> name = TRY(py::decode_file_name(cx, filename));
        const Ref<py::Code> compiled = TRY(py::compile_source(cx, code, true, *name));
        TRY(detail::run_in_main(cx, *compiled));
        return py::ok;
    });
}

void Interpreter::exec_file(const std::string& path) const {
    enter([&](Context& cx) -> Status {
        const Ref<py::Str> name = TRY(py::decode_file_name(cx, path));
        const Ref<py::Bytes> source = TRY(py::read_any_file(cx, path.c_str()));
        if (source.empty()) return py::raise_os_error(cx, errno, name);
        TRY(py::main_module(cx).dict().set(cx, "__file__"_name, name));
        const Ref<py::Code> compiled = TRY(py::compile_file(cx, source->view(), *name));
        TRY(detail::run_in_main(cx, *compiled));
        return py::ok;
    });
}

Value Interpreter::evaluate(std::string_view expression, int levels) const {
    Value result;
    // As for `eval`, an indent is no error.
    const std::size_t indent = std::min(expression.find_first_not_of(" \t"), expression.size());
    expression.remove_prefix(indent);
    enter([&](Context& cx) -> Status {
        const Ref<py::Code> compiled =
            TRY(py::compile_source(cx, expression, true, "<string>"_name, {syntax::Mode::Expression}));
        const Ref<> value = TRY(detail::run_in_main(cx, *compiled));
        return detail::from_python(cx, value, levels, result);
    });
    return result;
}

Value Interpreter::invoke(std::string_view name, std::span<const Value> arguments, int levels,
                          const detail::EarlyResult* early) const {
    Value result;
    enter([&](Context& cx) -> Status {
        const Ref<> function = TRY(find_global(cx, name));
        return detail::call_python(cx, function, arguments, levels, early, result);
    });
    return result;
}

Value Interpreter::fetch(std::string_view name, int levels) const {
    Value result;
    enter([&](Context& cx) -> Status {
        const Ref<> found = TRY(find_global(cx, name));
        return detail::from_python(cx, found, levels, result);
    });
    return result;
}

void Interpreter::set(detail::Text path, const Value& value) const {
    const std::string_view name = path;
    enter([&](Context& cx) -> Status {
        const std::size_t dot = name.rfind('.');
        if (dot == std::string_view::npos) return detail::assign(cx, Ref<>(py::main_module(cx)), name, value);
        const Ref<> owner = TRY(find_global(cx, name.substr(0, dot)));
        return detail::assign(cx, owner, name.substr(dot + 1), value);
    });
}

void Interpreter::start(std::string_view name, std::span<const Value> arguments, int levels, Delivery deliver) const {
    const interp::Duration time_limit = own_limit_ != 0 ? own_limit_ : gate().time_limit;
    enter([&](Context& cx) -> Status {
        const auto task = std::make_shared<SpawnedCall>();
        task->name = name;
        task->levels = levels;
        detail::Loans loans(cx);
        task->call = TRY(prepare_call(cx, name, arguments, loans));
        task->deliver = std::move(deliver);
        task->begin_call();
        TRY(py::start_task(cx, task));
        // The task cannot run before this call lets go of the GIL.
        task->leases = loans.hand_over();
        if (time_limit != 0) limit_time(cx.interpreter.core->machine.monitor, task, time_limit);
        return py::ok;
    });
}

int Interpreter::run(const Program& program) const {
    const std::shared_ptr<detail::Gate> kept = gate().shared_from_this();
    return detail::run_program(*kept, program, own_limit_ != 0 ? own_limit_ : kept->time_limit);
}

}  // namespace skerry
