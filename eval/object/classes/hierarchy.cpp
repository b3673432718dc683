// A class's place among its relatives, from its making to its end. A class lists its subclasses, without owning them,
// so that a change can be passed down. Built-in types are shared and never written, so their subclasses are found by
// searching the list of all the interpreter's classes.
#include "eval/object/classes/hierarchy.hpp"

#include "eval/object/binding/publication.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

struct AllClasses {
    Type* newest = nullptr;
};

void leave_parents(Type& type) {
    ClassData& data = *type.class_data;
    for (Size index = 0; index < data.parents.size(); ++index) {
        if (ClassData* parent = data.parents[index]->class_data) parent->subclasses.remove(data.places[index]);
    }
    data.places.clear();
    data.parents.clear();
}

// Notes each class and its old MRO in `undo`.
Status recompute_mros(Context& cx, Type& type, List& undo) {
    const RecursionGuard guard(cx);
    TRY(guard.check());
    const Ref<Tuple> entry = TRY(tuple_of(cx, type, type.mro));
    TRY(undo.append(cx, entry));
    TRY(compute_mro(cx, type));
    const Ref<List> children = TRY(subclasses_of(cx, type));
    for (const Value child : children->items.values()) TRY(recompute_mros(cx, child.as<Type>(), undo));
    return ok;
}

// From last to first, since a class that was reached twice must end with its earliest.
void restore_mros(const List& undo) {
    for (Size index = undo.size() - 1; index >= 0; --index) {
        const Tuple& entry = undo.items[index].as<Tuple>();
        replace_owned(entry[0].as<Type>().mro, entry[1].as<Tuple>());
    }
}

// A custom MRO may leave out a real base, so the chain of bases is searched as well.
bool descends_from(const Type& type, const Type& ancestor) {
    if (type.is_subtype_of(ancestor)) return true;
    for (const Type* link = type.base; link != nullptr; link = link->base) {
        if (link == &ancestor) return true;
    }
    return false;
}

Status check_new_bases(Context& cx, const Type& type, const Tuple& bases) {
    for (const Value base : bases.values()) {
        if (!is<Type>(base)) {
            return raise<TypeError>(cx, "{}.__bases__ must be tuple of classes, not '{}'", type, type_name(base));
        }
        if (descends_from(base.as<Type>(), type)) {
            return raise<TypeError>(cx, "a __bases__ item causes an inheritance cycle");
        }
    }
    return ok;
}

// A class whose count is zero is on its way out, and must not be handed to Python code.
Status append_if_child(Context& cx, List& children, const Type& parent, Type& candidate) {
    for (const Value base : candidate.bases->values()) {
        if (base == parent && candidate.count != 0) return children.append(cx, candidate);
    }
    return ok;
}

Type* oldest_class(Context& cx) {
    Type* link = cx.interpreter.state<AllClasses>().newest;
    while (link != nullptr && link->class_data->older != nullptr) link = link->class_data->older;
    return link;
}

// A cache of a class's attribute checks only that class's version, which must so stand for its metaclass too.
void retire_classes_with_metaclasses(Context& cx) {
    for (Type* each = cx.interpreter.state<AllClasses>().newest; each != nullptr; each = each->class_data->older) {
        if (each->type != &type_for<Type>) each->version = cx.interpreter.next_version();
    }
}

}  // namespace

void enlist_class(Context& cx, Type& type) {
    Type* const older = std::exchange(cx.interpreter.state<AllClasses>().newest, &type);
    type.class_data->older = older;
    if (older != nullptr) older->class_data->newer = &type;
}

Status join_parents(Context& cx, Type& type) {
    ClassData& data = *type.class_data;
    // Letting go of a parent may run a finalizer that assigns `__bases__` again.
    while (data.parents.size() > 0) leave_parents(type);
    TRY(data.parents.reserve(cx, type.bases->size));
    TRY(data.places.reserve(cx, type.bases->size));
    for (const Value base : type.bases->values()) {
        data.parents.push_reserved(base.as<Type>());
        data.places.push_reserved({&type, {}});
        if (ClassData* parent = base.as<Type>().class_data) parent->subclasses.insert(data.places.back());
    }
    return ok;
}

Class::~Class() {
    leave_parents(*this);
    if (data.older != nullptr) data.older->class_data->newer = data.newer;
    if (data.newer != nullptr) data.newer->class_data->older = data.older;
    auto* all = interpreter_of(*this).attachments.find<AllClasses>();
    if (all != nullptr && all->newest == this) all->newest = data.older;
    for (const Value owned : {Value(dict), Value(mro), Value(bases), Value(base), Value(name)}) owned.release();
}

void Class::visit(Visitor& visit) {
    // The dict and the tuples break the cycles. Caches borrow from the dict, so they must be retired first.
    if (visit.clearing()) version = interpreter_of(*this).next_version();
    for (const Value owned : {Value(dict), Value(mro), Value(bases), Value(base), Value(name)}) visit.trace(owned);
    for (const Value parent : data.parents) visit.trace(parent);
}

Status assign_bases(Context& cx, Type& type, Tuple& bases) {
    TRY(check_new_bases(cx, type, bases));
    Type& base = *TRY(choose_base(cx, bases));
    if (!same_layout(base, *type.base) || base.native->family != type.family) {
        return raise<TypeError>(cx, "__bases__ assignment: '{}' object layout differs from '{}'", base, *type.base);
    }
    const Ref<Tuple> old_bases = type.bases;
    const Ref<Type> old_base = type.base;
    const Ref<List> undo = TRY(make<List>(cx));
    replace_owned(type.bases, bases);
    replace_owned(type.base, base);
    const Status status = recompute_mros(cx, type, *undo);
    if (status.failed()) {
        restore_mros(*undo);
        replace_owned(type.bases, *old_bases);
        replace_owned(type.base, *old_base);
    }
    // Even after a failure, since a metaclass's `mro()` may have filled caches in between.
    class_changed(cx, type, nullptr);
    TRY(status);
    return join_parents(cx, type);
}

New<List> subclasses_of(Context& cx, Type& type) {
    Ref<List> found = TRY(make<List>(cx));
    if (type.class_data != nullptr) {
        for (const Subclass* child = type.class_data->subclasses.first(); child != nullptr; child = child->links.next) {
            TRY(append_if_child(cx, *found, type, *child->type));
        }
        return found;
    }
    for (const Value builtin : builtin_types()) TRY(append_if_child(cx, *found, type, builtin.as<Type>()));
    for (Type* link = oldest_class(cx); link != nullptr; link = link->class_data->newer) {
        const bool is_complete = !link->class_data->parents.empty();
        if (is_complete) TRY(append_if_child(cx, *found, type, *link));
    }
    return found;
}

// Without recursion, since a hierarchy may be deep: `pending` links the classes still to do. Versions only grow, so a
// class with one as new as the first has been reached already, by another of its bases.
void class_changed(Context& cx, Type& type, const Str* name) {
    if (type.family == Family::type) retire_classes_with_metaclasses(cx);
    const std::uint64_t first_version = cx.interpreter.next_version();
    type.version = first_version;
    type.class_data->pending = nullptr;
    Type* next = &type;
    while (next != nullptr) {
        Type& changed = *next;
        const ClassData& data = *changed.class_data;
        next = data.pending;
        derive_slots(cx, changed, name);
        for (const Subclass* place = data.subclasses.first(); place != nullptr; place = place->links.next) {
            Type* const child = place->type;
            if (child->version >= first_version) continue;
            child->version = cx.interpreter.next_version();
            child->class_data->pending = next;
            next = child;
        }
    }
}

}  // namespace skerry::py
