#include "modules/ctypes/callbacks.hpp"

#include <cerrno>

#include "eval/vm/tasks/host_thread.hpp"
#include "eval/vm/tasks/tasks.hpp"
#include "interp/machine.hpp"
#include "modules/ctypes/foreign_call.hpp"
#include "modules/ctypes/passing.hpp"

namespace skerry::py::ctypes {
namespace {

struct Callback;

// The part of a callback that foreign code reaches, on any thread.
struct Closure : std::enable_shared_from_this<Closure> {
    ~Closure() {
        if (trampoline != nullptr) FFI(closure_free)(trampoline);
    }

    ffi_closure* trampoline = nullptr;
    void* entry = nullptr;
    ffi_cif interface {};
    std::vector<ffi_type*> argument_types;
    std::vector<std::shared_ptr<PassedRecord>> records;
    std::weak_ptr<interp::Machine> machine;
    std::weak_ptr<interp::GilDomain> home;
    const interp::GilDomain* home_address = nullptr;
    bool uses_errno = false;
    Callback* callback = nullptr;  // null once that is gone. The GIL guards it.
};

// A library may call back after the interpreter has ended, from a thread or at exit. So those that were still alive
// then are kept for good, and give zero.
void keep_for_good(std::shared_ptr<Closure> closure) {
    struct Kept {
        std::shared_ptr<Closure> closure;
        Kept* next;
    };
    static constinit std::atomic<Kept*> newest = nullptr;
    auto* const kept = new (std::nothrow) Kept{std::move(closure), nullptr};
    if (kept != nullptr) kept->next = newest.exchange(kept);
}

// While there is a callback, a thread that Skerry does not know may yet wake a task. An alarm that is pending keeps
// the monitor from reporting a deadlock.
class ExpectedVisits {
public:
    explicit ExpectedVisits(interp::Monitor& monitor)
        : monitor_(monitor), alarm_(monitor.set_alarm(interp::distant_future, [] {})) {}
    ExpectedVisits(const ExpectedVisits&) = delete;
    ExpectedVisits& operator=(const ExpectedVisits&) = delete;
    ~ExpectedVisits() { monitor_.cancel_alarm(alarm_); }

private:
    interp::Monitor& monitor_;
    interp::Monitor::Alarm alarm_;
};

struct CallbackState {
    std::weak_ptr<ExpectedVisits> expected;
    Vector<Ref<>> handed_out;
};

struct Callback : Object {
    ~Callback() { detach(); }
    void visit(Visitor& visit) {
        if (visit.clearing()) detach();
        visit(callable, argument_types, result_type);
    }
    void detach() {
        expected.reset();
        if (closure == nullptr) return;
        closure->callback = nullptr;
        if (interpreter_of(*this).python_stopped) keep_for_good(closure);
        closure.reset();
    }

