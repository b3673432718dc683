// Encoding classes. One that the receiver cannot import goes by value.
#include "eval/object/classes/class.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "interp/clock.hpp"
#include "modules/abc.hpp"
#include "modules/csp/crossing/encoder.hpp"

namespace skerry::py::wire {
namespace {

// The dict of a class, in the order in which the receiver needs it. The descriptors that creating a class makes are in
// no part.
struct Namespace {
    Ref<Dict> skeleton;  // what is needed to create the class
    Ref<Dict> methods;   // up to the last entry that may be needed to make, hash or subscript
    Ref<Dict> rest;      // such as the instances that were hung on the class afterwards
};

bool is_machinery(const Str& name, Value item) {
    if (is<Function>(item) || is_descriptor(type_of(item))) return true;
    return name.equals("_abc_impl") || (name.ascii && name.latin1().starts_with("__"));
}

Result<Namespace> split_namespace(Context& cx, Type& type) {
    Namespace parts;
    parts.skeleton = TRY(make<Dict>(cx));
    parts.methods = TRY(make<Dict>(cx));
    parts.rest = TRY(make<Dict>(cx));
    TRY(parts.skeleton->set(cx, "__qualname__"_name, qualified_name_of(type)));
    for (Size position = 0; const Dict::Entry* entry = type.dict->next(position);) {
        const Ref<> key = entry->key;
        const Ref<> item = entry->value;
        const bool is_own_member = is<Member>(item) && item.as<Member>().owner == type;
        if (is_own_member || is<NativeProperty>(item) || !is<Str>(key)) continue;
        if (key == "__slots__"_name || key == "__module__"_name) {
            TRY(parts.skeleton->set(cx, key, item));
            continue;
        }
        TRY(parts.rest->set(cx, key, item));
        if (!is_machinery(key.as<Str>(), item)) continue;
        TRY(parts.methods->update(cx, parts.rest));
        parts.rest->clear();
    }
    return parts;
}

// These go ahead of the other methods, since an annotation there may lead to another class, and so to its globals.
New<Dict> hashing_methods(Context& cx, const Dict& methods) {
    Ref<Dict> found = TRY(make<Dict>(cx));
    for (Str* const name : {&"__eq__"_name, &"__hash__"_name}) {
        const Value method = methods.get_name(*name);
        if (is<Function>(method)) TRY(found->set(cx, name, method));
    }
    return found;
}

}  // namespace

Status Encoder::class_object(Type& type) {
    const Ref<> module_name = TRY(module_name_of(cx_, type));
    if (TRY(as_importable(type, module_name, qualified_name_of(type)))) return ok;
    // A built-in metaclass may put more into a class than its attributes show.
    if (!type.type->native->lookup(cx_, "_remake_for_crossing"_name).empty()) return remade(type);
    return class_by_value(type);
}

// Encodes the class into a parcel of its own, which later messages share until one of its dependencies changes.
Result<std::shared_ptr<Definition>> Encoder::define(Type& type, Registry::Entry& entry) {
    auto made = std::make_shared<Definition>();
    made->parcel.meter.payer = &cx_.heap;
    std::vector<Dependency> dependencies;
    Encoder inner(cx_, made->parcel, audience_, &dependencies);
    const Status status = inner.value(type);
    refusal = std::move(inner.refusal);
    TRY(status);
    made->parcel.meter.add(made->parcel.shared_size);
    made->made_at = interp::real_now();
    // One that is kept would pin the resource for longer than the receiver needs it.
    if (inner.pins_resource_) return made;
    entry.definition = made;
    entry.dependencies.swap(dependencies);
    return made;
}

Status Encoder::class_by_value(Type& type) {
    Registry::Entry& entry = registry().entry_for(type);
    if (dependencies_ != nullptr || audience_ == Audience::new_interpreter) return whole(type, entry);
    std::shared_ptr<Definition> current;
    if (entry.has_current_definition()) {
        current = entry.definition;
    } else {
        current = TRY(define(type, entry));
    }
    TRY(start(definition, type, true));
    identity(entry);
    attach(std::move(current));
    return ok;
}

Status Encoder::whole(Type& type, const Registry::Entry& entry) {
    // The bases come first, and may lead back here through the globals of their methods.
    TRY(start(after_others, {}, false));
    TRY(value(Ref<>(type.type)));
    const Ref<Tuple> bases = type.bases;
    for (const Value base : bases->values()) TRY(value(base));
    TRY(value({}));
    if (numbers_.find(type) >= 0) return value(Ref<>(type));

    const Namespace parts = TRY(split_namespace(cx_, type));
    if (dependencies_ != nullptr) dependencies_->push_back({type, {}, {}, version_of(type)});
    TRY(start(whole_class, type, true));
    identity(entry);
    for (const Value each : {Value(type.type), Value(type.name), Value(bases), Value(parts.skeleton)}) TRY(value(each));

    OpenClass opened{type, open_class_};
    open_class_ = &opened;
    const bool was_putting_off = puts_off_globals_;
    const Status status = class_contents(opened, *parts.methods, *parts.rest);
    puts_off_globals_ = was_putting_off;
    open_class_ = opened.outer;
    if (!status.failed()) return registrations(type);
    root_path_at(*type.name);
    return Raised{};
}

// The globals of the methods wait until the class has them all. One may be a table whose keys are its instances, which
// the receiver could not hash any sooner.
Status Encoder::class_contents(OpenClass& opened, const Dict& methods, const Dict& rest) {
    const Ref<Dict> hashing = TRY(hashing_methods(cx_, methods));
    const Size first_late = late_functions_.size();
    puts_off_globals_ = true;
    TRY(entries(*hashing, Labels::attributes));
    TRY(entries(methods, Labels::attributes));
    puts_off_globals_ = false;
    opened.has_its_methods = true;
    TRY(late_globals_from(first_late));
    return entries(rest, Labels::attributes);
}

bool Encoder::is_open(Value type) const {
    for (const OpenClass* each = open_class_; each != nullptr; each = each->outer) {
        if (type == each->type) return true;
    }
    return false;
}

// A class that is still open will write the same pair as it ends. One that cannot cross is left out, since nothing in
// the receiver can ask about it.
Status Encoder::registrations(Type& type) {
    const Ref<List> pairs = TRY(registrations_of(cx_, type));
    return counted([&](Size index) -> Result<bool> {
        if (index >= pairs->size()) return false;
        const Tuple& pair = pairs->items[index].as<Tuple>();
        const bool must_wait = is_open(pair[0]) || is_open(pair[1]);
        TRY(value_or_empty(must_wait ? Value() : pair));
        return true;
    });
}

}  // namespace skerry::py::wire
