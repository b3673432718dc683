#include "runtime/binding/modules.hpp"

#include <typeindex>

#include "eval/object/classes/class.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "runtime/binding/functions.hpp"
#include "runtime/binding/instances.hpp"
#include "runtime/gate.hpp"
#include "runtime/values.hpp"

namespace skerry::detail {
namespace {

using py::Context;
using py::New;
using py::Ref;
using py::Status;
using py::operator""_name;  // NOLINT(misc-unused-using-decls): it misses literals

struct PythonEnumeration {
    Ref<> type;
    std::unordered_map<std::int64_t, Ref<>> members;
};

// Making any of these may run Python code, and so let another task make the same. The first to finish is kept.
struct MadeTypes {
    std::map<std::type_index, PythonClass> classes;
    std::map<std::type_index, PythonEnumeration> enumerations;
    std::map<std::type_index, Ref<py::Type>> exceptions;
    // A type may have several type_info objects, so this only saves comparing their names.
    std::unordered_map<const std::type_info*, const PythonClass*> classes_by_address;
    std::unordered_map<std::uint64_t, Enumerator> enumerators;  // by the bits of the member
};

// Passes on a failure to make the value.
Status add_entry(Context& cx, py::Dict& target, std::string_view name, New<> made) {
    const Ref<> value = TRY(made);
    const Ref<py::Str> key = TRY(py::intern(cx, name));
    return target.set(cx, key, value);
}

New<> text_or_none(Context& cx, std::string_view text) {
    if (text.empty()) return py::none;
    return py::make_str(cx, text);
}

New<py::Dict> start_namespace(Context& cx, const NamedType& described) {
    Ref<py::Dict> contents = TRY(py::make<py::Dict>(cx));
    TRY(add_entry(cx, *contents, "__module__", py::make_str(cx, described.module)));
    TRY(add_entry(cx, *contents, "__doc__", text_or_none(cx, described.doc)));
    return contents;
}

New<py::Type> make_class(Context& cx, const NamedType& described, py::List& bases, py::Dict& contents) {
    const Ref<py::Str> name = TRY(py::make_str(cx, described.name));
    const Ref<py::Tuple> base_tuple = TRY(py::to_tuple(cx, bases));
    Ref<> made = TRY(py::create_class(cx, py::type_for<py::Type>, *name, *base_tuple, contents));
    return Ref<py::Type>::from(std::move(made));
}

// Classes.

New<> make_property(Context& cx, const Property& described) {
    const Ref<> getter = TRY(wrap_function(cx, described.getter));
    const Ref<> setter = TRY(wrap_function(cx, described.setter));
    return py::call(cx, py::type_for<py::Property>, getter, setter);
}

New<> make_method(Context& cx, const SharedFunction& described) {
    Ref<> function = TRY(wrap_function(cx, described));
    if (described->kind == Function::Kind::method) return function;
    return py::call(cx, py::type_for<py::StaticMethod>, function);
}

// A class inherits neither of these from a bound base, since they would make an object of that base.
Status add_ways_to_make(Context& cx, py::Dict& contents, const Class& described) {
    const py::Type& root = py::type_for<HostObject>;
    if (described.constructor != nullptr) {
        TRY(contents.set(cx, "__init__"_name, TRY(wrap_function(cx, described.constructor))));
    } else if (!described.bases.empty()) {
        TRY(contents.set(cx, "__init__"_name, root.lookup(cx, "__init__"_name)));
    }
    if (described.rebuilder != nullptr)
        return contents.set(cx, "__reduce__"_name, TRY(wrap_rebuilder(cx, described.rebuilder)));
    if (described.bases.empty()) return py::ok;
    return contents.set(cx, "__reduce__"_name, root.lookup(cx, "__reduce__"_name));
}

New<py::Type> build_class(Context& cx, const Class& described) {
    const Ref<py::List> bases = TRY(py::make<py::List>(cx));
    for (const std::type_info* base : described.bases) {
        const PythonClass* const bound = TRY(find_class(cx, *base));
        if (bound == nullptr) return raise_unbound(cx, *base);
        TRY(bases->append(cx, bound->type));
    }
    if (described.bases.empty()) TRY(bases->append(cx, py::type_for<HostObject>));
    const Ref<py::Dict> contents = TRY(start_namespace(cx, described));
    TRY(add_entry(cx, *contents, "__slots__", py::empty_tuple()));
    TRY(add_ways_to_make(cx, *contents, described));
    for (const SharedFunction& method : described.methods)
        TRY(add_entry(cx, *contents, method->name, make_method(cx, method)));
    for (const Property& property : described.properties)
        TRY(add_entry(cx, *contents, property.getter->name, make_property(cx, property)));
    return make_class(cx, described, *bases, *contents);
}

py::Result<const PythonClass*> class_for(Context& cx, const Class& described) {
    auto& classes = cx.interpreter.state<MadeTypes>().classes;
    if (const auto found = classes.find(*described.type); found != classes.end()) return &found->second;
    Ref<py::Type> type = TRY(build_class(cx, described));
    return &classes.emplace(*described.type, PythonClass{std::move(type), &described}).first->second;
}

// Enumerations.

Value number_as_value(std::int64_t number, bool is_signed) {
    return is_signed ? Value(number) : Value(static_cast<std::uint64_t>(number));
}

// `int()` works on a member of an `enum class`, as a cast does in C++, although the two are not equal.
Status add_index_method(Context& cx, py::Value type, const Enumeration& described) {
    const auto index_of = [&described](std::span<const Value> self) {
        return number_as_value(number_of_enumerator(self[0], *described.type), described.is_signed);
    };
    Function method = **make_untyped_function("__index__", 1, 1, false, index_of).find<SharedFunction>();
    method.kind = Function::Kind::method;
    const Ref<> wrapped = TRY(wrap_function(cx, std::make_shared<const Function>(std::move(method))));
    return py::set_attribute(cx, type, "__index__"_name, wrapped);
}

New<> build_enumeration(Context& cx, const Enumeration& described) {
    Value::List members;
    for (const auto& [name, number] : described.members)
        members.emplace_back(std::pair(name, number_as_value(number, described.is_signed)));
    const Ref<> base = TRY(py::import_attribute(cx, "enum", described.is_integer ? "IntEnum" : "Enum"));
    const Ref<> name = TRY(py::make_str(cx, described.name));
    const Ref<> pairs = TRY(into_python(cx, {std::in_place, std::move(members)}));
    const Ref<> module = TRY(py::make_str(cx, described.module));
    const Ref<py::Tuple> keywords = TRY(py::tuple_of(cx, "module"_name));
    const py::Value arguments[] = {name, pairs, module};
    Ref<> type = TRY(py::call_with(cx, base, {arguments, 2, keywords.get()}));
    if (!described.doc.empty()) TRY(assign(cx, type, "__doc__", described.doc));
    if (!described.is_integer) TRY(add_index_method(cx, type, described));
    return type;
}

py::Result<const PythonEnumeration*> enumeration_for(Context& cx, const Enumeration& described) {
    MadeTypes& made = cx.interpreter.state<MadeTypes>();
    if (const auto found = made.enumerations.find(*described.type); found != made.enumerations.end())
        return &found->second;
    PythonEnumeration built{TRY(build_enumeration(cx, described)), {}};
    for (const auto& [name, number] : described.members) {
        const Ref<> key = TRY(py::make_str(cx, name));
        built.members[number] = TRY(py::get_item(cx, built.type, key));
    }
    const PythonEnumeration& kept = made.enumerations.emplace(*described.type, std::move(built)).first->second;
    for (const auto& [number, member] : kept.members)
        made.enumerators[member.bits()] = {described.type, number, described.is_integer};
    return &kept;
}

// Modules.

Status add_types(Context& cx, py::Dict& target, const ModuleContents& described) {
    for (const Enumeration& each : described.enumerations)
        TRY(add_entry(cx, target, each.name, TRY(enumeration_for(cx, each))->type));
    for (const Exception& each : described.exceptions) TRY(add_entry(cx, target, each.name, exception_class(cx, each)));
    for (const Class& each : described.classes) TRY(add_entry(cx, target, each.name, TRY(class_for(cx, each))->type));
    return py::ok;
}

New<> build_module(Context& cx, const ModuleContents& described) {
    const Ref<py::Str> name = TRY(py::make_str(cx, described.name));
    Ref<py::Module> module = TRY(py::make_module(cx, *name));
    py::Dict& target = module->dict();
    TRY(add_entry(cx, target, "__doc__", text_or_none(cx, described.doc)));
    for (const auto& [key, value] : described.members) TRY(add_entry(cx, target, key, into_python(cx, value)));
    TRY(add_types(cx, target, described));
    if (!described.submodules.empty()) TRY(add_entry(cx, target, "__path__", py::make<py::List>(cx)));
    for (const Module& each : described.submodules) {
        const ModuleContents& inner = Access::contents_of(each);
        const Ref<> built = TRY(build_module(cx, inner));
        TRY(add_entry(cx, target, inner.leaf(), built));
        TRY(add_entry(cx, *cx.interpreter.modules, inner.name, built));
    }
    return module;
}

}  // namespace

std::shared_ptr<const Catalogue> catalogue_of(Context& cx) {
    return static_cast<const HostImporter&>(*py::configuration_of(cx).importer).shelf->catalogue();
}

New<> HostImporter::find(Context& cx, py::Str& name) const {
    const std::string text = py::lossless_utf8(name);
    if (const ModuleContents* described = shelf->catalogue()->find_module(text)) return build_module(cx, *described);
    if (!loader_) return py::Value();
    TRY(require_host_stack(cx));
    std::optional<std::string> source;
    std::exception_ptr failure;
    try {
        const InHostCode in_host(cx);
        source = loader_(text);
    } catch (...) {
        failure = std::current_exception();
    }
    if (failure != nullptr) return raise_from_host(cx, failure);
    if (!source) return py::Value();
    return py::make_bytes(cx, *source);
}

py::Result<const PythonClass*> find_class(Context& cx, const std::type_info& type) {
    auto& known = cx.interpreter.state<MadeTypes>().classes_by_address;
    if (const auto found = known.find(&type); found != known.end()) return found->second;
    const Class* const described = catalogue_of(cx)->find_class(type);
    if (described == nullptr) return nullptr;
    const PythonClass* const made = TRY(class_for(cx, *described));
    known[&type] = made;
    return made;
}

py::Raised raise_unbound(Context& cx, const std::type_info& type) {
    return py::raise<py::TypeError>(cx, "no module binds the C++ type {}, and it has no skerry::Convert",
                                    std::string_view(name_of_type(type)));
}

New<> wrap_enumerator(Context& cx, const Enumerator& member) {
    const auto& known = cx.interpreter.state<MadeTypes>().enumerations;
    const auto place = known.find(*member.type);
    const PythonEnumeration* made = place != known.end() ? &place->second : nullptr;
    if (made == nullptr) {
        const Enumeration* const described = catalogue_of(cx)->find_enumeration(*member.type);
        if (described == nullptr) return raise_unbound(cx, *member.type);
        made = TRY(enumeration_for(cx, *described));
    }
    const auto found = made->members.find(member.number);
    if (found != made->members.end()) return found->second;
    return py::raise<py::ValueError>(cx, "{} is not a bound value of the C++ type {}", member.number,
                                     std::string_view(name_of_type(*member.type)));
}

const Enumerator* enumerator_in(Context& cx, py::Value value) {
    if (!value.is_object() || !value.object().type->has(py::Type::is_class)) return nullptr;
    const MadeTypes* const made = cx.interpreter.attachments.find<MadeTypes>();
    if (made == nullptr) return nullptr;
    const auto found = made->enumerators.find(value.bits());
    return found != made->enumerators.end() ? &found->second : nullptr;
}

New<> find_error_class(Context& cx, py::Str& name) {
    const py::Value builtin = cx.interpreter.builtins->get_name(name);
    if (!builtin.empty()) return builtin;
    const Ref<> csp = TRY(py::import_module(cx, "csp"));
    return py::find_attribute(cx, csp, name);
}

New<py::Type> exception_class(Context& cx, const Exception& described) {
    auto& exceptions = cx.interpreter.state<MadeTypes>().exceptions;
    if (const auto found = exceptions.find(*described.type); found != exceptions.end()) return found->second;
    const Ref<py::Str> base_name = TRY(py::make_str(cx, described.base));
    const Ref<> base = TRY(find_error_class(cx, *base_name));
    if (!py::is_exception_class(base)) {
        return py::raise<py::TypeError>(cx, "the host's {} cannot derive from {}, which is no built-in exception",
                                        std::string_view(described.name), *base_name);
    }
    const Ref<py::List> bases = TRY(py::make<py::List>(cx));
    Ref<py::Type> parent;
    if (const Exception* bound = catalogue_of(cx)->find_base_exception(*described.type)) {
        parent = TRY(exception_class(cx, *bound));
        TRY(bases->append(cx, parent));
    }
    if (parent.empty() || !parent->is_subtype_of(base.as<py::Type>())) TRY(bases->append(cx, base));
    const Ref<py::Dict> contents = TRY(start_namespace(cx, described));
    Ref<py::Type> type = TRY(make_class(cx, described, *bases, *contents));
    return exceptions.emplace(*described.type, std::move(type)).first->second;
}

}  // namespace skerry::detail