    Ref<> callable;
    Ref<Tuple> argument_types;
    Ref<CType> result_type;  // empty for void
    std::shared_ptr<Closure> closure;
    std::shared_ptr<ExpectedVisits> expected;
    interp::Charge charge;
};

const BuiltinType<Callback> callback_type{"_ctypes.CThunkObject",
                                          [](TypeBuilder& type) { type.field("callable", &Callback::callable); }};

// One call from C.
struct Invocation {
    const Closure& closure;
    char* result;
    void** arguments;
    int error_number;
};

New<> call_python(Context& cx, const Callback& callback, const Invocation& invocation) {
    const Tuple& types = *callback.argument_types;
    Vector<Ref<>> values;
    TRY(values.reserve(cx, types.size));
    for (Size index = 0; index < types.size; ++index) {
        CType* const type = ctype_of(types[index]);
        if (type == nullptr) return raise<TypeError>(cx, "cannot build parameter of type {}", Repr{types[index]});
        values.push_reserved(TRY(receive_value(cx, *type, invocation.arguments[index])));
    }
    return call_unpacked(cx, callback.callable, values.values(), nullptr);
}

Status store_result(Context& cx, Scalar scalar, char* result, Value value) {
    const Ref<> needed = TRY(scalar.store(cx, result, value));
    // libffi wants a narrow integer as a whole word.
    const Size size = scalar.size();
    const bool is_negative = scalar.is_signed() && result[size - 1] < 0;
    if (is_negative) std::memset(result + size, UINT8_MAX, sizeof(ffi_arg) - size);
    if (needed.empty()) return ok;
    TRY(hand_out(cx, needed));
    return scalar.code == 'O' ? ok : warn<RuntimeWarning>(cx, "memory leak in callback function.");
}

// C cannot be told of an exception. A kill or a cancel must reach the task all the same, once C returns to it.
void absorb_error(Context& cx, ForeignCall* call, Value callable, std::string_view message) {
    const bool must_go_on = cx.killed || error_matches(cx, type_for<Cancelled>);
    if (call != nullptr && must_go_on) {
        call->keep_error();
        return;
    }
    report_unraisable(cx, callable, message);
}

Status answer(Context& cx, ForeignCall* call, Invocation& invocation) {
    const Ref<Callback> callback = invocation.closure.callback;
    if (callback.empty() || cx.killed || cx.interpreter.python_stopped) return ok;
    const bool uses_errno = invocation.closure.uses_errno;
    if (uses_errno) std::swap(invocation.error_number, cx.state<SavedErrno>().number);
    New<> returned = or_memory_error(cx, [&] { return call_python(cx, *callback, invocation); });
    if (uses_errno) std::swap(invocation.error_number, cx.state<SavedErrno>().number);
    if (returned.failed()) {
        absorb_error(cx, call, callback->callable, "Exception ignored on calling ctypes callback function");
        return ok;
    }
    const Ref<> value = returned.take();
    if (callback->result_type.empty()) return ok;
    if (store_result(cx, callback->result_type->scalar, invocation.result, value).failed()) {
        absorb_error(cx, call, callback->callable,
                     "Exception ignored on converting result of ctypes callback function");
    }
    return ok;
}

// No C++ exception may unwind through foreign code. `call` is null on a thread that no task has called out on.
void answer_safely(Context& cx, ForeignCall* call, Invocation& invocation) {
    if (or_memory_error(cx, [&] { return answer(cx, call, invocation); }).failed()) cx.raised.reset();
}

// The task of a thread that a library has started, for the length of one callback.
class Guest final : public PythonTask {
public:
    explicit Guest(PythonInterpreter& home) : home_(home) {
        kind = Kind::host;
        name = "callback";
        ended = true;
        identity = first_identity(home) + host_thread_number();
        home.machine.lend_worker(home, *this);
    }
    ~Guest() override { home_.machine.take_back(*this); }

    void visit(Invocation& invocation) {
        home_.gil.take(worker());
        // An interpreter has its objects for as long as it has a task.
        if (home_.live_tasks > 0) run_callback(invocation);
        home_.gil.drop(worker());
    }

private:
    void work(Context& /*cx*/) override {}

    void run_callback(Invocation& invocation) {
        {
            Context cx(home_.python, worker().breaker, host_stack_limit());
            cx.task = this;
            context = &cx;
            home_.python.current = &cx;
            ended = false;
            ++home_.live_tasks;
            worker().begin_visit();
            answer_safely(cx, nullptr, invocation);
            worker().end_visit();
            cx.raised.reset();
            cx.attachments.clear();
            --home_.live_tasks;
            if (home_.live_tasks == 0) tear_down(cx);
        }
        note_end(home_);
    }

