#include "eval/vm/reports/report.hpp"

#include "eval/object/classes/class.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/sequences/struct_sequence.hpp"
#include "eval/vm/tasks/configuration.hpp"
#include "eval/vm/tasks/tasks.hpp"
#include "eval/vm/virtual_machine.hpp"

namespace skerry::py {
namespace {

constexpr int failure_status = 1;

Status write_report(Context& cx, New<Str> text) {
    const Ref<Str> made = TRY(text);
    return write_to_stderr(cx, *made);
}

Status print_exception(Context& cx, Value /*type*/, Value exception, Value traceback) {
    auto* error = cast<BaseException>(exception);
    if (error != nullptr && error->traceback.empty() && is_exactly<Traceback>(traceback)) error->traceback = traceback;
    return write_report(cx, format_exception(cx, exception));
}

// Exceptions that have nowhere to go.

struct UnraisableArguments;
enum UnraisableField : std::uint8_t { exc_type, exc_value, exc_traceback, err_msg, culprit_object };

// A report goes on although the objects in it cannot show themselves.
New<Str> or_fallback(Context& cx, New<Str> text, Str& fallback) {
    if (!text.failed()) return text;
    TRY(discard_error(cx));
    return fallback;
}

New<Str> unraisable_heading(Context& cx, Value message, Value culprit) {
    if (culprit.is_none()) {
        if (!is<Str>(message)) return ""_name;
        return format_str(cx, "{}:\n", message.as<Str>());
    }
    const Str& opening = is<Str>(message) ? message.as<Str>() : "Exception ignored in"_name;
    const Ref<Str> shown = TRY(or_fallback(cx, to_repr(cx, culprit), "<object repr() failed>"_name));
    return format_str(cx, "{}: {}\n", opening, *shown);
}

New<Str> unraisable_type_name(Context& cx, Type& type) {
    const Ref<> module = TRY(module_name_of(cx, type));
    if (is<Str>(module) && module.as<Str>().equals("__main__")) return qualified_name_of(type);
    return full_name_of(cx, type);
}

Status print_unraisable(Context& cx, Value given) {
    if (!is_exactly<UnraisableArguments>(given))
        return raise<TypeError>(cx, "sys.unraisablehook argument type must be UnraisableHookArgs");
    const Tuple& fields = given.as<Tuple>();
    const Value error = fields[exc_value];
    const Ref<Str> heading = TRY(unraisable_heading(cx, fields[err_msg], fields[culprit_object]));
    const Ref<Str> traceback = TRY(format_traceback(cx, fields[exc_traceback]));
    const Ref<Str> name = TRY(unraisable_type_name(cx, type_of(error)));
    const Ref<Str> message = TRY(or_fallback(cx, to_str(cx, error), "<exception str() failed>"_name));
    return write_report(cx, format_str(cx, "{}{}{}: {}\n", *heading, *traceback, *name, *message));
}

New<Tuple> describe_unraisable(Context& cx, BaseException& error, std::string_view message, Value culprit) {
    Ref<> heading = none;
    if (!message.empty()) heading = TRY(make_str(cx, message));
    return pack_struct_sequence<UnraisableArguments>(cx, error.type, error, error.traceback, heading, culprit);
}

Status hand_to_unraisable_hook(Context& cx, BaseException& error, std::string_view message, Value culprit) {
    const Ref<Tuple> arguments = TRY(describe_unraisable(cx, error, message, culprit));
    const Ref<> hook = TRY(find_sys_attribute(cx, "unraisablehook"_name));
    if (hook.unless_none().empty()) return print_unraisable(cx, arguments);
    const bool has_failed = call(cx, hook, arguments).failed();
    if (!has_failed || cx.killed) return ok;
    const Ref<BaseException> second = take_error(cx);
    const Ref<Tuple> about_hook =
        TRY(describe_unraisable(cx, *second, "Exception ignored in sys.unraisablehook", hook));
    return print_unraisable(cx, about_hook);
}

// Exceptions that reach the top level.

Result<int> exit_status(Context& cx, Value system_exit) {
    const Ref<> code = TRY(get_attribute(cx, system_exit, "code"_name));
    if (code.is_none()) return 0;
    if (is_int(code)) {
        const Size number = TRY(to_clamped_size(cx, code));
        return static_cast<std::uint8_t>(number);  // all that the system keeps
    }
    TRY(write_report(cx, format_str(cx, "{}\n", StrOf{code})));
    return failure_status;
}

Result<int> report_failed_hook(Context& cx, BaseException& original) {
    const Ref<> second = take_error(cx);
    if (is<SystemExit>(second)) return exit_status(cx, second);
    const Ref<Str> of_hook = TRY(format_exception(cx, second));
    const Ref<Str> of_original = TRY(format_exception(cx, original));
    TRY(write_report(
        cx, format_str(cx, "Error in sys.excepthook:\n{}\nOriginal exception was:\n{}", *of_hook, *of_original)));
    return failure_status;
}

Result<int> hand_to_hook(Context& cx, BaseException& error) {
    if (is<SystemExit>(error)) return exit_status(cx, error);
    const Ref<> traceback = error.traceback.or_none();
    Dict& sys = TRY(sys_module(cx))->dict();
    TRY(sys.set(cx, "last_type"_name, error.type));
    TRY(sys.set(cx, "last_value"_name, error));
    TRY(sys.set(cx, "last_traceback"_name, traceback));
    const Ref<> hook = sys.get_name("excepthook"_name).or_none();
    const bool has_failed = call(cx, hook, error.type, error, traceback).failed();
    if (!has_failed) return failure_status;
    if (cx.killed) return Raised{};
    return report_failed_hook(cx, error);
}

void define_arguments(TypeBuilder& type) {
    define_struct_sequence(type, "exc_type exc_value exc_traceback err_msg object");
}

void define_hooks(ModuleBuilder& module) {
    module.function("excepthook(exctype, value, traceback, /)", print_exception);
    module.function("unraisablehook(unraisable, /)", print_unraisable);
    module.alias("__excepthook__", "excepthook");
    module.alias("__unraisablehook__", "unraisablehook");
}

const BuiltinType<UnraisableArguments, StructSequence> arguments_type{"UnraisableHookArgs", type_for<Tuple>,
                                                                      define_arguments};
const BuiltinModule sys_hooks{"sys", define_hooks};

}  // namespace

Status write_to_stderr(Context& cx, Str& text) {
    const Configuration& configuration = configuration_of(cx);
    if (configuration.standard_output->flush(cx).failed()) TRY(discard_error(cx));
    // Until `sys` is made, nothing can have replaced the stream.
    if (!has_sys_module(cx)) {
        const Ref<Bytes> encoded = TRY(encode_utf8(cx, text, "backslashreplace"));
        return configuration.standard_error->write(cx, encoded->view());
    }
    const Ref<> stream = TRY(find_sys_attribute(cx, "stderr"_name));
    if (stream.unless_none().empty()) return ok;
    TRY(call_method(cx, stream, "write"_name, text));
    if (call_method(cx, stream, "flush"_name).failed()) return discard_error(cx);
    return ok;
}

void allow_for_report(Context& cx) {
    constexpr std::size_t room_for_traceback = std::size_t{16} << 20;
    cx.heap.extend_limit(cx.heap.limit());  // for a copy of what the exception holds
    cx.heap.extend_limit(room_for_traceback);
}

void report_no_memory(const Configuration& configuration) {
    configuration.standard_output->flush();
    // This is short enough to lie inside a std::string, so it needs no memory.
    configuration.standard_error->flush();
    configuration.standard_error->write_now("MemoryError\n");
}

int report_uncaught(Context& cx) {
    if (cx.killed) return failure_status;
    allow_for_report(cx);
    const Ref<BaseException> error = take_error(cx);
    Result<int> status = or_memory_error(cx, [&] { return hand_to_hook(cx, *error); });
    if (!status.failed()) return status.take();
    const bool lacks_memory = is<MemoryError>(error) || error_matches(cx, type_for<MemoryError>);
    if (lacks_memory && !cx.killed) report_no_memory(configuration_of(cx));
    static_cast<void>(discard_error(cx));
    return failure_status;
}

void VirtualMachine::report_unraisable(Context& cx, Value culprit, std::string_view message) const {
    const Ref<BaseException> error = take_error(cx);
    if (cx.killed) return;
    static_cast<void>(hand_to_unraisable_hook(cx, *error, message, culprit));
    cx.raised.reset();
}

}  // namespace skerry::py
