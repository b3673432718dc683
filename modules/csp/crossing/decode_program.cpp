// Decoding the parts of a program: modules, code, functions and classes, by name or by value.
#include "eval/object/binding/publication.hpp"
#include "eval/object/classes/class.hpp"
#include "eval/vm/loading/import.hpp"
#include "eval/vm/tasks/sandbox.hpp"
#include "modules/abc.hpp"
#include "modules/csp/crossing/decoder.hpp"
#include "modules/csp/crossing/main_module.hpp"

namespace skerry::py::wire {
namespace {

// The name of the module that defines a native function or type, or null.
Str* home_of(Value item) {
    if (is<NativeFunction>(item)) return item.as<NativeFunction>().spec->module;
    if (is<Type>(item)) return cast<Str>(item.as<Type>().dict->get_name("__module__"_name));
    return nullptr;
}

// A name that this interpreter has assigned itself is left alone, and so is one that is no older than the news.
bool accepts_global(const Registry::Entry& names, const Str& name, interp::Instant time) {
    if (names.is_original) return false;
    const Value current = names.object.as<Dict>().get_name(name);
    const auto found = names.bindings.find(&name);
    if (found == names.bindings.end()) return current.empty();
    const Binding& known = found->second;
    return !known.is_own && known.value.saw(current) && known.time < time;
}

Status give_empty_closure(Context& cx, Function& made, Size cell_count) {
    if (cell_count == 0) return ok;
    made.closure = TRY(allocate_tuple(cx, cell_count));
    for (Size index = 0; index < cell_count; ++index) (*made.closure)[index] = TRY(make_cell(cx));
    return ok;
}

// This goes round the metaclass, which had its say in the sender.
Status add_to_class(Context& cx, Type& type, Value key, Value item) {
    Str& name = key.as<Str>();
    // Setting this one also marks the class as abstract.
    if (key == "__abstractmethods__"_name) return type_for<Type>.slots.set_attribute(cx, type, name, item);
    // An entry that is there already moves to the end, which gives the sender's order. It lives until the class knows.
    const Ref<> replaced = TRY(type.dict->remove(cx, key));
    const Status status = type.dict->set(cx, key, item);
    class_changed(cx, type, &name);
    return status;
}

}  // namespace

// A native function or type may rely on what its module sets up, as it could in the sender.
New<> Decoder::builtin_object() {
    const Value item = static_cast<Object*>(attachment().get());
    Str* const home = home_of(item);
    if (home == nullptr || is_sandboxed(cx_) || !loaded_module(cx_, *home).empty()) return item;
    if (has_initializer(*home)) TRY(import_module(cx_, *home));
    return item;
}

New<> Decoder::marker_object() {
    const std::shared_ptr<Claim> identity = claim();
    if (const Registry::Entry* known = registry().find(identity)) return known->object;
    const Ref<> made = TRY(make<Object>(cx_));
    return registry().add(made, identity).object;
}

New<> Decoder::module_object() {
    const Ref<Str> name = TRY(expect<Str>());
    Ref<> found = TRY(import_module(cx_, *name));
    const Ref<List> submodules = TRY(expect_or_empty<List>());
    if (submodules.empty()) return found;
    // Nothing says that these are needed, and the sender may have put one together by hand.
    for (const Value inner_name : submodules->items) {
        const bool has_failed = import_module(cx_, inner_name.as<Str>()).failed();
        if (has_failed && !catch_error<ImportError>(cx_)) return Raised{};
    }
    return found;
}

New<> Decoder::module_copy_object(Size slot) {
    Registry::Entry& names = *TRY(mirror());
    Ref<Module> made = TRY(make<Module>(cx_));
    replace_instance_dict(*made, names.object.as<Dict>());
    remember(slot, made);
    TRY(receive_globals(names));
    return made;
}

New<> Decoder::named_object() {
    const Ref<Str> module_name = TRY(expect<Str>());
    Ref<> found = TRY(import_module(cx_, *module_name));
    const Ref<Str> qualified_name = TRY(expect<Str>());
    const Ref<> parts = TRY(call_method(cx_, qualified_name, "split"_name, "."_name));
    for (const Value name : parts.as<List>().items) found = TRY(get_attribute(cx_, found, name.as<Str>()));
    return found;
}

New<> Decoder::code_object() {
    compile::SharedCode block = std::static_pointer_cast<compile::CodeBlock>(attachment());
    const Size flags = number();  // the lowest bit says whether it is of the library
    const Ref<Str> filename = TRY(expect<Str>());
    Ref<Code> made = TRY(make_code(cx_, std::move(block), *filename));
    made->flags = flags >> 1;
    made->in_library = (flags & 1) != 0;
    const Ref<Dict> changes = TRY(expect_or_empty<Dict>());
    if (changes.empty()) return made;
    const Ref<> replace = TRY(get_attribute(cx_, made, "replace"_name));
    return call_unpacked(cx_, replace, {}, changes.get());
}

New<> Decoder::cell_object(Size slot) {
    Ref<Cell> made = TRY(make_cell(cx_));
    remember(slot, made);
    made->value = TRY(value());
    return made;
}

Status Decoder::receive_global(Registry::Entry& names, Str& given_name) {
    const Ref<Str> name = TRY(intern(cx_, given_name));
    const auto time = number<interp::Instant>();
    const Ref<> item = TRY(value());
    if (!accepts_global(names, *name, time)) return ok;
    Witness witness = TRY(Witness::of(cx_, item));
    Binding binding{name, std::move(witness), time, false};
    // The old binding is released last, since that may run any code.
    std::swap(names.bindings[name.get()], binding);
    auto& globals = names.object.as<Dict>();
    if (!item.empty()) return globals.set(cx_, name, item);
    TRY(globals.remove(cx_, name));
    return ok;
}

Status Decoder::receive_globals(Registry::Entry& names) {
    while (true) {
        const Ref<Str> name = TRY(expect_or_empty<Str>());
        if (name.empty()) return ok;
        TRY(receive_global(names, *name));
    }
}

// The companions are submodules and subclasses, which need only be read.
Status Decoder::globals_and_companions(Registry::Entry& names) {
    TRY(receive_globals(names));
    while (true) {
        const Ref<> companion = TRY(value());
        if (companion.empty()) return ok;
    }
}

// This interpreter's copy of a namespace that cannot be imported. All the functions that come from it share the copy.
Result<Registry::Entry*> Decoder::mirror() {
    const std::shared_ptr<Claim> identity = claim();
    const Ref<> name = TRY(value());
    const Ref<> package = TRY(value());
    if (Registry::Entry* known = registry().find(identity)) return known;
    const Ref<Dict> globals = TRY(make<Dict>(cx_));
    if (!name.is_none()) TRY(globals->set(cx_, "__name__"_name, name));
    if (!package.is_none()) TRY(globals->set(cx_, "__package__"_name, package));
    TRY(globals->set(cx_, "__builtins__"_name, cx_.interpreter.builtins));
    TRY(show_arrivals_in_main(cx_, name));
    return &registry().add(globals, identity);
}

Status Decoder::function_fields(Function& made) {
    made.name = TRY(expect<Str>());
    made.qualified_name = TRY(expect<Str>());
    made.module = TRY(value());
    made.doc = TRY(value());
    made.defaults = TRY(expect_or_empty<Tuple>());
    made.keyword_defaults = TRY(expect_or_empty<Dict>());
    made.annotations = TRY(expect_or_empty<Dict>());
    return attributes(made);
}

New<> Decoder::function_object(Size slot) {
    const Ref<Code> body = TRY(expect<Code>());
    const Ref<Module> home = TRY(expect_or_empty<Module>());
    Registry::Entry* names = nullptr;
    if (home.empty()) names = TRY(mirror());
    Dict& globals = home.empty() ? names->object.as<Dict>() : home->dict();
    Ref<Function> made = TRY(make_function(cx_, *body, globals));

    // Its own cells stand in until the real ones arrive, in case it is called before then.
    const Size cell_count = body->block->free_count;
    TRY(give_empty_closure(cx_, *made, cell_count));
    remember(slot, made);
    for (Size index = 0; index < cell_count; ++index) (*made->closure)[index] = TRY(expect<Cell>());

    TRY(function_fields(*made));
    const bool brings_globals = flag();
    if (brings_globals) TRY(globals_and_companions(*names));
    return made;
}

// `target` is null for a class that is known. That stays as it is, but its methods still bring their globals.
Status Decoder::class_contents(Type* target) {
    const auto add = [&](Value key, Value item) {
        return target != nullptr ? add_to_class(cx_, *target, key, item) : ok;
    };
    TRY(entries(number(), add));  // those that hash
    TRY(entries(number(), add));  // the methods, with those again
    while (flag()) {
        Registry::Entry& names = *TRY(mirror());
        TRY(globals_and_companions(names));
    }
    TRY(entries(number(), add));
    for (Size left = number(); left > 0; --left) {
        const Ref<Tuple> pair = TRY(expect_or_empty<Tuple>());
        if (pair.empty()) continue;
        const Ref<Type> base = TRY(checked<Type>((*pair)[0]));
        TRY(register_subclass(cx_, *base, (*pair)[1]));
    }
    return ok;
}

New<> Decoder::class_object(Size slot) {
    const std::shared_ptr<Claim> identity = claim();
    const Ref<Type> metaclass = TRY(expect<Type>());
    const Ref<Str> name = TRY(expect<Str>());
    const Ref<Tuple> bases = TRY(expect<Tuple>());
    const Ref<Dict> skeleton = TRY(expect<Dict>());
    if (const Registry::Entry* known = registry().find(identity)) {
        Ref<> existing = known->object;
        remember(slot, existing);
        TRY(class_contents(nullptr));
        return existing;
    }
    Ref<> made = TRY(create_class_quietly(cx_, *metaclass, *name, *bases, *skeleton));
    registry().add(made, identity);
    remember(slot, made);
    TRY(show_arrivals_in_main(cx_, skeleton->get_name("__module__"_name)));
    TRY(class_contents(&made.as<Type>()));
    return made;
}

// A definition is read only if it is newer than any that has been, so most messages pay one look-up for a class.
New<> Decoder::defined_class() {
    const std::shared_ptr<Claim> identity = claim();
    const auto& source = *static_cast<Definition*>(attachment().get());
    Registry::Entry* known = registry().find(identity);
    if (known != nullptr && (known->is_original || known->newest_read >= source.made_at)) return known->object;
    Ref<> made = TRY(Decoder(cx_, source.parcel).value());
    registry().find(identity)->newest_read = source.made_at;
    return made;
}

}  // namespace skerry::py::wire
