// The built-in functions that run code or look at the running frame.
#include "eval/object/classes/class.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/evaluate.hpp"
#include "eval/vm/frames/frame.hpp"
#include "eval/vm/loading/ast_objects.hpp"
#include "eval/vm/loading/source.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {
namespace {

namespace flag = syntax::flag;
constexpr std::uint32_t future_flags = flag::future_annotations | flag::future_barry_as_bdfl;

std::uint32_t inherited_flags(const Context& cx) {
    return cx.frame != nullptr ? cx.frame->code->flags & future_flags : 0;
}

// As UTF-8 if it is a str.
New<Bytes> source_bytes(Context& cx, Value source, const char* callee, const char* alternative) {
    if (is<Str>(source)) return make_bytes(cx, TRY(Utf8::of(cx, source.as<Str>())).view());
    if (has_buffer(source)) return make_bytes(cx, TRY(Buffer::of(cx, source)).view());
    return raise<TypeError>(cx, "{}() arg 1 must be a string, bytes or {} object", callee, alternative);
}

New<> compile(Context& cx, Value source, Value path, std::string_view mode, int flags, bool dont_inherit, int optimize,
              int /*feature_version*/) {
    constexpr std::uint32_t obsolete_futures = 0x10 | 0x20000 | 0x40000 | 0x80000 | 0x100000 | 0x200000 | 0x800000;
    constexpr std::uint32_t known = future_flags | obsolete_futures | flag::dont_imply_dedent | flag::only_ast |
                                    flag::type_comments | flag::allow_top_level_await | flag::allow_incomplete_input;
    if ((flags & ~known) != 0) return raise<ValueError>(cx, "compile(): unrecognised flags");
    if (optimize < -1 || optimize > 2) return raise<ValueError>(cx, "compile(): invalid optimize value");
    if (mode != "exec" && mode != "eval" && mode != "single")
        return raise<ValueError>(cx, "compile() mode must be 'exec', 'eval' or 'single'");
    const Ref<Str> filename = TRY(path_as_str(cx, path));
    const CompileRequest request{mode == "exec"   ? syntax::Mode::Module
                                 : mode == "eval" ? syntax::Mode::Expression
                                                  : syntax::Mode::Interactive,
                                 flags | (dont_inherit ? 0 : inherited_flags(cx)), optimize};
    const bool is_tree = is_ast_object(cx, source);
    if (is_tree && (flags & flag::only_ast) != 0) return source;
    syntax::Arena arena;
    const syntax::Module& tree =
        *TRY(is_tree ? objects_to_tree(cx, arena, source, request.mode)
                     : parse_source(cx, arena, TRY(source_bytes(cx, source, "compile", "AST"))->view(),
                                    !is<Str>(source), *filename, request));
    if ((flags & flag::only_ast) != 0) return tree_to_objects(cx, tree);
    return make_code(cx, TRY(compile_module(cx, arena, tree, *filename, request)), *filename);
}

New<> current_locals(Context& cx) {
    return cx.frame != nullptr ? frame_locals(cx, *cx.frame) : raise<SystemError>(cx, "frame does not exist");
}

New<> run(Context& cx, bool is_eval, Value source, Value given_globals, Value given_locals, Value closure) {
    const char* callee = is_eval ? "eval" : "exec";
    const Ref<> locals = !given_locals.is_none()   ? Ref<>(given_locals)
                         : given_globals.is_none() ? TRY(current_locals(cx))
                                                   : Ref<>(given_globals);
    const Ref<Dict> globals = given_globals.is_none() ? current_globals(cx) : cast<Dict>(given_globals);
    if (globals.empty())
        return is_eval ? raise<TypeError>(cx, "globals must be a dict")
                       : raise<TypeError>(cx, "exec() globals must be a dict, not {}", type_name(given_globals));
    if (type_of(locals).slots.get_item == nullptr)
        return raise<TypeError>(cx, "locals must be a mapping or None, not {}", type_name(locals));
    if (globals->get_name("__builtins__"_name).empty())
        TRY(globals->set(cx, "__builtins__"_name, current_builtins(cx)));
    if (Code* code = cast<Code>(source)) {
        const Size cells = code->block->free_count;
        bool fits = cells == 0 ? closure.is_none() : is_exactly<Tuple>(closure) && closure.as<Tuple>().size == cells;
        for (Size index = 0; fits && index < cells; ++index) fits = is<Cell>(closure.as<Tuple>()[index]);
        if (fits) return evaluate(cx, *code, *globals, locals, cast<Tuple>(closure));
        if (is_eval) return raise<TypeError>(cx, "code object passed to eval() may not contain free variables");
        return cells == 0 ? raise<TypeError>(cx, "cannot use a closure with this code object")
                          : raise<TypeError>(cx, "code object requires a closure of exactly length {}", cells);
    }
    if (!closure.is_none()) return raise<TypeError>(cx, "closure can only be used when source is a code object");
    const Ref<Bytes> bytes = TRY(source_bytes(cx, source, callee, "code"));
    std::string_view text = bytes->view();
    while (is_eval && (text.starts_with(' ') || text.starts_with('\t'))) text.remove_prefix(1);
    return evaluate(
        cx,
        *TRY(compile_source(cx, text, !is<Str>(source), "<string>"_name,
                            {is_eval ? syntax::Mode::Expression : syntax::Mode::Module, inherited_flags(cx)})),
        *globals, locals);
}

New<Tuple> resolve_bases(Context& cx, Tuple& given) {
    const Ref<List> bases = TRY(make<List>(cx));
    bool changed = false;
    for (const Value base : given.values()) {
        const Ref<> hook = is<Type>(base) ? Ref<>() : TRY(find_attribute(cx, base, "__mro_entries__"_name));
        const Ref<> entries = TRY(hook.empty() ? New<>(tuple_of(cx, base)) : call(cx, hook, given));
        if (!is<Tuple>(entries)) return raise<TypeError>(cx, "__mro_entries__ must return a tuple");
        TRY(bases->extend(cx, entries));
        changed = changed || !hook.empty();
    }
    return changed ? to_tuple(cx, bases) : New<Tuple>(given);
}

New<> build_class(Context& cx, Function& body, Str& name, Values listed, Keywords keywords) {
    const Ref<Tuple> given = TRY(tuple_from(cx, listed)), bases = TRY(resolve_bases(cx, *given));
    Ref<> metaclass = keywords.dict != nullptr ? TRY(keywords.dict->remove(cx, "metaclass"_name)) : Ref<>();
    if (metaclass.empty()) metaclass = bases->size == 0 ? type_for<Type> : type_of((*bases)[0]);
    if (is<Type>(metaclass)) metaclass = TRY(choose_metaclass(cx, metaclass.as<Type>(), *bases));
    Value arguments[] = {name, bases, {}};
    const Ref<> prepare = TRY(find_attribute(cx, metaclass, "__prepare__"_name));
    const Ref<> contents =
        TRY(prepare.empty() ? New<>(make<Dict>(cx)) : call_unpacked(cx, prepare, {arguments, 2}, keywords.dict));
    if (type_of(contents).slots.get_item == nullptr) {
        return raise<TypeError>(cx, "{}.__prepare__() must return a mapping, not {}",
                                is<Type>(metaclass) ? *metaclass.as<Type>().name : "<metaclass>"_name,
                                type_name(contents));
    }
    const Ref<> cell = TRY(call_with_namespace(cx, body, contents));
    if (bases != given) TRY(set_item(cx, contents, "__orig_bases__"_name, given));
    arguments[2] = contents;
    Ref<> made = TRY(call_unpacked(cx, metaclass, {arguments, 3}, keywords.dict));
    if (!is<Type>(made) || !is<Cell>(cell) || cell.as<Cell>().value == made) return made;
    if (cell.as<Cell>().value.empty())
        return raise<RuntimeError>(cx,
                                   "__class__ not set defining {} as {}. Was __classcell__ propagated to type.__new__?",
                                   Repr{name}, Repr{made});
    return raise<TypeError>(cx, "__class__ set to {} defining {} as {}", Repr{Ref<>(cell.as<Cell>().value)}, Repr{name},
                            Repr{made});
}

New<> list_names(Context& cx, Value object) {
    const Ref<> lister = TRY(object.empty() ? get_attribute(cx, TRY(current_locals(cx)), "keys"_name)
                                            : find_special(cx, object, "__dir__"_name));
    if (lister.empty()) return raise<TypeError>(cx, "object does not provide __dir__");
    Ref<List> names = TRY(to_list(cx, TRY(call(cx, lister))));
    TRY(names->sort(cx));
    return names;
}

const BuiltinModule builtins_module{
    "builtins", [](ModuleBuilder& module) {
        module.function("__build_class__(func, name, /, *bases, **kwargs)", build_class);
        module.function(
            "compile(source, filename, mode, flags=0, dont_inherit=False, optimize=-1, *, _feature_version=-1)",
            compile);
        module.function("eval(source, globals=None, locals=None, /)",
                        [](Context& cx, Value source, Value globals, Value locals) {
                            return run(cx, true, source, globals, locals, none);
                        });
        module.function("exec(source, globals=None, locals=None, /, *, closure=None)",
                        [](Context& cx, Value source, Value globals, Value locals, Value closure) -> Status {
                            TRY(run(cx, false, source, globals, locals, closure));
                            return ok;
                        });
        module.function("globals()", current_globals);
        module.function("locals()", current_locals);
        module.function("dir(object=<absent>, /)", list_names);
        module.function("vars(object=<absent>, /)", [](Context& cx, Value object) -> New<> {
            Ref<> names = TRY(object.empty() ? current_locals(cx) : find_attribute(cx, object, "__dict__"_name));
            return names.empty() ? raise<TypeError>(cx, "vars() argument must have __dict__ attribute") : New<>(names);
        });
        module.function("breakpoint(*args, **kws)", [](Context& cx, const Args& args) -> New<> {
            const Ref<> hook = TRY(find_sys_attribute(cx, "breakpointhook"_name));
            return hook.empty() ? raise<RuntimeError>(cx, "lost sys.breakpointhook") : call_with(cx, hook, args);
        });
        module.function("help(*args, **kwds)", [](Context& cx, const Args& args) -> New<> {
            return call_with(cx, TRY(import_attribute(cx, "pydoc", "help")), args);
        });
        module.function("exit(code=None)",
                        [](Context& cx, Value code) { return raise_with(cx, type_for<SystemExit>, code); });
        module.alias("quit", "exit");
    }};

}  // namespace
}  // namespace skerry::py
