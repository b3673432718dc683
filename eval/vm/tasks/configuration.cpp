#include "eval/vm/tasks/configuration.hpp"

#include "eval/object/binding/publication.hpp"
#include "eval/object/bytes/bytes_warnings.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/loading/import.hpp"
#include "eval/vm/tasks/tasks.hpp"
#include "eval/vm/virtual_machine.hpp"

namespace skerry::py {
namespace {

struct OwnModules {
    Ref<Module> main;
    Ref<Module> sys;
};

Status copy_strings(Context& cx, Str& name, std::vector<std::string>& target) {
    const Ref<> list = TRY(find_sys_attribute(cx, name));
    if (!is<List>(list)) return ok;
    target.clear();
    interp::Charge charge;  // one long item may be listed many times
    return for_each(cx, list, [&](const Ref<>& item) -> Status {
        if (!is<Str>(item)) return ok;
        const Ref<Bytes> text = TRY(encode_file_name(cx, item.as<Str>()));
        if (!charge.add(cx.heap, sizeof(std::string) + text->size)) return raise_no_memory(cx);
        target.emplace_back(text->view());
        return ok;
    });
}

Status make_first_modules(Context& cx) {
    ObjectSpace& interpreter = cx.interpreter;
    const Ref<Module> builtins = TRY(instantiate_builtin_module(cx, "builtins"_name));
    interpreter.builtins = builtins->dict();
    interpreter.modules = TRY(make<Dict>(cx));

    const Ref<Module> main = TRY(make_module(cx, "__main__"_name));
    interpreter.state<OwnModules>().main = main;
    const Ref<Dict> annotations = TRY(make<Dict>(cx));
    TRY(main->dict().set(cx, "__annotations__"_name, annotations));
    TRY(main->dict().set(cx, "__builtins__"_name, builtins));

    TRY(interpreter.modules->set(cx, "builtins"_name, builtins));
    return interpreter.modules->set(cx, "__main__"_name, main);
}

}  // namespace

Status set_up_interpreter(Context& cx) {
    // The limit applies once these few objects stand: without them, not even its breach could be reported.
    const std::size_t limit = cx.heap.limit();
    cx.heap.set_limit(interp::Heap::no_limit);
    cx.interpreter.spare_error = TRY(allocate_exception(cx, type_for<MemoryError>, empty_tuple()));
    TRY(make_first_modules(cx));

    const Configuration& configuration = configuration_of(cx);
    const int digits = configuration.flags.max_str_digits;
    if (digits >= 0) cx.interpreter.state<IntDigitLimit>().digits = digits;
    if (configuration.flags.bytes_warning > 0) cx.interpreter.state<WarnsOfBytes>();
    // Until there is a `sys`, output goes to the sinks as plain UTF-8.
    if (!configuration.io_encoding.empty() || !configuration.io_errors.empty()) TRY(sys_module(cx));
    cx.heap.set_limit(limit);
    return ok;
}

void Configuration::set_io_encoding(std::string_view setting) {
    const std::size_t colon = setting.find(':');
    io_encoding = setting.substr(0, colon);
    if (colon != std::string_view::npos) io_errors = setting.substr(colon + 1);
}

Status check_io_encoding(Context& cx) {
    const std::string& encoding = configuration_of(cx).io_encoding;
    if (classify_encoding(encoding) != NativeEncoding::utf8) TRY(lookup_text_codec(cx, encoding, "codecs.open()"));
    return ok;
}

const Configuration& configuration_of(Context& cx) { return *PythonInterpreter::of(cx).configuration; }

Result<std::shared_ptr<const Configuration>> inherit_configuration(Context& cx) {
    const std::shared_ptr<const Configuration>& own = PythonInterpreter::of(cx).configuration;
    if (!has_sys_module(cx)) return own;
    std::vector<std::string> path = own->path;
    std::vector<std::string> argv = own->argv;
    TRY(copy_strings(cx, "path"_name, path));
    TRY(copy_strings(cx, "argv"_name, argv));
    if (path == own->path && argv == own->argv) return own;
    auto changed = std::make_shared<Configuration>(*own);
    changed->path = std::move(path);
    changed->argv = std::move(argv);
    return std::shared_ptr<const Configuration>(std::move(changed));
}

Module& main_module(Context& cx) { return *cx.interpreter.state<OwnModules>().main; }

bool has_sys_module(Context& cx) { return !cx.interpreter.state<OwnModules>().sys.empty(); }

Result<Module*> sys_module(Context& cx) {
    Ref<Module>& sys = cx.interpreter.state<OwnModules>().sys;
    if (!sys.empty()) return sys.get();
    sys = TRY(instantiate_builtin_module(cx, "sys"_name));
    TRY(cx.interpreter.modules->set(cx, "sys"_name, sys));
    return sys.get();
}

New<> VirtualMachine::find_sys_attribute(Context& cx, Str& name) const {
    Module* const sys = TRY(sys_module(cx));
    return sys->dict().get_name(name);
}

}  // namespace skerry::py
