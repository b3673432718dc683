// The built-in functions that run code or look at the running frame.
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/evaluate.hpp"
#include "eval/vm/frames/frame.hpp"
#include "eval/vm/loading/source.hpp"
#include "modules/ast/conversion.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {
namespace {

namespace flag = syntax::flag;
constexpr std::uint32_t future_flags = flag::future_annotations | flag::future_barry_as_bdfl;
// CO_NESTED, and the futures from `division` to `generator_stop`, which are now always on.
constexpr std::uint32_t obsolete_futures = 0x10 | 0x20000 | 0x40000 | 0x80000 | 0x100000 | 0x200000 | 0x800000;
constexpr std::uint32_t known_flags = future_flags | obsolete_futures | flag::dont_imply_dedent | flag::only_ast |
                                      flag::type_comments | flag::allow_top_level_await | flag::allow_incomplete_input;

std::uint32_t inherited_flags(const Context& cx) {
    return cx.frame != nullptr ? cx.frame->code->flags & future_flags : 0;
}

Result<syntax::Mode> parse_mode(Context& cx, std::string_view mode, bool wants_tree) {
    if (mode == "exec") return syntax::Mode::Module;
    if (mode == "eval") return syntax::Mode::Expression;
    if (mode == "single") return syntax::Mode::Interactive;
    if (mode == "func_type" && wants_tree) return syntax::Mode::FunctionType;
    if (mode == "func_type") return raise<ValueError>(cx, "compile() mode 'func_type' requires flag PyCF_ONLY_AST");
    if (wants_tree) return raise<ValueError>(cx, "compile() mode must be 'exec', 'eval', 'single' or 'func_type'");
    return raise<ValueError>(cx, "compile() mode must be 'exec', 'eval' or 'single'");
}

Result<const syntax::Module*> tree_from(Context& cx, syntax::Arena& arena, Value source, Str& filename,
                                        const CompileRequest& request) {
    if (is_ast_object(cx, source)) return TRY(objects_to_tree(cx, arena, source, request.mode));
    const Ref<Bytes> bytes = TRY(source_bytes(cx, source, "compile() arg 1 must be a string, bytes or AST object"));
    return TRY(parse_source(cx, arena, bytes->view(), !is<Str>(source), filename, request));
}

New<> compile(Context& cx, Value source, Value path, std::string_view mode_name, int flags, bool dont_inherit,
              int optimize, int feature_version) {
    if ((flags & ~known_flags) != 0) return raise<ValueError>(cx, "compile(): unrecognised flags");
    if (optimize < -1 || optimize > 2) return raise<ValueError>(cx, "compile(): invalid optimize value");
    const bool wants_tree = (flags & flag::only_ast) != 0;
    const syntax::Mode mode = TRY(parse_mode(cx, mode_name, wants_tree));
    const Ref<Str> filename = TRY(path_as_str(cx, path));
    const std::uint32_t inherited = dont_inherit ? 0 : inherited_flags(cx);
    CompileRequest request{mode, flags | inherited, optimize};
    if (wants_tree && feature_version >= 0) request.minor_version = feature_version;
    if (wants_tree && is_ast_object(cx, source)) return source;
    syntax::Arena arena;
    const syntax::Module* const tree = TRY(tree_from(cx, arena, source, *filename, request));
    if (wants_tree) return tree_to_objects(cx, *tree);
    auto compiled = TRY(compile_module(cx, arena, *tree, *filename, request));
    return make_code(cx, std::move(compiled), *filename);
}

New<> current_locals(Context& cx) {
    if (cx.frame == nullptr) return raise<SystemError>(cx, "frame does not exist");
    return frame_locals(cx, *cx.frame);
}

New<> locals_to_use(Context& cx, Value given_globals, Value given_locals) {
    if (!given_locals.is_none()) return given_locals;
    if (!given_globals.is_none()) return given_globals;
    return current_locals(cx);
}

// Whether the closure has one cell for each of the code's free variables.
bool closure_fits(Value closure, Size cells) {
    if (cells == 0) return closure.is_none();
    if (!is_exactly<Tuple>(closure) || closure.as<Tuple>().size != cells) return false;
    for (const Value item : closure.as<Tuple>().values()) {
        if (!is<Cell>(item)) return false;
    }
    return true;
}

Status check_closure(Context& cx, bool is_eval, const Code& code, Value closure) {
    const Size cells = code.block->free_count;
    if (closure_fits(closure, cells)) return ok;
    if (is_eval) return raise<TypeError>(cx, "code object passed to eval() may not contain free variables");
    if (cells == 0) return raise<TypeError>(cx, "cannot use a closure with this code object");
    return raise<TypeError>(cx, "code object requires a closure of exactly length {}", cells);
}

New<Code> compile_to_run(Context& cx, bool is_eval, Value source) {
    const char* const complaint = is_eval ? "eval() arg 1 must be a string, bytes or code object"
                                          : "exec() arg 1 must be a string, bytes or code object";
    const Ref<Bytes> bytes = TRY(source_bytes(cx, source, complaint));
    std::string_view text = bytes->view();
    while (is_eval && (text.starts_with(' ') || text.starts_with('\t'))) text.remove_prefix(1);
    const syntax::Mode mode = is_eval ? syntax::Mode::Expression : syntax::Mode::Module;
    return compile_source(cx, text, !is<Str>(source), "<string>"_name, {mode, inherited_flags(cx)});
}

New<> run(Context& cx, bool is_eval, Value source, Value given_globals, Value given_locals, Value closure) {
    const Ref<> locals = TRY(locals_to_use(cx, given_globals, given_locals));
    const Ref<Dict> globals = given_globals.is_none() ? current_globals(cx) : cast<Dict>(given_globals);
    if (globals.empty()) {
        if (is_eval) return raise<TypeError>(cx, "globals must be a dict");
        return raise<TypeError>(cx, "exec() globals must be a dict, not {}", type_name(given_globals));
    }
    if (type_of(locals).slots.get_item == nullptr)
        return raise<TypeError>(cx, "locals must be a mapping or None, not {}", type_name(locals));
    if (globals->get_name("__builtins__"_name).empty())
        TRY(globals->set(cx, "__builtins__"_name, current_builtins(cx)));
    if (Code* code = cast<Code>(source)) {
        TRY(check_closure(cx, is_eval, *code, closure));
        return evaluate(cx, *code, *globals, locals, cast<Tuple>(closure));
    }
    if (!closure.is_none()) return raise<TypeError>(cx, "closure can only be used when source is a code object");
    const Ref<Code> compiled = TRY(compile_to_run(cx, is_eval, source));
    return evaluate(cx, *compiled, *globals, locals);
}

New<> eval(Context& cx, Value source, Value globals, Value locals) {
    return run(cx, true, source, globals, locals, none);
}

Status exec(Context& cx, Value source, Value globals, Value locals, Value closure) {
    TRY(run(cx, false, source, globals, locals, closure));
    return ok;
}

// What to call for the names of the object, or of the local variables if there is none.
New<> find_lister(Context& cx, Value object) {
    if (!object.empty()) return find_special(cx, object, "__dir__"_name);
    const Ref<> locals = TRY(current_locals(cx));
    return get_attribute(cx, locals, "keys"_name);
}

New<> list_names(Context& cx, Value object) {
    const Ref<> lister = TRY(find_lister(cx, object));
    if (lister.empty()) return raise<TypeError>(cx, "object does not provide __dir__");
    const Ref<> listed = TRY(call(cx, lister));
    Ref<List> names = TRY(to_list(cx, listed));
    TRY(names->sort(cx));
    return names;
}

New<> variables_of(Context& cx, Value object) {
    if (object.empty()) return current_locals(cx);
    Ref<> variables = TRY(find_attribute(cx, object, "__dict__"_name));
    if (variables.empty()) return raise<TypeError>(cx, "vars() argument must have __dict__ attribute");
    return variables;
}

New<> call_breakpoint_hook(Context& cx, const Args& args) {
    const Ref<> hook = TRY(find_sys_attribute(cx, "breakpointhook"_name));
    if (hook.empty()) return raise<RuntimeError>(cx, "lost sys.breakpointhook");
    return call_with(cx, hook, args);
}

New<> show_help(Context& cx, const Args& args) {
    const Ref<> helper = TRY(import_attribute(cx, "pydoc", "help"));
    return call_with(cx, helper, args);
}

Raised raise_exit(Context& cx, Value code) { return raise_with(cx, type_for<SystemExit>, code); }

void define_execution(ModuleBuilder& module) {
    module.function("compile(source, filename, mode, flags=0, dont_inherit=False, optimize=-1, *, _feature_version=-1)",
                    compile);
    module.function("eval(source, globals=None, locals=None, /)", eval);
    module.function("exec(source, globals=None, locals=None, /, *, closure=None)", exec);
    module.function("globals()", current_globals);
    module.function("locals()", current_locals);
    module.function("dir(object=<absent>, /)", list_names);
    module.function("vars(object=<absent>, /)", variables_of);
    module.function("breakpoint(*args, **kws)", call_breakpoint_hook);
    module.function("help(*args, **kwds)", show_help);
    module.function("exit(code=None)", raise_exit);
    module.alias("quit", "exit");
}

const BuiltinModule builtins_module{"builtins", define_execution};

}  // namespace
}  // namespace skerry::py
