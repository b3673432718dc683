// `threading.excepthook`. Where `_thread` has none, `threading` imports `traceback` and thirty more modules to make
// one.
#include "eval/object/prelude.hpp"
#include "eval/object/sequences/struct_sequence.hpp"
#include "eval/vm/reports/report.hpp"
#include "eval/vm/tasks/tasks.hpp"

namespace skerry::py {
namespace {

struct HookArguments;

// Or else the one that there was when the thread was made. None if there is neither.
New<> error_stream(Context& cx, Value thread) {
    const Ref<> current = TRY(find_sys_attribute(cx, "stderr"_name));
    if (!current.or_none().is_none()) return current;
    if (thread.is_none()) return none;
    return get_attribute(cx, thread, "_stderr"_name);
}

New<> name_of(Context& cx, Value thread) {
    Ref<> name;
    if (!thread.is_none()) name = TRY(find_attribute(cx, thread, "name"_name));
    if (name.empty()) return make_int(cx, PythonTask::of(cx).identity);
    return name;
}

Status write_now(Context& cx, Value stream, Str& text) {
    TRY(call_method(cx, stream, "write"_name, text));
    TRY(call_method(cx, stream, "flush"_name));
    return ok;
}

Status report_failure(Context& cx, Value given) {
    if (!is<HookArguments>(given))
        return raise<TypeError>(cx, "_thread.excepthook argument type must be ExceptHookArgs");
    const Tuple& arguments = given.as<Tuple>();
    const Value kind = arguments[0];
    const Value error = arguments[1];
    const Value thread = arguments[3];
    if (is<Type>(kind) && kind.as<Type>().is_subtype_of(type_for<SystemExit>)) return ok;
    const Ref<> stream = TRY(error_stream(cx, thread));
    if (stream.is_none()) return ok;
    const Ref<> name = TRY(name_of(cx, thread));
    const Ref<Str> heading = TRY(format_str(cx, "Exception in thread {}:\n", StrOf{name}));
    TRY(write_now(cx, stream, *heading));
    const Ref<Str> traceback = TRY(format_exception(cx, error));
    return write_now(cx, stream, *traceback);
}

void define_arguments(TypeBuilder& type) { define_struct_sequence(type, "exc_type exc_value exc_traceback thread"); }

void define_module(ModuleBuilder& module) {
    module.add_type<HookArguments>();
    module.function("_excepthook(args, /)\nPrints the exception that has ended a thread.", report_failure);
}

const BuiltinType<HookArguments, StructSequence> arguments_type{"_thread._ExceptHookArgs", type_for<Tuple>,
                                                                define_arguments};
const BuiltinModule thread_module{"_thread", define_module};

}  // namespace
}  // namespace skerry::py
