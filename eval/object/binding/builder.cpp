// The builders of types and modules, which turn each line of a definition into an immortal object. A builder cannot
// fail in the middle of a definition, so it notes the mistake and goes on, and publication reports it.
#include "eval/object/binding/binding.hpp"
#include "eval/object/binding/publication.hpp"
#include "eval/object/binding/sandbox_list.hpp"
#include "eval/object/binding/unreplayable.hpp"
#include "eval/object/classes/class.hpp"
#include "eval/object/core/names.hpp"
#include "eval/object/tables/dict.hpp"

namespace skerry::py {
namespace {

// `T.__new__(S, ...)`. The constructor's own spec is in `data`.
New<> call_constructor(Context& cx, const NativeSpec& spec, Value /*self*/, const Args& args) {
    const Type& owner = *spec.owner;
    if (args.count == 0) return raise<TypeError>(cx, "{}.__new__(): not enough arguments", owner);
    const Type* type = cast<Type>(args.values[0]);
    if (type == nullptr) {
        return raise<TypeError>(cx, "{}.__new__(X): X is not a type object ({})", owner, type_name(args.values[0]));
    }
    if (!type->is_subtype_of(owner)) {
        return raise<TypeError>(cx, "{}.__new__({}): {} is not a subtype of {}", owner, *type, *type, owner);
    }
    const auto* constructor = static_cast<const NativeSpec*>(spec.data);
    if (!constructor_suits(*constructor, *type)) {
        // Pickles of a Python class in protocols 0 and 1 call `object.__new__`, and must load once it is native.
        const bool was_python = !type->native->dict->get_name("_replaces_python_class"_name).empty();
        if (was_python && &owner == &type_for<Object>) return call_with(cx, type->native->new_function, args);
        return raise<TypeError>(cx, "{}.__new__({}) is not safe, use {}.__new__()", owner, *type, *type->native);
    }
    return constructor->call(cx, *type, args.without_first());
}

// A module, and a function or type of it. The module is empty for a built-in type.
std::pair<std::string_view, std::string_view> place_of(const NativeSpec& spec) {
    if (spec.owner == nullptr) return {spec.module->latin1(), spec.name->latin1()};
    const std::string_view dotted_name = spec.owner->display_name->latin1();
    const std::size_t dot = dotted_name.rfind('.');
    if (dot == std::string_view::npos) return {{}, dotted_name};
    return {dotted_name.substr(0, dot), dotted_name.substr(dot + 1)};
}

Status check_replayable(Context& cx, const NativeSpec& spec) {
    const auto [module, member] = place_of(spec);
    const std::string_view subject = unreplayable_subject(module, member);
    return subject.empty() ? ok : raise_unreplayable(cx, subject);
}

bool is_constructor(const NativeSpec& spec) {
    return spec.owner != nullptr && (spec.name->equals("__new__") || spec.name->equals("__init__"));
}

New<> call_guarded(Context& cx, const NativeSpec& spec, Value self, const Args& args) {
    if (cx.interpreter.sandboxed) {
        const Str* const name = is_constructor(spec) ? spec.owner->name : spec.name;
        return raise_forbidden(cx, name->latin1());
    }
    if (interp::current_simulation() != nullptr) TRY(check_replayable(cx, spec));
    return spec.guarded_entry(cx, spec, self, args);
}

bool is_open(const NativeSpec& spec) {
    const auto [module, member] = place_of(spec);
    return module.empty() || is_open_in_sandbox(module, member);
}

// Every spec passes through here. Open functions pay nothing for the sandbox.
void guard_unless_open(NativeSpec& spec) {
    // `__new__` only goes on to the constructor's own spec, and is known by its entry.
    if (spec.entry == call_constructor || is_open(spec)) return;
    spec.guarded_entry = std::exchange(spec.entry, call_guarded);
}

// Parses the parameter list, and makes its defaults immortal. False unless it suits a function of this arity.
bool settle_signature(Context& cx, NativeSpec& spec, int arity) {
    if (arity == Bound::any_arity) return true;
    if (parse_signature(cx, spec).failed() || spec.signature.size != arity) return false;
    for (int index = 0; index < arity; ++index) freeze(spec.signature.parameters[index].fallback);
    return true;
}

New<> make_method(Context& cx, Type& descriptor_type, const NativeSpec& spec) {
    Ref<NativeMethod> method = TRY(make_as<NativeMethod>(cx, descriptor_type));
    method->spec = &spec;
    return method;
}

New<> make_property(Context& cx, Type& owner, std::string_view name, const NativeProperty& described) {
    Ref<NativeProperty> property = TRY(make<NativeProperty>(cx, described));
    property->owner = owner;
    property->name = TRY(publish_name(cx, name));
    return property;
}

}  // namespace

Raised raise_forbidden(Context& cx, std::string_view what) {
    return raise<PermissionError>(cx, "{} is not allowed in a sandbox", what);
}

const NativeSpec* constructor_spec(Value function) {
    if (!is_exactly<NativeFunction>(function)) return nullptr;
    const NativeSpec& spec = *function.as<NativeFunction>().spec;
    return spec.entry == call_constructor ? static_cast<const NativeSpec*>(spec.data) : nullptr;
}

bool constructor_suits(const NativeSpec& constructor, const Type& type) {
    const NativeSpec* own = constructor_spec(type.native->new_function);
    return own != nullptr && own->function == constructor.function && type.is_subtype_of(*constructor.owner);
}

New<> bind_native(Context& cx, const NativeSpec& spec, Value self) {
    Ref<NativeFunction> function = TRY(make<NativeFunction>(cx));
    function->spec = &spec;
    function->self = self;
    return function;
}

void NamespaceBuilder::add(std::string_view name, New<> value) {
    Result<Str*> key = publish_name(cx, name);
    if (key.failed()) {
        mistake_ = name;
        return;
    }
    add(*key.take(), std::move(value));
}

void NamespaceBuilder::add(Str& published_name, New<> value) {
    if (!value.failed()) {
        const Ref<> frozen = value.take();
        freeze(frozen);
        if (!dict_.set(cx, published_name, frozen).failed()) return;
    }
    mistake_ = published_name.latin1();
}

void NamespaceBuilder::constants(std::string_view names, std::initializer_list<Size> values) {
    constexpr std::string_view separator = ", ";
    for (const Size value : values) {
        const std::size_t end = names.find(separator);
        constant(names.substr(0, end), value);
        if (end != std::string_view::npos) names.remove_prefix(end + separator.size());
    }
}

void NamespaceBuilder::alias(std::string_view name, std::string_view original) {
    Result<Str*> key = publish_name(cx, original);
    const Value value = key.failed() ? Value() : dict_.get_name(*key.take());
    if (value.empty()) {
        mistake_ = name;
        return;
    }
    add(name, value);
}

std::string_view NamespaceBuilder::keep(std::string_view text) {
    auto* copy = static_cast<char*>(cx.heap.allocate(text.size()));
    if (copy == nullptr) {
        mistake_ = "out of memory";
        return mistake_;
    }
    text.copy(copy, text.size());
    return {copy, text.size()};
}

NativeSpec* NamespaceBuilder::make_spec(std::string_view declaration, const Bound& bound) {
    const std::size_t open = declaration.find('(');
    const std::size_t line_end = declaration.find('\n');
    Result<Str*> name = publish_name(cx, declaration.substr(0, open));
    void* block = cx.heap.allocate(sizeof(NativeSpec));
    if (open == std::string_view::npos || name.failed() || block == nullptr) {
        mistake_ = declaration;
        return nullptr;
    }
    auto* spec = new (block) NativeSpec;
    last_ = spec;
    spec->entry = bound.entry;
    spec->function = bound.function;
    spec->owner = owner_;
    spec->name = name.take();
    spec->module = module_;
    guard_unless_open(*spec);
    spec->text = declaration.substr(open, line_end - open);
    if (line_end != std::string_view::npos) spec->doc = declaration.substr(line_end + 1);
    if (!settle_signature(cx, *spec, bound.arity)) {
        mistake_ = declaration;
        return nullptr;
    }
    return spec;
}

void NamespaceBuilder::add_function(std::string_view declaration, const Bound& bound) {
    if (const NativeSpec* spec = make_spec(declaration, bound)) add(*spec->name, bind_native(cx, *spec, {}));
}

NativeSpec* TypeBuilder::add_method(Type& descriptor_type, std::string_view declaration, const Bound& bound) {
    NativeSpec* spec = make_spec(declaration, bound);
    if (spec == nullptr) return nullptr;
    add(*spec->name, make_method(cx, descriptor_type, *spec));
    return spec;
}

void TypeBuilder::add_constructor(std::string_view parameters, const Bound& bound) {
    NativeSpec* constructor = make_spec(parameters, bound);
    NativeSpec* checked = make_spec("__new__(type, /, *args, **kwargs)", {call_constructor, nullptr, Bound::any_arity});
    if (constructor == nullptr || checked == nullptr) return;
    constructor->name = checked->name;
    checked->data = constructor;
    add(*checked->name, bind_native(cx, *checked, type));
}

void TypeBuilder::add_property(std::string_view name, const NativeProperty& described) {
    add(name, make_property(cx, type, name, described));
}

void TypeBuilder::add_field(std::string_view name, NativeProperty::Getter get, NativeProperty::Setter set,
                            std::ptrdiff_t member) {
    NativeProperty described{};
    described.get = get;
    described.set = set;
    described.field = member;
    add_property(name, described);
}

Status entries::assign_field(Context& cx, bool& field, Value value) {
    if (value.empty()) return raise<AttributeError>(cx, "cannot delete attribute");
    if (!value.is_bool()) return raise<TypeError>(cx, "attribute value type must be bool");
    field = value == true_value;
    return ok;
}

Status entries::assign_field(Context& cx, Size& field, Value value) {
    if (value.empty()) return raise<TypeError>(cx, "can't delete numeric/char attribute");
    field = TRY(to_int64(cx, value));
    return ok;
}

void TypeBuilder::instance_dict() {
    flags(Type::has_dict);
    property("__dict__", get_instance_dict, set_instance_dict);
}

void TypeBuilder::generic() {
    class_method("__class_getitem__(item, /)",
                 [](Context& context, Type& origin, Value item) { return make_generic_alias(context, origin, item); });
}

}  // namespace skerry::py
