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

struct UnraisableArguments;

Status print_exception(Context& cx, Value /*type*/, Value exception, Value traceback) {
    if (is<BaseException>(exception) && exception.as<BaseException>().traceback.empty() &&
        is_exactly<Traceback>(traceback))
        exception.as<BaseException>().traceback = traceback;
    return write_to_stderr(cx, *TRY(format_exception(cx, exception)));
}

Status print_unraisable(Context& cx, Value given) {
    if (!is_exactly<UnraisableArguments>(given))
        return raise<TypeError>(cx, "sys.unraisablehook argument type must be UnraisableHookArgs");
    const Tuple& fields = given.as<Tuple>();
    const Value error = fields[1], message = fields[3], culprit = fields[4];
    const auto shown = [&](New<Str> text, Str& fallback) -> New<Str> {
        if (!text.failed()) return text;
        TRY(discard_error(cx));
        return fallback;
    };
    StrBuilder text(cx);
    if (!culprit.is_none()) {
        TRY(text.append(
            *TRY(format_str(cx, "{}: {}\n", is<Str>(message) ? message.as<Str>() : "Exception ignored in"_name,
                            *TRY(shown(to_repr(cx, culprit), "<object repr() failed>"_name))))));
    } else if (is<Str>(message)) {
        TRY(text.append(*TRY(format_str(cx, "{}:\n", message.as<Str>()))));
    }
    TRY(text.append(*TRY(format_traceback(cx, fields[2]))));
    const Ref<> module = TRY(module_name_of(cx, type_of(error)));
    const Ref<Str> name = is<Str>(module) && module.as<Str>().equals("__main__")
                              ? Ref<Str>(qualified_name_of(type_of(error)))
                              : TRY(full_name_of(cx, type_of(error)));
    TRY(text.append(
        *TRY(format_str(cx, "{}: {}\n", *name, *TRY(shown(to_str(cx, error), "<exception str() failed>"_name))))));
    return write_to_stderr(cx, *TRY(text.finish()));
}

Result<int> exit_status(Context& cx, Value exception) {
    const Ref<> code = TRY(get_attribute(cx, exception, "code"_name));
    if (code.is_none()) return 0;
    if (is_int(code)) return static_cast<int>(TRY(to_clamped_size(cx, code)) & 0xff);
    TRY(write_to_stderr(cx, *TRY(format_str(cx, "{}\n", StrOf{code}))));
    return 1;
}

Result<int> hand_to_hook(Context& cx, BaseException& error) {
    if (is<SystemExit>(error)) return exit_status(cx, error);
    const Ref<> traceback = error.traceback.or_none();
    Dict& sys = TRY(sys_module(cx))->dict();
    TRY(sys.set(cx, "last_type"_name, error.type));
    TRY(sys.set(cx, "last_value"_name, error));
    TRY(sys.set(cx, "last_traceback"_name, traceback));
    if (!call(cx, Ref<>(sys.get_name("excepthook"_name).or_none()), error.type, error, traceback).failed()) return 1;
    if (cx.killed) return Raised{};
    const Ref<> second = take_error(cx);
    if (is<SystemExit>(second)) return exit_status(cx, second);
    TRY(write_to_stderr(cx, *TRY(format_str(cx, "Error in sys.excepthook:\n{}\nOriginal exception was:\n{}",
                                            *TRY(format_exception(cx, second)), *TRY(format_exception(cx, error))))));
    return 1;
}

const BuiltinType<UnraisableArguments, StructSequence> arguments_type{
    "UnraisableHookArgs", type_for<Tuple>,
    [](TypeBuilder& type) { define_struct_sequence(type, "exc_type exc_value exc_traceback err_msg object"); }};

const BuiltinModule sys_hooks{"sys", [](ModuleBuilder& module) {
                                  module.function("excepthook(exctype, value, traceback, /)", print_exception);
                                  module.function("unraisablehook(unraisable, /)", print_unraisable);
                                  module.alias("__excepthook__", "excepthook");
                                  module.alias("__unraisablehook__", "unraisablehook");
                              }};

}  // namespace

Status write_to_stderr(Context& cx, Str& text) {
    const Configuration& configuration = configuration_of(cx);
    if (configuration.standard_output->flush(cx).failed()) TRY(discard_error(cx));
    if (!has_sys_module(cx))
        return configuration.standard_error->write(cx, TRY(encode_utf8(cx, text, "backslashreplace"))->view());
    const Ref<> stream = TRY(find_sys_attribute(cx, "stderr"_name));
    if (stream.or_none().is_none()) return ok;
    TRY(call_method(cx, stream, "write"_name, text));
    return call_method(cx, stream, "flush"_name).failed() ? discard_error(cx) : ok;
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
    if (cx.killed) return 1;
    allow_for_report(cx);
    const Ref<BaseException> error = take_error(cx);
    Result<int> status = or_memory_error(cx, [&] { return hand_to_hook(cx, *error); });
    if (!status.failed()) return status.take();
    const bool lacks_memory = is<MemoryError>(error) || error_matches(cx, type_for<MemoryError>);
    if (lacks_memory && !cx.killed) report_no_memory(configuration_of(cx));
    static_cast<void>(discard_error(cx));
    return 1;
}

void VirtualMachine::report_unraisable(Context& cx, Value culprit, std::string_view message) const {
    const Ref<BaseException> error = take_error(cx);
    if (cx.killed) return;
    const auto report = [&]() -> Status {
        const Ref<> heading = message.empty() ? Ref<>(none) : Ref<>(TRY(make_str(cx, message)));
        const Ref<Tuple> arguments =
            TRY(pack_struct_sequence<UnraisableArguments>(cx, error->type, error, error->traceback, heading, culprit));
        const Ref<> hook = TRY(find_sys_attribute(cx, "unraisablehook"_name));
        if (hook.or_none().is_none()) return print_unraisable(cx, arguments);
        if (!call(cx, hook, arguments).failed() || cx.killed) return ok;
        const Ref<BaseException> second = take_error(cx);
        return print_unraisable(
            cx, TRY(pack_struct_sequence<UnraisableArguments>(cx, second->type, second, second->traceback,
                                                              "Exception ignored in sys.unraisablehook", hook)));
    };
    static_cast<void>(report());
    cx.raised.reset();
}

}  // namespace skerry::py
