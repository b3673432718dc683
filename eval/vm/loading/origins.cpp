#include "eval/vm/loading/origins.hpp"

#include <unordered_map>

#include "eval/object/prelude.hpp"
#include "eval/vm/frames/function.hpp"
#include "eval/vm/loading/import.hpp"

namespace skerry::py {
namespace {

// It keeps no object alive, so an address may since have gone to another.
struct Origins {
    std::unordered_map<std::uint64_t, ObjectOrigin> by_address;
};

bool is_worth_noting(Value value) {
    if (!value.is_object() || value.object().immortal()) return false;
    // One with a closure is what a decorator has made, and may have state.
    if (is_exactly<Function>(value)) return !value.as<Function>().closure.empty();
    const Type& type = type_of(value);
    if (type.family == Family::type || type.family == Family::module) return false;
    return type.has(Type::is_class) || type.family == Family::other;
}

bool is_special(const Str& name) { return name.ascii && name.latin1().starts_with("__"); }

bool still_holds(Context& cx, const ObjectOrigin& origin, Value object) {
    Module* const module = cast<Module>(loaded_module(cx, *origin.module_name));
    return module != nullptr && module->dict().get_name(*origin.name) == object;
}

}  // namespace

// A module ends its import before those that import from it do, so the first to hold an object is its maker.
void note_origins(Context& cx, Str& module_name, Value module) {
    if (!is<Module>(module) || module_name.equals("__main__")) return;
    // What these two hold at any moment is the program's doing.
    if (module_name.equals("sys") || module_name.equals("builtins")) return;
    for (Size position = 0; const Dict::Entry* entry = module.as<Module>().dict().next(position);) {
        if (!is_worth_noting(entry->value) || !is_exactly<Str>(entry->key)) continue;
        Str& name = entry->key.as<Str>();
        if (is_special(name) || origin_of(cx, entry->value) != nullptr) continue;
        cx.interpreter.state<Origins>().by_address[entry->value.bits()] = {module_name, name};
    }
}

const ObjectOrigin* origin_of(Context& cx, Value object) {
    const Origins* const origins = cx.interpreter.attachments.find<Origins>();
    if (origins == nullptr) return nullptr;
    const auto found = origins->by_address.find(object.bits());
    if (found == origins->by_address.end() || !still_holds(cx, found->second, object)) return nullptr;
    return &found->second;
}

}  // namespace skerry::py
