// `posix`: running another program in place of this one.
#include <unistd.h>

#include <string>

#include "eval/object/prelude.hpp"
#include "modules/support/c_strings.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {
namespace {

// `subject` starts the messages.
Status read_arguments(Context& cx, CStrings& arguments, Value given, const char* subject) {
    if (!is<List>(given) && !is<Tuple>(given)) return raise<TypeError>(cx, "{} must be a tuple or list", subject);
    TRY(arguments.fill(cx, given));
    if (arguments.size() == 0) return raise<ValueError>(cx, "{} must not be empty", subject);
    if (arguments[0].empty()) return raise<ValueError>(cx, "{} first element cannot be empty", subject);
    return ok;
}

New<Tuple> items_from(Context& cx, Value mapping, Str& method) {
    const Ref<> view = TRY(call_method(cx, mapping, method));
    return to_tuple(cx, view);
}

Status read_variables(Context& cx, CStrings& variables, Value mapping) {
    const bool is_mapping = !TRY(find_special(cx, mapping, "__getitem__"_name)).empty();
    if (!is_mapping) return raise<TypeError>(cx, "execve: environment must be a mapping object");
    const Ref<Tuple> names = TRY(items_from(cx, mapping, "keys"_name));
    const Ref<Tuple> values = TRY(items_from(cx, mapping, "values"_name));
    if (values->size < names->size) return raise<IndexError>(cx, "the environment has fewer values than keys");
    const Ref<List> entries = TRY(make<List>(cx));
    for (Size index = 0; index < names->size; ++index) {
        const Ref<Bytes> name = TRY(path_as_bytes(cx, (*names)[index]));
        const Ref<Bytes> value = TRY(path_as_bytes(cx, (*values)[index]));
        // CPython lets a name start with "=".
        if (name->size == 0 || name->view().find('=', 1) != std::string_view::npos)
            return raise<ValueError>(cx, "illegal environment variable name");
        const std::string text = std::string(name->view()).append("=").append(value->view());
        const Ref<Bytes> entry = TRY(make_bytes(cx, text));
        TRY(entries->append(cx, entry));
    }
    return variables.fill(cx, entries);
}

Status replace_process(Context& cx, const Path& program, Value given_arguments) {
    CStrings arguments;
    CStrings variables;
    TRY(read_arguments(cx, arguments, given_arguments, "execv() arg 2"));
    TRY(variables.fill_from_environment(cx));
    execve(program.c_str(), arguments.data(), variables.data());
    return raise_os_error(cx, errno);
}

Status replace_process_and_environment(Context& cx, const PathOrDescriptor& program, Value given_arguments,
                                       Value environment) {
    CStrings arguments;
    CStrings variables;
    TRY(read_arguments(cx, arguments, given_arguments, "execve: argv"));
    TRY(read_variables(cx, variables, environment));
    if (program.is_descriptor()) {
        fexecve(program.descriptor, arguments.data(), variables.data());
    } else {
        execve(program.c_str(), arguments.data(), variables.data());
    }
    return raise_os_error(cx, errno, program.given);
}

void define_exec(ModuleBuilder& module) {
    module.function("execv(path, argv, /)", replace_process);
    module.function("execve(path, argv, env)", replace_process_and_environment);
}

const BuiltinModule posix_module{"posix", define_exec};

}  // namespace
}  // namespace skerry::py
