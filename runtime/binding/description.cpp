#include "runtime/binding/description.hpp"

#include <cstring>

#include "runtime/values.hpp"

namespace skerry {
namespace detail {
namespace {

std::shared_ptr<void> take_target(const Callee& callee) {
    if (callee.shape->adopt != nullptr) return callee.shape->adopt(callee.target);
    const std::size_t blocks = (callee.shape->size + sizeof(std::max_align_t) - 1) / sizeof(std::max_align_t);
    const auto copy = std::make_shared<std::max_align_t[]>(blocks);
    std::memcpy(copy.get(), callee.target, callee.shape->size);
    return copy;
}

[[noreturn]] void refuse_definition(const Function& function, std::string_view mistake) {
    throw Error("ValueError", "in the definition of " + function.name + "(): " + std::string(mistake));
}

std::vector<arg> names_in(const Function& function, Extras extras) {
    std::vector<arg> names;
    for (const Extra& extra : extras) {
        if (extra.parameter == nullptr) continue;
        const arg& named = *extra.parameter;
        if (std::ranges::count(names, named.name, &arg::name) > 0)
            refuse_definition(function, "two parameters are named " + named.name);
        const bool follows_default = !names.empty() && names.back().fallback.has_value();
        if (follows_default && !named.fallback)
            refuse_definition(function, named.name + " has no default, but follows a parameter that has one");
        names.push_back(named);
    }
    return names;
}

Overload make_overload(const Function& function, const Callee& callee) {
    Overload overload{callee.shape, take_target(callee), callee.shape->parameters};
    overload.is_missing = callee.is_missing;
    const auto is_local = [](const Parameter* parameter) { return parameter->passing == Passing::local; };
    if (!overload.parameters.empty() && is_local(overload.parameters.front())) {
        overload.local = overload.parameters.front();
        overload.parameters = overload.parameters.subspan(1);
    }
    if (std::ranges::any_of(overload.parameters, is_local))
        refuse_definition(function, "only the first parameter may be a skerry::Local");
    return overload;
}

bool needs_storage(const Parameter* parameter) {
    const Passing passing = parameter->passing;
    return passing == Passing::span || passing == Passing::owner || passing == Passing::value;
}

bool can_be_quick(const Function& function) {
    if (function.overloads.size() != 1) return false;
    const Overload& only = function.overloads.front();
    if (only.releases_gil || only.is_missing || only.local != nullptr) return false;
    // The quick path would let self be None.
    if (function.hidden() > 0 && !only.parameters.empty() && only.parameters[0]->passing == Passing::pointer)
        return false;
    return only.parameters.size() <= most_quick_parameters && std::ranges::none_of(only.parameters, needs_storage);
}

// An overload with fewer parameters than there are names takes the first of them, and one with more takes none.
void add_overloads(Function& function, Callees callees, Extras extras) {
    const std::vector<arg> names = names_in(function, extras);
    bool are_names_used = names.empty();
    for (const Callee& callee : callees) {
        Overload overload = make_overload(function, callee);
        overload.releases_gil = std::ranges::any_of(extras, &Extra::releases_gil);
        const std::size_t count = overload.parameters.size() - std::min(function.hidden(), overload.parameters.size());
        if (count <= names.size()) overload.names = std::vector(names.begin(), names.begin() + count);
        are_names_used |= count == names.size();
        function.overloads.push_back(std::move(overload));
    }
    if (!are_names_used) refuse_definition(function, "give one skerry::arg for each parameter that Python passes");
    for (const Extra& extra : extras) {
        if (extra.description == nullptr) continue;
        if (!function.doc.empty()) function.doc += "\n";
        function.doc += extra.description->text;
    }
    function.is_quick = can_be_quick(function);
}

SharedFunction define(Function function, Callees callees, Extras extras) {
    add_overloads(function, callees, extras);
    return std::make_shared<const Function>(std::move(function));
}

// The shape of a function that has no type to take one from.
struct Untyped {
    // A call keeps its Values side by side.
    static void run(void* erased, Call& call) {
        const auto& self = *static_cast<Untyped*>(erased);
        const std::size_t count = self.parameters.size();
        *call.value = self.body({count == 0 ? nullptr : call.arguments[0].value, count});
    }

