// What a host does with an interpreter. Python code may destroy the Interpreter that runs it, so nothing here touches
// a member once a call has gone in.
#include <cerrno>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/dispatch/caches.hpp"
#include "eval/vm/frames/evaluate.hpp"
#include "eval/vm/loading/import.hpp"
#include "eval/vm/loading/source.hpp"
#include "eval/vm/tasks/safe_points.hpp"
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

New<> run_in_main(Context& cx, New<py::Code> code) {
    py::Dict& globals = py::main_module(cx).dict();
    return py::evaluate(cx, *TRY(code), globals, globals);
}

New<> find_global(Context& cx, std::string_view path) {
    const std::string_view first = path.substr(0, path.find('.'));
    const Ref<py::Str> name = TRY(py::intern(cx, first));
    py::Value found = py::main_module(cx).dict().get_name(*name);
    if (found.empty()) found = cx.interpreter.builtins->get_name(*name);
    if (found.empty()) return py::raise_undefined(cx, *name);
    return first.size() == path.size() ? New<>(found) : detail::follow(cx, found, path.substr(first.size() + 1));
}

class SpawnedCall final : public py::PythonTask {
public:
    Ref<py::List> call;  // the function, then its arguments
    int levels = 0;
    std::function<void(const std::function<Value()>&)> deliver;
    std::optional<interp::Monitor::Alarm> alarm;

private:
    Status produce(Context& cx, Value& result) {
        const Ref<py::List> parts = std::move(call);
        return detail::from_python(
            cx, TRY(py::call_with(cx, parts->items[0], {parts->items.data() + 1, parts->size() - 1})), levels, result);
    }
    void work(Context& cx) override {
        Value result;
        std::exception_ptr failure;
        if (produce(cx, result).failed()) {
            failure = py::catch_error<py::Cancelled>(cx)
                          ? std::make_exception_ptr(Stopped("the interpreter was closed"))
                          : detail::capture_error(cx);
        }
        end_call();
        if (alarm) cx.interpreter.core->machine.monitor.cancel_alarm(*alarm);
        const detail::InHostCode in_host(cx);
        std::exchange(deliver, {})([&] {
            if (failure != nullptr) std::rethrow_exception(failure);
            return std::move(result);
        });
    }
};

}  // namespace

Interpreter& Interpreter::operator=(Interpreter&& other) noexcept {
    if (this != &other) close();
    gate_ = std::move(other.gate_);
    return *this;
}

Interpreter::~Interpreter() { close(); }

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
    gate().enter([&](Context& cx) -> Status {
        TRY(run_in_main(cx, py::compile_source(cx, code, true, *TRY(py::decode_file_name(cx, filename)))));
        return py::ok;
    });
}

void Interpreter::exec_file(const std::string& path) const {
    gate().enter([&](Context& cx) -> Status {
        const Ref<py::Str> name = TRY(py::decode_file_name(cx, path));
        const Ref<py::Bytes> source = TRY(py::read_any_file(cx, path.c_str()));
        if (source.empty()) return py::raise_os_error(cx, errno, name);
        TRY(py::main_module(cx).dict().set(cx, "__file__"_name, name));
        TRY(run_in_main(cx, py::compile_file(cx, source->view(), *name)));
        return py::ok;
    });
}

Value Interpreter::evaluate(std::string_view expression, int levels) const {
    Value result;
    expression.remove_prefix(std::min(expression.find_first_not_of(" \t"), expression.size()));
    gate().enter([&](Context& cx) -> Status {
        return detail::from_python(
            cx,
            TRY(run_in_main(cx, py::compile_source(cx, expression, true, "<string>"_name, {syntax::Mode::Expression}))),
            levels, result);
    });
    return result;
}

Value Interpreter::invoke(std::string_view name, std::span<const Value> arguments, int levels) const {
    Value result;
    gate().enter([&](Context& cx) -> Status {
        return detail::call_python(cx, TRY(find_global(cx, name)), arguments, levels, result);
    });
    return result;
}

Value Interpreter::fetch(std::string_view name, int levels) const {
    Value result;
    gate().enter(
        [&](Context& cx) -> Status { return detail::from_python(cx, TRY(find_global(cx, name)), levels, result); });
    return result;
}

void Interpreter::set(detail::Text path, const Value& value) const {
    const std::string_view name = path;
    gate().enter([&](Context& cx) -> Status {
        const std::size_t dot = name.rfind('.');
        const Ref<> owner =
            dot == std::string_view::npos ? Ref<>(py::main_module(cx)) : TRY(find_global(cx, name.substr(0, dot)));
        return py::set_attribute(cx, owner, *TRY(py::intern(cx, name.substr(dot + 1))),
                                 TRY(detail::into_python(cx, value)));
    });
}

void Interpreter::start(std::string_view name, std::span<const Value> arguments, int levels, Delivery deliver) const {
    const interp::Duration time_limit = gate().time_limit;
    gate().enter([&](Context& cx) -> Status {
        const auto task = std::make_shared<SpawnedCall>();
        task->name = name;
        task->levels = levels;
        task->call = TRY(py::make<py::List>(cx));
        TRY(task->call->append(cx, TRY(find_global(cx, name))));
        for (const Value& argument : arguments) TRY(task->call->append(cx, TRY(detail::into_python(cx, argument))));
        task->deliver = std::move(deliver);
        task->begin_call();
        TRY(py::start_task(cx, task));
        if (time_limit == 0) return py::ok;
        task->alarm =
            cx.interpreter.core->machine.monitor.set_alarm(interp::now() + time_limit, [weak = std::weak_ptr(task)] {
                if (const auto alive = weak.lock()) alive->stop_call("the call passed its time limit");
            });
        return py::ok;
    });
}

int Interpreter::run(const Program& program) const {
    const std::shared_ptr<detail::Gate> kept = gate().shared_from_this();
    return detail::run_program(*kept, program);
}

}  // namespace skerry