    PythonInterpreter& home_;
};

void complain(std::string_view message) {
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message.data(), message.size());
}

void route(ForeignCall* call, Invocation& invocation) {
    const Closure& closure = invocation.closure;
    if (call != nullptr && call->cx.interpreter.core == closure.home_address && !closure.home.expired()) {
        auto in_task = [&] { answer_safely(call->cx, call, invocation); };
        call->call_back(Errand::of(in_task));
        return;
    }
    // In this order, since an interpreter needs its machine to the end.
    const std::shared_ptr<interp::Machine> machine = closure.machine.lock();
    const std::shared_ptr<interp::GilDomain> home = closure.home.lock();
    if (machine == nullptr || home == nullptr) return;
    // Such as a signal's handler. The thread may hold the GIL, and be half way through anything.
    if (call == nullptr && machine->is_own_thread()) {
        complain("skerry: ignored a ctypes callback that interrupted one of the interpreter's own threads\n");
        return;
    }
    try {
        const auto guest = std::make_shared<Guest>(static_cast<PythonInterpreter&>(*home));
        guest->visit(invocation);
    } catch (const std::bad_alloc&) {
        complain("skerry: ignored a ctypes callback for lack of memory\n");
    }
}

void on_call(ffi_cif* interface, void* result, void** arguments, void* data) {
    // The callback may drop the last reference to itself.
    const std::shared_ptr<Closure> closure = static_cast<Closure*>(data)->shared_from_this();
    Invocation invocation{*closure, static_cast<char*>(result), arguments, errno};
    const ffi_type& returned = *interface->rtype;
    if (returned.type != FFI_TYPE_VOID) std::memset(result, 0, std::max(returned.size, sizeof(ffi_arg)));
    ForeignCall* const call = std::exchange(ForeignCall::current, nullptr);
    route(call, invocation);
    ForeignCall::current = call;
    errno = invocation.error_number;
}

Result<std::shared_ptr<Closure>> make_closure(Context& cx, const Callback& callback) {
    auto closure = std::make_shared<Closure>();
    for (const Value declared : callback.argument_types->values()) {
        CType* const type = ctype_of(declared);
        closure->argument_types.push_back(type != nullptr ? &passing_of(*type) : &passing_of({'i', false}));
        if (type != nullptr && type->passed != nullptr) closure->records.push_back(type->passed);
    }
    ffi_type& result = callback.result_type.empty() ? passing_of_void() : passing_of(*callback.result_type);
    TRY(prepare_interface(cx, closure->interface, result, closure->argument_types.data(),
                          callback.argument_types->size));
    closure->trampoline = static_cast<ffi_closure*>(FFI(closure_alloc)(sizeof(ffi_closure), &closure->entry));
    if (closure->trampoline == nullptr) return raise_no_memory(cx);
    const ffi_status status =
        FFI(prep_closure_loc)(closure->trampoline, &closure->interface, on_call, closure.get(), closure->entry);
    if (status != FFI_OK) return raise<RuntimeError>(cx, "ffi_prep_closure failed with {}", static_cast<int>(status));
    closure->machine = cx.interpreter.core->machine.weak_from_this();
    closure->home = cx.interpreter.core->weak_from_this();
    closure->home_address = cx.interpreter.core;
    return closure;
}

std::shared_ptr<ExpectedVisits> expect_visits(Context& cx) {
    std::weak_ptr<ExpectedVisits>& known = cx.interpreter.state<CallbackState>().expected;
    std::shared_ptr<ExpectedVisits> expected = known.lock();
    if (expected == nullptr) expected = std::make_shared<ExpectedVisits>(cx.interpreter.core->machine.monitor);
    known = expected;
    PythonInterpreter::of(cx).callbacks = expected;
    return expected;
}

}  // namespace

Status point_at_callable(Context& cx, FunctionPointer& pointer, Value callable) {
    const Prototype& prototype = pointer.layout().prototype;
    if (prototype.argument_types.empty()) {
        return raise<TypeError>(cx, "cannot construct instance of this class: no argtypes");
    }
    const CType* const result_type = ctype_of(prototype.result_type.or_none());
    const bool is_void = prototype.result_type.or_none().is_none();
    if (!is_void && (result_type == nullptr || result_type->kind != Kind::simple)) {
        return raise<TypeError>(cx, "invalid result type for callback function");
    }
    const Ref<Callback> callback = TRY(make<Callback>(cx));
    const std::size_t cost = sizeof(Closure) + sizeof(ffi_closure) + prototype.argument_types->size * sizeof(void*);
    if (!callback->charge.add(cx.heap, cost)) return raise_no_memory(cx);
    callback->callable = callable;
    callback->argument_types = prototype.argument_types;
    callback->result_type = result_type;
    callback->expected = expect_visits(cx);
    callback->closure = TRY(make_closure(cx, *callback));
    callback->closure->uses_errno = (pointer.layout().function_flags & FUNCFLAG_USE_ERRNO) != 0;
    callback->closure->callback = callback.get();
    TRY(keep_alive(cx, pointer, 0, callback));
    store_address(pointer.data, callback->closure->entry);
    return ok;
}

Status hand_out(Context& cx, Value value) {
    if (!value.is_object()) return ok;
    return cx.interpreter.state<CallbackState>().handed_out.push(cx, value);
}

void take_back(Context& cx, Value value) {
    Vector<Ref<>>& handed_out = cx.interpreter.state<CallbackState>().handed_out;
    if (!handed_out.empty() && handed_out.back() == value) handed_out.pop();
}

}  // namespace skerry::py::ctypes