    std::function<Value(std::span<const Value>)> body;
    Parameter parameter{Passing::value, &hint_of<Value>};
    std::vector<const Parameter*> parameters;
    Shape shape{run, {}, Passing::value, &hint_of<Value>, sizeof(Untyped), nullptr};
};

// A Type or an Enumeration refers to its description by number.
template <class Described>
Described& described_at(std::vector<Described>& all, std::size_t index) {
    if (index >= all.size()) throw Error("ValueError", "the Module has been moved from");
    return all[index];
}

template <class Described>
const Described* find_type(const Catalogue& catalogue, std::vector<Described> ModuleContents::*list,
                           const std::type_info& type) {
    for (std::size_t place = catalogue.modules.size(); place > 0; --place) {
        const std::vector<Described>& all = catalogue.modules[place - 1]->*list;
        const auto found = std::find_if(all.rbegin(), all.rend(), [&](auto& each) { return *each.type == type; });
        if (found != all.rend()) return &*found;
    }
    return nullptr;
}

bool is_a(const std::type_info& type, const std::type_info& base) {
    void* nowhere = nullptr;
    return upcast(type, base, nowhere);
}

}  // namespace

// The C++ runtime answers this for each `catch`, and knows every base, whether or not it is bound.
bool upcast(const std::type_info& type, const std::type_info& base, void*& address) {
    constexpr unsigned not_through_pointer = 1;
    void* moved = address;
    if (!base.__do_catch(&type, &moved, not_through_pointer)) return false;
    address = moved;
    return true;
}

Value make_callback(Callees callees) { return {std::in_place, define({"callback"}, callees, {})}; }

Value make_untyped_function(std::string name, std::size_t count, int levels, bool releases_gil,
                            std::function<Value(std::span<const Value>)> body) {
    const auto target = std::make_shared<Untyped>();
    target->body = std::move(body);
    target->parameter.levels = levels;
    target->parameters.assign(count, &target->parameter);
    Function function{std::move(name)};
    function.overloads.push_back({&target->shape, target, target->parameters});
    function.overloads.back().releases_gil = releases_gil;
    return {std::in_place, std::make_shared<const Function>(std::move(function))};
}

const ModuleContents& Access::contents_of(const Module& module) {
    static const ModuleContents nothing{};
    return module.contents_ != nullptr ? *module.contents_ : nothing;
}

void list_modules(const ModuleContents& root, std::vector<const ModuleContents*>& modules) {
    for (const Module& inner : root.submodules) list_modules(Access::contents_of(inner), modules);
    modules.push_back(&root);
}

const ModuleContents* Catalogue::find_module(std::string_view name) const {
    const auto found = std::find_if(modules.rbegin(), modules.rend(), [&](auto* each) { return each->name == name; });
    return found != modules.rend() ? *found : nullptr;
}

const Class* Catalogue::find_class(const std::type_info& type) const {
    return find_type(*this, &ModuleContents::classes, type);
}

const Enumeration* Catalogue::find_enumeration(const std::type_info& type) const {
    return find_type(*this, &ModuleContents::enumerations, type);
}

const Exception* Catalogue::find_exception(const std::type_info& type) const {
    const Exception* const own = find_type(*this, &ModuleContents::exceptions, type);
    return own != nullptr ? own : find_base_exception(type);
}

const Exception* Catalogue::find_base_exception(const std::type_info& type) const {
    const Exception* nearest = nullptr;
    for (const ModuleContents* module : modules) {
        for (const Exception& each : module->exceptions) {
            if (*each.type == type || !is_a(type, *each.type)) continue;
            if (nearest == nullptr || is_a(*each.type, *nearest->type)) nearest = &each;
        }
    }
    return nearest;
}

void ModuleShelf::add(const Module& module) {
    ModuleContents copy = Access::contents_of(module);
    const std::lock_guard lock(mutex_);
    auto longer = std::make_shared<Catalogue>(*catalogue_);
    list_modules(modules_.emplace_back(std::move(copy)), longer->modules);
    catalogue_ = std::move(longer);
}

std::shared_ptr<const Catalogue> ModuleShelf::catalogue() const {
    const std::lock_guard lock(mutex_);
    return catalogue_;
}

}  // namespace detail

using detail::Function;
using detail::ModuleContents;

Module::Module(std::string name, const doc& description)
    : contents_(std::make_unique<ModuleContents>(ModuleContents{std::move(name), description.text})) {}

Module::Module(const Module& other) : contents_(std::make_unique<ModuleContents>(detail::Access::contents_of(other))) {}
Module::Module(Module&& other) noexcept = default;
Module::~Module() = default;

Module& Module::operator=(Module other) noexcept {
    std::swap(contents_, other.contents_);
    return *this;
}

ModuleContents& Module::contents() {
    if (contents_ == nullptr) contents_ = std::make_unique<ModuleContents>();
    return *contents_;
}

Module& Module::constant(std::string name, Value value) {
    std::erase_if(contents().members, [&](const auto& member) { return member.first == name; });
    contents().members.emplace_back(std::move(name), std::move(value));
    return *this;
}

Module& Module::submodule(detail::Text name) {
    const std::string full_name = contents().name + "." + std::string(name);
    for (Module& inner : contents().submodules) {
        if (inner.contents().name == full_name) return inner;
    }
    return contents().submodules.emplace_back(full_name);
}

void Module::add_function(std::string_view name, detail::Callees callees, detail::Extras extras) {
    const Function function{std::string(name), Function::Kind::plain, contents().name};
    constant(function.name, {std::in_place, detail::define(function, callees, extras)});
}

std::size_t Module::add_class(std::string_view name, const detail::ClassFacts& facts,
                              std::initializer_list<const std::type_info*> bases, const doc& description) {
    detail::Class described{{std::string(name), contents().name, facts.type, description.text}, facts, bases};
    std::erase_if(described.bases, [&](const std::type_info* base) { return base == nullptr || *base == *facts.type; });
    contents().classes.push_back(std::move(described));
    return contents().classes.size() - 1;
}

void Module::add_member(std::size_t owner, Role role, std::string_view name, detail::Callees callees,
                        detail::Extras extras) {
    detail::Class& described = detail::described_at(contents().classes, owner);
    if (role == Role::constructor) {
        Function first{described.name, Function::Kind::constructor, described.module, described.name};
        first.constructs = described.type;
        described.constructor = detail::define(described.constructor ? *described.constructor : first, callees, extras);
        return;
    }
    const auto kind = role == Role::static_method ? Function::Kind::plain : Function::Kind::method;
    const auto function = detail::define({std::string(name), kind, described.module, described.name}, callees, extras);
    if (role == Role::rebuilder) {
        described.rebuilder = function;
        return;
    }
    std::erase_if(described.methods, [&](const detail::SharedFunction& method) { return method->name == name; });
    described.methods.push_back(function);
}

void Module::add_property(std::size_t owner, std::string_view name, detail::Callees getter, detail::Callees setter,
                          detail::Extras extras, bool is_part) {
    detail::Class& described = detail::described_at(contents().classes, owner);
    Function function{std::string(name), Function::Kind::method, described.module, described.name};
    detail::Property property;
    if (!setter.empty()) property.setter = detail::define(function, setter, extras);
    function.gives_part = is_part;
    property.getter = detail::define(function, getter, extras);
    std::erase_if(described.properties, [&](const detail::Property& each) { return each.getter->name == name; });
    described.properties.push_back(std::move(property));
}

std::size_t Module::add_enumeration(std::string_view name, const std::type_info& type, bool is_integer, bool is_signed,
                                    const doc& description) {
    const detail::NamedType named{std::string(name), contents().name, &type, description.text};
    contents().enumerations.push_back({named, is_integer, is_signed});
    return contents().enumerations.size() - 1;
}

void Module::add_enumerator(std::size_t owner, std::string_view name, std::int64_t number) {
    detail::described_at(contents().enumerations, owner).members.emplace_back(name, number);
}

void Module::add_exception(std::string_view name, const std::type_info& type, std::string_view base,
                           std::optional<std::string> (*message_if_handling)()) {
    const detail::NamedType named{std::string(name), contents().name, &type};
    contents().exceptions.push_back({named, std::string(base), message_if_handling});
}

}  // namespace skerry
